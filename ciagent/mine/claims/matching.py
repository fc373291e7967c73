"""Finds the facts that support a claim, and the facts that contradict it.

A fact about a rival of the claim's subject is ruled out. The other facts compete on the words that
they share with the claim, which say what the attribute is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ciagent.checks.facts import ValueKind
from ciagent.checks.facts.value import KINDS_WITHOUT_UNIT, Amount
from ciagent.mine.claims import cues
from ciagent.mine.claims.agreement import (
    gives_same_value,
    is_comparable,
    is_far_apart,
    is_rounding_of,
)
from ciagent.mine.claims.figures import NEAR, Figure, Reach
from ciagent.mine.claims.sources import Sources
from ciagent.mine.claims.terms import is_unit, specific_terms, terms_of

_QUESTION_WEIGHT = 0.7
_QUESTION_WEIGHT_BESIDE_OWN_WORDS = 0.4
_HISTORY_WEIGHT = 0.5
_REPEATED_FROM_QUESTION = 1.25
_MAX_SUPPORT = 12
# A score is a sum over shared terms. A specific word in both clauses adds about 0.75.
_NAME_WEIGHT = 0.25
_SUBJECT_BONUS = 0.2
_UNMENTIONED_LABEL_PENALTY = 0.25
_MIN_RIVAL_SCORE = 0.6
_MIN_LEAD = 0.45
_MIN_RANK_OF_CLEAR_MATCH = 1.4
_MIN_LEAD_OF_PARALLEL = 0.3
_MIN_SUPPORT_SCORE = 0.35
_MIN_LEAD_OF_PROSE = 0.85
_MIN_RANK_OF_BARE_NUMBER = 1.2
_OTHER_UNIT_WEIGHT = 0.4
_MAX_SHARE_OF_PROSE = 0.65
_MAX_LOSS_SHARE = 0.45
_MAX_LEAD_OF_MISPLACED = 0.35
_MIN_RANK_OF_GOOD_SUPPORT = 0.75
_MIN_LEAD_OVER_GOOD = 0.7
_MAX_RATIO_TO_CHANGE = 3


class Claim:
    """One figure of an answer, matched against the sources."""

    def __init__(
        self, figure: Figure, earlier: Sequence[str], asked: Sequence[str], sources: Sources
    ) -> None:
        """`earlier` and `asked` are as in `SubjectNames.of_claim`."""
        self.figure = figure
        self.value = figure.value
        self._sources = sources
        self.subjects = sources.names.of_claim(figure, earlier, asked)
        self._name_terms = sources.names.terms(self.subjects)
        if isinstance(amount := self.value.meaning, Amount):
            self._name_terms -= set(amount.counted)
        self._weights = self._term_weights(asked)
        self._ranks: dict[Figure, float] = {}
        self._topic = specific_terms(figure.near_terms & terms_of(asked[0]))
        self._asked = asked
        self.agreeing = [f for f in sources.with_value(self.value) if not self._is_other_thing(f)]

    def _is_other_thing(self, fact: Figure) -> bool:
        """Return whether a fact of another kind has the claim's number only by chance."""
        amount = self.value.meaning
        if not isinstance(amount, Amount) or fact.family == self.figure.family:
            return False
        if amount.unit and fact.value.kind not in KINDS_WITHOUT_UNIT:
            return False  # "20 pounds" is a weight or a price
        if fact.path is None or self.figure.language != fact.language:
            return False  # the unit may be implied, or in a language that was not read
        if amount.counted:  # "14 hours" is not "14 programmes"
            return fact.terms.keys().isdisjoint(amount.counted) and amount.counted[-1].isascii()
        if fact.block.column:
            return amount.unit is not None and self.score(fact) < _MIN_SUPPORT_SCORE
        return amount.unit is not None and self.score(fact) < _MIN_RANK_OF_BARE_NUMBER

    @cached_property
    def known_words(self) -> int:
        """How many specific words of the claim's clause stand near any figure of the sources."""
        near = (
            text for reach, text in self.figure.scopes if reach in (Reach.CLAUSE, Reach.OPENING)
        )
        own = frozenset().union(*map(terms_of, near)) & self.figure.terms.keys()
        return sum(
            self._sources.importance(term) > 0 for term in specific_terms(own - self._name_terms)
        )

    def _term_weights(self, asked: Sequence[str]) -> dict[str, float]:
        """Weigh the words that say what is claimed. "It is $5" leans on the question."""
        weights: dict[str, float] = {}
        question = terms_of(asked[0]) - terms_of(self.value.text)
        stands_alone = self.known_words >= 2
        if (
            not stands_alone and len(specific_terms(question - self._name_terms)) < 2
        ):  # "And on Pro?"
            for text in asked[1:3]:
                weights |= dict.fromkeys(specific_terms(terms_of(text)), _HISTORY_WEIGHT)
        leaning = _QUESTION_WEIGHT_BESIDE_OWN_WORDS if stands_alone else _QUESTION_WEIGHT
        weights |= dict.fromkeys(question, leaning)
        for term, weight in self.figure.terms.items():
            repeated = _REPEATED_FROM_QUESTION if term in question else 1
            weights[term] = max(weight * repeated, weights.get(term, 0))
        amount = self.value.meaning
        rate = terms_of(" ".join(amount.per)) if isinstance(amount, Amount) else frozenset()
        weights |= {
            t: w * _OTHER_UNIT_WEIGHT for t, w in weights.items() if is_unit(t) and t not in rate
        }
        weights |= dict.fromkeys(self._name_terms, _NAME_WEIGHT)
        return {
            term: weight * importance
            for term, weight in sorted(weights.items())
            if (importance := self._sources.importance(term))
        }

    def score(self, fact: Figure) -> float:
        """Return how many of the claim's words stand near the fact."""
        terms = fact.terms
        return sum(weight * terms[term] for term, weight in self._weights.items() if term in terms)

    def rank(self, fact: Figure) -> float:
        if fact not in self._ranks:
            self._ranks[fact] = self.score(fact) + self._fit(fact)
        return self._ranks[fact]

    def _fit(self, fact: Figure) -> float:
        """Reward a fact for the claim's subject, and penalise it for labels the claim lacks."""
        subjects = self._sources.subjects_of(fact)
        labels = {*fact.labels, self._sources.names.terms(subjects)}
        unmentioned = sum(bool(label) and label.isdisjoint(self._weights) for label in labels)
        bonus = _SUBJECT_BONUS * subjects.shares(self.subjects)
        return bonus - _UNMENTIONED_LABEL_PENALTY * min(unmentioned, 2)

    def shares_subject(self, fact: Figure) -> bool:
        return self._sources.subjects_of(fact).shares(self.subjects)

    def is_on_topic(self, fact: Figure) -> bool:
        shared = specific_terms(self._weights.keys() & fact.near_terms)
        return bool(shared - self._name_terms) or self.score(fact) >= _MIN_SUPPORT_SCORE

    def is_about_rival(self, fact: Figure) -> bool:
        return self._sources.subjects_of(fact).excludes(self.subjects)

    @cached_property
    def related(self) -> list[Figure]:
        """The facts of the same kind that may be about the same thing, best first."""
        families = {self.figure.family}
        if any(fact.value.kind is ValueKind.NUMBER and fact.block.column for fact in self.agreeing):
            families.add(ValueKind.NUMBER)
        return self.related_in(sorted(families))

    def related_in(self, families: Sequence[str]) -> list[Figure]:
        weights = self._weights | dict.fromkeys(sorted(self._name_terms), 1.0)
        found = (fact for family in families for fact in self._sources.with_terms(family, weights))
        subjects_of = self._sources.subjects_of
        own = (fact for fact in found if not subjects_of(fact).may_exclude(self.subjects))
        return sorted(own, key=self.rank, reverse=True)

    @cached_property
    def support(self) -> list[Figure]:
        """The facts that give the claim's value and are not about a rival subject, best first."""
        own = [fact for fact in self.agreeing if not self.is_about_rival(fact)]
        return sorted(own, key=self.rank, reverse=True)[:_MAX_SUPPORT]

    @cached_property
    def misplaced(self) -> list[Figure]:
        """The facts that give the claim's value for a rival subject, best first."""
        others = [fact for fact in self.agreeing if self.is_about_rival(fact)]
        return sorted(others, key=self.score, reverse=True)[:_MAX_SUPPORT]

    @cached_property
    def rounded_support(self) -> list[Figure]:
        return [fact for fact in self.related if is_rounding_of(fact, self.figure)]

    @cached_property
    def _support_to_beat(self) -> list[Figure]:
        """An example that repeats a stated value adds nothing to it."""
        support = self.support or self.rounded_support
        return [fact for fact in support if not fact.is_example] or support

    def has_number_in_another_unit(self, rival: Figure | None = None) -> bool:
        """Return True for "over 3 months" beside "3 payments", which may say the same.

        A unit taken from a column's header may be misread. The fact must fit better than `rival`.
        """
        if not isinstance(amount := self.value.meaning, Amount):
            return False
        bare = replace(self.value, kind=ValueKind.NUMBER, meaning=Amount(amount.low, amount.high))
        words = specific_terms(self._weights) - self._name_terms
        facts = [
            fact
            for fact in self._sources.with_value(bare)
            if not (fact.has_written_unit or self.is_about_rival(fact))
        ]
        if rival:
            return any(self.score(fact) > self.score(rival) for fact in facts)
        return any(
            not words.isdisjoint(fact.near_terms)
            or self.score(fact) >= _MIN_SUPPORT_SCORE
            or (fact.value.kind is ValueKind.NUMBER and self.shares_subject(fact))
            for fact in facts
        )

    def relevant_support(self) -> Figure | None:
        """Return the best supporting fact, unless it only has the same number by chance."""
        for fact in self.support or self.rounded_support:
            is_unique = not isinstance(fact.value.meaning, Amount)
            is_related = self.shares_subject(fact) or self.is_on_topic(fact)
            if fact.path is None or is_unique or is_related:
                return fact
        return None

    def rivals(self) -> Iterator[Figure]:
        """Yield the facts that give another value and match better than any that agrees."""
        for fact in self.related:
            if self.support and self.rank(fact) <= self.rank(self.support[0]):
                return
            if (
                not fact.is_example
                and not gives_same_value(fact, self.value)
                and is_comparable(fact, self.figure)
                and not cues.is_reference(fact.before)
                and self._is_about_the_same(fact)
                and all(self._beats(fact, own) for own in self._support_to_beat)
            ):
                yield fact

    def _is_about_the_same(self, fact: Figure) -> bool:
        best = self.score(self.misplaced[0]) if self.misplaced else 0
        if self.is_mixed_up_with(fact):
            return self.score(fact) > best - _MAX_LEAD_OF_MISPLACED
        is_surcharge = fact.is_change and not self.figure.is_change
        if is_surcharge and is_far_apart(fact.value, self.value, _MAX_RATIO_TO_CHANGE):
            return False
        is_bare = self.value.kind is ValueKind.NUMBER and not (
            fact.block.column and self.is_on_topic(fact)
        )
        is_in_slot = fact.block.column or (self.shares_subject(fact) and self.repeats(fact))
        if not is_in_slot and is_far_apart(fact.value, self.value):
            return False
        if is_bare and self.rank(fact) < _MIN_RANK_OF_BARE_NUMBER:
            return False
        lead = _MIN_LEAD_OVER_GOOD if best >= _MIN_RANK_OF_GOOD_SUPPORT else 0
        return self.rank(fact) >= _MIN_RIVAL_SCORE and self.score(fact) >= best + lead

    def repeats(self, fact: Figure) -> bool:
        """Return whether the claim's clause has every word of the fact's, with another value."""
        return bool(fact.clause_terms) and fact.clause_terms <= self.figure.clause_terms

    def is_mixed_up_with(self, fact: Figure) -> bool:
        """Return whether the claim's value is what a rival subject has in the fact's place."""
        return self.shares_subject(fact) and any(
            _is_parallel(fact, other)
            or (fact.block is other.block and fact.sentence == other.sentence)
            for other in self.misplaced
        )

    def _beats(self, rival: Figure, support: Figure) -> bool:
        """Return whether the claim's words point to `rival` clearly more than to `support`."""
        is_parallel = _is_parallel(rival, support)
        if support.is_example and not self.shares_subject(rival):
            return False
        if cues.open_side(rival.before) and is_rounding_of(support, rival):
            return False  # a source may say both "over five years" and "64 months"
        if self.score(rival) <= self.score(support) and not self.shares_subject(rival):
            return False
        if not is_parallel and self._is_close_call(rival, support):
            return False
        if not is_parallel and self._fits_better(support, rival):
            return False
        lead, loss, is_on_topic = self._compare(rival, support)
        needed = _MIN_LEAD_OF_PARALLEL if is_parallel or is_on_topic else _MIN_LEAD
        if lead < needed or loss > (1 if support.is_example else _MAX_LOSS_SHARE) * lead:
            return False
        if rival.block.column or is_parallel or is_on_topic or self.is_mixed_up_with(rival):
            return True
        return self._prose_beats(rival, support, lead)

    def _is_close_call(self, rival: Figure, support: Figure) -> bool:
        """Return whether two separate sentences both fit the claim, and no subject decides."""
        if rival.block.column or self.shares_subject(rival) or rival.sentence == support.sentence:
            return False
        own = self.rank(support)
        return own >= _MIN_RANK_OF_GOOD_SUPPORT and self.rank(rival) - own < _MIN_LEAD_OVER_GOOD

    def _fits_better(self, support: Figure, rival: Figure) -> bool:
        """Return whether the support wins on the subject or on the claim's own clause."""
        if self.shares_subject(support) and not self.shares_subject(rival):
            return True
        if self.value.kind is ValueKind.TIME and (
            rival.block.column or self.rank(support) >= _MIN_SUPPORT_SCORE
        ):
            return True  # a timetable has many times with nearly the same words
        own = specific_terms(self.figure.clause_terms) - self._name_terms
        is_pointed_to = own & (rival.near_terms - support.near_terms) or self.is_mixed_up_with(
            rival
        )
        return bool(own & support.near_terms) and not is_pointed_to

    def _compare(self, rival: Figure, support: Figure) -> tuple[float, float, bool]:
        """Return the evidence for and against `rival`, and whether it has the question's topic."""
        fit = self._fit(rival) - self._fit(support)
        lead, loss, is_on_topic = max(fit, 0), max(-fit, 0), False
        asked = frozenset().union(*map(terms_of, self._asked[:3])) | self._name_terms
        for term, weight in self._weights.items():
            own, other = rival.terms.get(term, 0), support.terms.get(term, 0)
            if own < other:
                loss += weight * (other - own)
            elif own >= NEAR and (term in self.figure.near_terms or term in asked):
                lead += weight * (own - other)
                is_on_topic |= other < NEAR and term in self._topic
        return lead, loss, is_on_topic

    def _prose_beats(self, rival: Figure, support: Figure, lead: float) -> bool:
        """A long sentence shares a few words with anything, so it needs more evidence."""
        if self.shares_subject(support) or rival.sentence == support.sentence:
            return False
        is_clear = self.rank(rival) >= max(_MIN_RANK_OF_CLEAR_MATCH, 2 * self.rank(support))
        if is_clear and rival.path and self.value.kind is not ValueKind.NUMBER:
            return True
        words = specific_terms(rival.clause_terms)
        is_asked = not terms_of(self._asked[0]).isdisjoint(words - support.near_terms)
        is_mostly_matched = 2 * len(words & self._weights.keys()) >= len(words) > 0
        is_matched = is_asked or (lead >= _MIN_LEAD_OF_PROSE and is_mostly_matched)
        return is_matched and self.score(support) <= _MAX_SHARE_OF_PROSE * self.score(rival)


def _is_parallel(first: Figure, second: Figure) -> bool:
    """Return whether two facts fill the same slot: one column, one row or nearly one wording."""
    one, other = first.block, second.block
    if one.column or other.column:
        if one.headings == other.headings and one.row_text:
            return one.column == other.column or one.row == other.row
        return one.column == other.column and (one.row == other.row or bool(one.record))
    words, other_words = first.clause_terms, second.clause_terms
    return 2 * len(words & other_words) >= len(words | other_words)
