"""Decides the outcome of each claim of an answer.

A false alarm would count against a good judge, so a claim gets no outcome when it is in doubt.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ciagent.checks.facts import Value, ValueKind, language_of
from ciagent.checks.facts.arithmetic import Calculation, Derivation
from ciagent.checks.facts.find import is_year
from ciagent.checks.facts.value import KINDS_WITHOUT_UNIT, Amount, Code
from ciagent.core.outcome import Outcome
from ciagent.mine.claims import cues, outcomes
from ciagent.mine.claims.agreement import ends_of, gives_same_value, is_rounding_of, keys_of
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.calculations import calculate
from ciagent.mine.claims.conversation import Conversation
from ciagent.mine.claims.figures import Figure, read_figures
from ciagent.mine.claims.hours import check_hours
from ciagent.mine.claims.matching import Claim
from ciagent.mine.claims.sources import Sources
from ciagent.mine.claims.terms import numerals, specific_terms, word_starts
from ciagent.mine.kb.fact import tidy
from ciagent.mine.kb.outline import Block

_MAX_CLAIMS = 10_000
_MAX_BLOCKS_BACK = 3
_MAX_SAME_VALUE = 20
_MAX_COUNTED_BY_EYE = 12
_MIN_SHARE_OF_RANK = 0.8
_MIN_SHARE_OF_WORDS = 0.25
_RATING_SCALES = (5, 10, 100)
# A page holds many of these, with few words that say which is which.
_NEVER_CONTRADICTED = (ValueKind.IDENTIFIER, ValueKind.URL, ValueKind.VERSION)
_POLICY_KINDS = (
    ValueKind.MONEY,
    ValueKind.PERCENT,
    ValueKind.DURATION,
    ValueKind.QUANTITY,
    ValueKind.EMAIL,
    ValueKind.PHONE,
)
_ONE_AS_ARTICLE = re.compile(r"(?i)(?:an?|one|half|une?|eine?[mnrs]?|uma?|una)[ -]")
_MAY_BE_HOURS = re.compile(r"\b(?:\d\d?|\d{4})[-–](?:\d\d?|\d{4})\b(?! ?[a-z%])")
_TEXT_PARTS = frozenset({"word", "sentenc", "paragraph", "passag", "step", "§"})


def check_figures(
    answer: AnswerInContext, blocks: Sequence[Block], sources: Sources
) -> list[Outcome]:
    """Return an outcome for each figure of the answer's `blocks` that could be decided."""
    return list(_AnswerCheck(answer, blocks, sources).outcomes())


