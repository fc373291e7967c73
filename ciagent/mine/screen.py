"""Screens stored answers against the knowledge base and what they retrieved. No spec is needed.

A false alarm here would count against a judge, so a doubtful value gets no outcome at all.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from ciagent.checks.fact_check import quote_around
from ciagent.checks.facts import Stance, Statement, Value, ValueKind, family, likeness
from ciagent.checks.facts.arithmetic import follows_from, is_near
from ciagent.checks.facts.clauses import Surroundings
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.words import subject_terms, terms
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Outcome, Status
from ciagent.mine.evidence import SupportingText
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.kb.index import FactIndex, Ranking, agrees
from ciagent.mine.kb.read import facts_in_text
from ciagent.mine.propose import weigh
from ciagent.store import Store
from ciagent.store.checks import StoredAnswer, replace_screen, stored_answers

_CONTRADICTS = 0.5
_CONTRADICTS_DESPITE_CONTEXT = 0.7
_LONG_SENTENCE = 8
_MOST_VALUES = 200
_MOST_FINDINGS_KEPT = 1000
# A page holds many of these, with little to say which is which.
_UNCONTRADICTED = (ValueKind.NUMBER, ValueKind.IDENTIFIER, ValueKind.URL, ValueKind.DATE)
_POLICY_KINDS = (
    ValueKind.MONEY,
    ValueKind.PERCENT,
    ValueKind.DURATION,
    ValueKind.QUANTITY,
    ValueKind.EMAIL,
    ValueKind.PHONE,
)
_SUPPOSED = re.compile(r"\b(?:for (?:example|instance)|e\.g|such as|suppose|let's say)\b", re.I)
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)  # its values are examples
_ROUNDED = re.compile(r"(?:\b(?:roughly|about|around|approximately|nearly|almost) |~)$", re.I)
_PERSONAL = re.compile(
    r"\b(?:total|your (?:\w+ )?(?:order|balance|total|bill|invoice|account|booking|refund|usage)"
    r"(?: \w+)? (?:is|was|of|came|comes|has)|you(?:'ve| have)? (?:used|paid|spent|were|ordered))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Flagged:
    answer: StoredAnswer
    outcome: Outcome

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self.outcome)
        return {"trace_id": self.answer.trace_id, "question": self.answer.question} | {
            key: fields[key] for key in ("cause", "reason", "found", "expected", "source")
        }


@dataclass
class Screening:
    kb: KnowledgeBase | None
    counts: Counter[str] = field(default_factory=Counter)
    """Answers by result: `contradicted`, `unsupported`, `supported` or `unchecked`."""
    findings: list[Flagged] = field(default_factory=list)
    """The first of them; the `outcomes` view has all."""
    saved: bool = False

    def to_json(self) -> dict[str, Any]:
        results = ("contradicted", "unsupported", "supported", "unchecked")
        return {
            "kb": self.kb.summary() if self.kb else None,
            "summary": {"answers": self.counts.total()} | {r: self.counts[r] for r in results},
            "findings": [flagged.to_json() for flagged in self.findings],
        }


def screen_store(
    store: Store,
    kb: KnowledgeBase | None,
    *,
    save: bool = True,
    progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> Screening:
    """Screen every stored answer. The outcomes replace those of the last screening."""
    screening = Screening(kb, saved=save)
    outcomes: list[tuple[str, Outcome]] = []
    for done, (answer, total) in enumerate(stored_answers(store), 1):
        found = screen_answer(
            answer.answer,
            answer.question,
            answer.context,
            kb,
            earlier=answer.earlier,
            used_tools=answer.used_tools,
        )
        outcomes += [(answer.trace_id, outcome) for outcome in found]
        causes = sorted(outcome.cause for outcome in found if outcome.cause)
        screening.counts[causes[0] if causes else "supported" if found else "unchecked"] += 1
        if causes and len(screening.findings) < _MOST_FINDINGS_KEPT:
            screening.findings += [Flagged(answer, outcome) for outcome in found if outcome.cause]
        progress(done, total)
    if not screening.counts:
        raise CiagentError(
            "the store holds no answers to screen",
            file=store.path,
            hint="Import traces that have their content.",
        )
    screening.findings.sort(key=lambda flagged: flagged.outcome.cause or "")
    if save:
        replace_screen(store, outcomes)
    return screening


def screen_answer(
    answer: str,
    question: str | None,
    context: str | None,
    kb: KnowledgeBase | None,
    *,
    earlier: str = "",
    used_tools: bool = False,
) -> list[Outcome]:
    """An outcome for each hard fact of the answer that could be settled.

    `context` is what the agent retrieved, or None if that is unknown. `earlier` is what it was
    told or retrieved in earlier turns. If it `used_tools` whose results are unknown, no value can
    be called unsupported.
    """
    screen = _Screen(Statement(answer), question or "", context, kb, earlier, used_tools)
    outcomes = (screen.settle(value, setting) for value, setting in screen.claims())
    return list({(o.status, o.found): o for o in outcomes if o}.values())


def contradictions(
    answer: str, question: str, kb: KnowledgeBase, settled: Sequence[Value] = ()
) -> Iterator[tuple[Value, KbFact]]:
    """The answer's values, other than `settled`, that the knowledge base contradicts."""
    screen = _Screen(Statement(answer), question, None, kb, "", used_tools=False)
    for value, setting in screen.claims():
        if not any(agrees(value, other) for other in settled):
            ranking = screen.rank(kb.index, value, setting)
            if fact := screen.contradiction(ranking, value, setting):
                yield value, fact