class _AnswerCheck:
    def __init__(self, answer: AnswerInContext, blocks: Sequence[Block], sources: Sources) -> None:
        self._answer = answer
        self._sources = sources
        self._conversation = Conversation(answer, sources.names)
        self._language = language_of(answer.answer)
        self._claims = list(islice(self._read_claims(blocks), _MAX_CLAIMS))
        self._cited: set[str | None] = set()
        self._by_value: dict[object, list[Claim]] = defaultdict(list)

    def _read_claims(self, blocks: Sequence[Block]) -> Iterator[Claim]:
        for position, block in enumerate(blocks):
            above = () if block.row else blocks[max(0, position - _MAX_BLOCKS_BACK) : position]
            for figure in read_figures(None, block, self._language):
                if not self._sources.names.holds(figure):
                    earlier = [tidy(other.text[-300:]) for other in reversed(above)]
                    yield Claim(figure, earlier, self._conversation.texts, self._sources)

    def outcomes(self) -> Iterator[Outcome]:
        supported: dict[Claim, Figure] = {}
        doubtful: dict[Claim, Figure | None] = {}
        for claim in self._claims:
            if _is_claim(claim.figure) and not self._conversation.is_from_user(claim.value):
                holds, fact = self._hours(claim) or self._evidence(claim)
                if holds and fact:
                    supported[claim] = fact
                else:
                    doubtful[claim] = fact
        self._cited = {fact.path for fact in supported.values()}
        calculations = calculate(self._claims, doubtful, self._conversation) if doubtful else {}
        inputs = {id(value) for found in calculations.values() for value in found.operands}
        for claim in self._claims:
            if claim in supported:
                yield outcomes.supported(claim.figure, supported[claim])
            elif claim in doubtful:
                is_input = id(claim.value) in inputs
                if found := self._decide(claim, doubtful[claim], calculations[claim], is_input):
                    yield found

    def _hours(self, claim: Claim) -> tuple[bool, Figure] | None:
        if claim.value.kind is not ValueKind.TIME:
            return None
        return check_hours(claim, self._claims, self._sources.of_family(ValueKind.TIME))

    def _evidence(self, claim: Claim) -> tuple[bool, Figure | None]:
        """Return (True, the supporting fact), (False, the contradicting fact) or (False, None)."""
        block = claim.figure.block
        is_known_label = block.row_text and not block.row and claim.support
        if claim.value.kind not in _NEVER_CONTRADICTED and not is_known_label:
            for fact in claim.rivals():
                if not self._is_stated_elsewhere(fact, claim):
                    return False, fact
        support = claim.relevant_support()
        return support is not None, support

    def _is_stated_elsewhere(self, fact: Figure, beside: Claim) -> bool:
        """Return whether another claim gives the fact, so that `beside` is about something else."""
        if not self._by_value:
            for claim in self._claims:
                for key in keys_of(claim.value):
                    self._by_value[key].append(claim)
        return any(
            other is not beside
            and gives_same_value(fact, other.value)
            and not other.is_about_rival(fact)
            and other.rank(fact) >= _MIN_SHARE_OF_RANK * beside.rank(fact)
            for key in keys_of(fact.value)
            for other in self._by_value[key][:_MAX_SAME_VALUE]
        )

    def _decide(
        self, claim: Claim, rival: Figure | None, calculation: Calculation, is_input: bool
    ) -> Outcome | None:
        """Decide a claim that no fact supports. `is_input` says that a calculation used it."""
        figure, is_money = claim.figure, claim.value.kind is ValueKind.MONEY
        if calculation.derivation is Derivation.DIRECT:
            return outcomes.calculated(figure, calculation.operands)
        if calculation.derivation or (figure.is_example and not (figure.is_result and is_money)):
            return None
        if is_input and not is_money and not (rival and claim.shares_subject(rival)):
            return None
        if not claim.agreeing and (self._is_unread(claim, rival) or self._has_both_ends(claim)):
            return None
        if not claim.agreeing and rival and claim.has_number_in_another_unit(rival):
            return None
        is_own_case = cues.is_computed(figure.clause_before, figure.after) or cues.is_personal(
            figure.before
        )
        is_quoted = claim.agreeing and not self._conversation.has_inputs
        if rival and (is_quoted or not is_own_case):
            return outcomes.contradicted(figure, rival)
        if is_input or not self._would_be_found(claim):
            return None
        searched = ["the knowledge base"] * bool(self._sources.kb.word_starts)
        searched += [outcomes.RETRIEVED] * (self._answer.is_retrieval_known or not searched)
        return outcomes.unsupported(figure, " or ".join(searched))

    def _is_unread(self, claim: Claim, rival: Figure | None) -> bool:
        """Return whether the value may be in a source, in a form that was not read as a figure."""
        if claim.value.kind is ValueKind.URL and isinstance(url := claim.value.meaning, Code):
            return any(url.key.lower() in passage.links for passage in self._sources.passages)
        has_unit = claim.value.kind not in KINDS_WITHOUT_UNIT
        if has_unit and rival and (rival.block.column or claim.shares_subject(rival)):
            return False
        if not rival and self._sources.has_in_name(claim.value):
            return True
        return self._sources.has_unread(numerals(claim.value.text), in_names=not has_unit)

    def _has_both_ends(self, claim: Claim) -> bool:
        """Return whether a range joins two values that the sources give separately."""
        ends = ends_of(claim.value)
        if len(ends) < 2 or self._hours(claim):
            return False
        found = (self._sources.with_value(end) for end in ends)
        return all(
            any(len(ends_of(fact.value)) == 1 and not claim.is_about_rival(fact) for fact in facts)
            for facts in found
        )

    def _would_be_found(self, claim: Claim) -> bool:
        """Return whether the sources would show the value, if the agent had any basis for it."""
        answer, figure = self._answer, claim.figure
        if not answer.is_retrieval_known and (
            answer.used_tools
            or not any(passage.figures for passage in self._sources.passages)
            or not (claim.value.kind in _POLICY_KINDS or figure.is_result)
            or (
                cues.is_personal(figure.before)
                and not self._conversation.user_values
                and not self._cited
            )
        ):
            return False
        if _is_incidental(figure) or self._conversation.was_said_before(claim.value):
            return False
        if claim.agreeing and not self._is_coincidence(claim):
            return False
        if claim.has_number_in_another_unit():
            return False
        facts = list(self._sources.of_family(figure.family))
        if claim.value.kind is ValueKind.TIME and not facts:  # "0830-1730" and "9-5" are not read
            return not any(
                _MAY_BE_HOURS.search(f.sentence)
                for f in chain(*(p.figures for p in self._sources.passages))
            )
        if claim.value.kind in (ValueKind.IDENTIFIER, ValueKind.VERSION):
            return any(_shape_of(fact.value) == _shape_of(claim.value) for fact in facts)
        return not any(is_rounding_of(fact, figure) for fact in facts if fact.path is None)

    def _is_coincidence(self, claim: Claim) -> bool:
        """Return whether the knowledge base has the value only in places on other topics."""
        topic = specific_terms(self._conversation.topic)
        # The language of a short text is not detected, but few of its words are in the sources.
        shared = word_starts(topic) & self._sources.kb.word_starts
        is_same_language = len(shared) >= _MIN_SHARE_OF_WORDS * len(topic) and all(
            fact.language == self._language for fact in claim.agreeing
        )
        is_understood = is_same_language or claim.known_words or claim.figure.is_result
        # A bare "14 days." says nothing of its topic, and the question may use other words.
        is_understood = is_understood and bool(specific_terms(claim.figure.terms))
        is_near_cited = any(fact.path in self._cited for fact in claim.support)
        if claim.value.kind in KINDS_WITHOUT_UNIT or not is_understood or is_near_cited:
            return False
        return all(
            f.path is not None and topic.isdisjoint(f.terms) and not claim.is_on_topic(f)
            for f in claim.agreeing
        )