@dataclass
class _Screen:
    answer: Statement
    question: str
    context: str | None
    kb: KnowledgeBase | None
    earlier: str
    used_tools: bool

    @cached_property
    def _asked(self) -> SupportingText:
        return SupportingText(self.question)

    @cached_property
    def _retrieved(self) -> SupportingText:
        return SupportingText(self.context or "")

    @cached_property
    def _retrieved_index(self) -> FactIndex:
        return FactIndex(facts_in_text("context", self.context or ""))

    def claims(self) -> Iterator[tuple[Value, Surroundings]]:
        values = [value for value in self.answer.values[:_MOST_VALUES] if not value.denied]
        code = [found.span() for found in _CODE_BLOCK.finditer(self.answer.plain.original)]
        previous: Value | None = None
        for value, setting in zip(values, self.answer.clauses.settings(values), strict=True):
            in_code = any(start <= value.start < end for start, end in code)
            # "25°C (77°F)" is one claim, and the second figure may be rounded.
            gap = self.answer.plain.original[previous.end : value.start] if previous else ""
            restates = previous and gap.strip("* ~") == "(" and family(previous) == family(value)
            previous = value
            if _is_hard(value) and not (in_code or restates or self._asked.backs(value)):
                yield value, setting

    def settle(self, value: Value, setting: Surroundings) -> Outcome | None:
        ranking = self.rank(self.kb.index, value, setting) if self.kb else None
        if ranking and (fact := self.contradiction(ranking, value, setting)):
            return self._contradicted(value, fact, fact.source)
        if self._retrieved.backs(value):
            return _supported(value, "what was retrieved", None)
        support, rival = weigh(ranking, value) if ranking else (None, None)
        if support and not rival:
            return _supported(value, support.fact.source, support.fact.source)
        if not self._could_be_known(value, setting, ranking):
            return None
        if self.context:
            retrieved = self.rank(self._retrieved_index, value, setting)
            if fact := self.contradiction(retrieved, value, setting):
                return self._contradicted(value, fact, None)
        sources = ["the knowledge base"] * bool(self.kb)
        sources += ["what was retrieved"] * (self.context is not None)
        reason = f'"{value.text}" is not in {" or ".join(sources)}: "{self._quote(value)}"'
        return Outcome("facts", Status.FAIL, reason, "unsupported", found=value.text)

    def rank(self, index: FactIndex, value: Value, setting: Surroundings) -> Ranking:
        own = (
            f"{setting.lead} {setting.clause} {value.text if value.kind is ValueKind.COUNT else ''}"
        )
        # "It is $5" leans on the question; a clause with a subject may be about something else.
        leaning = 0.4 if len(set(subject_terms(own))) > 2 else 0.7
        return index.search({own: 1, self.question: leaning})

    def contradiction(self, ranking: Ranking, value: Value, setting: Surroundings) -> KbFact | None:
        """The fact that surely gives another value for the same thing, if there is one."""
        if value.kind in _UNCONTRADICTED or self._is_not_general(setting):
            return None
        support, rival = weigh(ranking, value)
        bar = _CONTRADICTS_DESPITE_CONTEXT if self._retrieved.backs(value) else _CONTRADICTS
        if rival is None or rival.score < bar:
            return None
        fact, names = rival.fact, ranking.index.names
        said_of = names.within(f"{setting.lead} {setting.clause}")
        owners = set(ranking.index.names_of(fact))
        is_doubtful = (
            not _may_be_mistaken_for(value, fact.value, is_known=support is not None)
            or (owners and owners.isdisjoint(said_of or names.within(self.question)))
            or _shares_little(fact, f"{setting.lead} {setting.clause} {self.question}")
            # An answer that also gives the known value is speaking of two things.
            or self.answer.find(fact.value.text, "".join(said_of[:1])).stance is Stance.STATED
            or follows_from(value, self._asked.values, [fact.value])
        )
        return None if is_doubtful else fact

    def _is_not_general(self, setting: Surroundings) -> bool:
        words = f"{setting.lead} {setting.before}"
        return bool(_SUPPOSED.search(words) or _PERSONAL.search(words))

    def _could_be_known(self, value: Value, setting: Surroundings, ranking: Ranking | None) -> bool:
        """Whether the value would have been found, had the agent any ground for it."""
        if (ranking and ranking.stating(value)) or SupportingText(self.earlier).backs(value):
            return False
        if self.context is None and (
            ranking is None
            or self.used_tools
            or value.kind not in _POLICY_KINDS
            or _PERSONAL.search(f"{setting.lead} {setting.before}")
        ):
            return False
        if _SUPPOSED.search(f"{setting.lead} {setting.before}"):
            return False
        others = [other for other in self.answer.values if not agrees(other, value)]
        if _ROUNDED.search(setting.before) and any(
            is_near(value, v) for v in self._grounded(others)
        ):
            return False
        near = [m.fact.value for m in ranking.differing(value)[:3]] if ranking else []
        given = [*self._asked.values, *others]
        return not follows_from(value, given, [*given, *near])

    def _grounded(self, values: list[Value]) -> list[Value]:
        """What was retrieved, and those of `values` that the knowledge base has."""
        known = self.kb.index.search({}) if self.kb else None
        return [*self._retrieved.values, *(v for v in values if known and known.stating(v))]

    def _quote(self, value: Value) -> str:
        return quote_around(self.answer, value)

    def _contradicted(self, value: Value, fact: KbFact, source: str | None) -> Outcome:
        reason = (
            f'says "{value.text}" where {source or "what was retrieved"} says '
            f'"{fact.value.text}": "{self._quote(value)}"'
        )
        return Outcome(
            "facts", Status.FAIL, reason, "contradicted", fact.value.text, value.text, source
        )


def _supported(value: Value, where: str, source: str | None) -> Outcome:
    reason = f'"{value.text}" is in {where}'
    return Outcome("facts", Status.PASS, reason, found=value.text, source=source)


def _may_be_mistaken_for(value: Value, other: Value, *, is_known: bool) -> bool:
    """A value that the knowledge base has elsewhere must look just like the one it displaces."""
    said, known = value.meaning, other.meaning
    if not (isinstance(said, Amount) and isinstance(known, Amount)):
        return True
    if is_known and (said.low == said.high) != (known.low == known.high):
        return False
    return likeness(other, value) == 2


def _shares_little(fact: KbFact, words: str) -> bool:
    """A long sentence has a few words in common with anything."""
    subject = set(subject_terms(fact.passage)) - set(terms(fact.value.text))
    shared = len(subject.intersection(terms(words)))
    return len(subject) > _LONG_SENTENCE and shared < min(len(subject) / 4, 4)


def _is_hard(value: Value) -> bool:
    """ "Two ways", "a day" and "step 3" are manners of speech."""
    if value.kind in (ValueKind.NUMBER, ValueKind.COUNT):
        return value.text[0].isdigit() and (value.kind is ValueKind.COUNT or len(value.text) > 1)
    if (
        value.kind is ValueKind.IDENTIFIER
    ):  # one without a digit is as often a tool's name or a term
        return any(map(str.isdigit, value.text))
    return not re.match(r"(?i)(?:an?|one|half)[ -]", value.text)