def _is_claim(figure: Figure) -> bool:
    """Return False for figures of speech: "two ways", "a day", "step 3" and "in 79 words"."""
    value = figure.value
    if not figure.is_asserted or cues.is_half_read(figure.before, figure.after):
        return False
    if isinstance(value.meaning, Amount) and not _TEXT_PARTS.isdisjoint(value.meaning.counted):
        return False
    if isinstance(value.meaning, Amount) and value.kind in KINDS_WITHOUT_UNIT:
        is_exact = value.text[0].isdigit() or (
            value.kind is ValueKind.COUNT and value.meaning.low > 2
        )
        is_scale = cues.is_top_of_scale(figure.before) and value.meaning.low in _RATING_SCALES
        return is_exact and not is_scale and not cues.is_reference(figure.before)
    if value.kind is ValueKind.IDENTIFIER:  # without a digit, it is often a tool's name or a term
        return any(map(str.isdigit, value.text))
    return not _ONE_AS_ARTICLE.match(value.text) and not value.text.endswith(" days a week")


def _is_incidental(figure: Figure) -> bool:
    """Return True for what needs no source: code, a bare number, a small count or a short wait."""
    value = figure.value
    if (
        isinstance(value.meaning, Amount)
        and value.kind in KINDS_WITHOUT_UNIT
        and not is_year(value)
    ):
        return (
            value.kind is ValueKind.NUMBER
            or value.text[0].isalpha()
            or value.meaning.high in range(_MAX_COUNTED_BY_EYE + 1)
        )
    return figure.is_code or cues.is_advice(figure.clause_before, figure.after)


def _shape_of(value: Value) -> str:
    """Return "a-9" for "ZX-81". An unknown code is suspect only beside codes of its shape."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", value.text))
