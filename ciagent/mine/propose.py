"""Proposes checks for one query, each tied to the place in the knowledge base that supports it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ciagent.checks.facts import Statement, Value, ValueKind, family, likeness, parse_fact, states
from ciagent.checks.facts.arithmetic import follows_from
from ciagent.checks.facts.names import name_in
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.words import subject_terms, terms, words_of
from ciagent.core.redact import Redactor
from ciagent.core.spec.schema import FactCheck
from ciagent.mine.answer_values import AnswerValue, asked_values
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.kb.index import Match, Ranking
from ciagent.mine.proof import KbLookup, ReferenceClaims
from ciagent.mine.question_kind import QuestionPart, question_parts
from ciagent.mine.references import Reference
from ciagent.mine.validation import Candidate, Standing, validate

_MIN_SCORE_WITHOUT_REFERENCE = 0.3
_MAX_REFERENCES = 5
_MAX_ABOUT_WORDS = 2
_MAX_OWN_WORDS = 6
# These may be one customer's details, and a spec gets committed.
_PERSONAL_KINDS = (ValueKind.EMAIL, ValueKind.PHONE, ValueKind.IDENTIFIER, ValueKind.NAME)


@dataclass(frozen=True, slots=True)
class ReferenceConflict:
    """A reference that says one thing where the knowledge base says another."""

    reference: Reference
    said: str
    fact: KbFact


@dataclass
class Proposer:
    question: str
    references: Sequence[Reference]
    lookup: KbLookup
    candidates: list[Candidate] = field(default_factory=list)
    conflicts: list[ReferenceConflict] = field(default_factory=list)

    @property
    def kb(self) -> KnowledgeBase:
        return self.lookup.kb

    def propose(self) -> None:
        question = Statement(self.question)
        answered = False
        for reference in self.references[:_MAX_REFERENCES]:
            claims = ReferenceClaims(reference.answer, self.question, self.lookup)
            self.conflicts += [ReferenceConflict(reference, *c) for c in claims.contradictions()]
            for asked in asked_values(question, claims):
                answered = True
                self._from_reference(asked, question, reference, claims)
        if not answered:
            for part in question_parts(self.question):
                self._from_kb_alone(part, question)

    def add_suggestion(self, value: str) -> None:
        """Add a model's suggestion, which is proved and validated like any other candidate."""
        wanted = parse_fact(value)[0]
        about = next(reversed(self.lookup.names_in(self.question)), None)
        fact = ReferenceClaims(value, self.question, self.lookup).prove(wanted).support
        check = _check(value, about, fact)
        if fact is None:
            reason = "the knowledge base does not state it for what the question asks about"
            candidate = Candidate(check, Standing.REJECTED, reason)
        elif Statement(self.question).mentions(wanted):
            reason = "an answer that only repeats the question passes it"
            candidate = Candidate(check, Standing.REJECTED, reason, self.question)
        else:
            candidate = self._validated([check])
        self._add(replace(candidate, proposed_by="llm"))

    def _from_reference(
        self, asked: AnswerValue, question: Statement, reference: Reference, claims: ReferenceClaims
    ) -> None:
        value = asked.value
        proof = claims.prove(value)
        if fact := proof.contradiction:
            reason = f'the reference ({reference.origin}) says "{value.text}"'
            check = _check(fact.value.text, asked.name, fact)
            self._add(Candidate(check, Standing.REJECTED, reason, reference.answer))
            return
        fact = proof.support
        spelling = _spelling(value, fact.value) if fact else value.text
        checks = [_check(spelling, about, fact) for about in _subjects(asked, self.question, fact)]
        if fact:
            self._add(self._validated(checks))
        elif proof.is_calculated or self._follows_from_question(value, question, claims.statement):
            tolerance = {"tolerance": _rounding_of(value)}
            self._add(self._validated([check.model_copy(update=tolerance) for check in checks]))
        elif value.kind not in _PERSONAL_KINDS:
            candidate = self._validated(checks)
            if candidate.status is Standing.VALIDATED:
                reason = "the reference states it, but the knowledge base does not for this subject"
                candidate = Candidate(candidate.check, Standing.UNVALIDATED, reason)
            self._add(candidate)

    def _follows_from_question(
        self, value: Value, question: Statement, reference: Statement
    ) -> bool:
        """Return whether one step of arithmetic on the question's figures gives `value`."""
        ranking = self.kb.index.search({self.question: 1})
        cited = [other for other in reference.values[:20] if ranking.stating(other)]
        if not any(other != value and likeness(other, value) for other in reference.values):
            cited += [match.fact.value for match in ranking.differing(value)[:3]]
        return follows_from(value, question.values, [v for v in cited if not states(v, value)])

    def _from_kb_alone(self, part: QuestionPart, question: Statement) -> None:
        if self.references and not part.explicit:
            return
        ranking = self.kb.index.search({part.words: 1, self.question: 0.8})
        matches = self.lookup.without_rivals(_fitting(ranking, part, question), self.question)
        best = max(matches, key=lambda match: match.score, default=None)
        if best and best.score >= _MIN_SCORE_WITHOUT_REFERENCE:
            about = next(reversed(self.lookup.names_in(self.question)), None)
            self._add(self._validated([_check(best.fact.value.text, about, best.fact)]))

    def _validated(self, checks: Sequence[FactCheck]) -> Candidate:
        return validate(checks, self.question, self.references, self.kb)

    def _add(self, candidate: Candidate) -> None:
        if not any(same_fact(candidate.check, other.check) for other in self.candidates):
            self.candidates.append(candidate)


def same_fact(first: FactCheck, second: FactCheck) -> bool:
    one_name, other_name = (name_in(check.about or "") for check in (first, second))
    if one_name and other_name and one_name[-1] != other_name[-1]:
        return False
    return any(
        states(one, other) or states(other, one)
        for one in parse_fact(first.value)
        for other in parse_fact(second.value)
    )


def _rounding_of(value: Value) -> float | None:
    """Return half a unit of the last decimal place, by which a calculated figure may be rounded."""
    decimals = re.search(r"\d\.(\d*[1-9]\d*)(?! ?[a-z]*illion| ?[kmb]n?\b)\b", value.text, re.I)
    return float(f"5e-{len(decimals[1]) + 1}") if decimals else None


def _fitting(ranking: Ranking, part: QuestionPart, question: Statement) -> Iterator[Match]:
    """Yield the facts of the kinds that are asked for. The likelier kinds score higher."""
    asked = set(terms(part.words))
    for rank, kind in enumerate(dict.fromkeys(part.kinds)):
        for match in ranking.of_kind(kind):
            value = match.fact.value
            counted = value.meaning.counted if isinstance(value.meaning, Amount) else ()
            must_name_it = rank or "how many" in part.words
            if question.mentions(value) or (must_name_it and counted and asked.isdisjoint(counted)):
                continue
            weight = 0.6 if rank and part.explicit else 1
            yield Match(match.fact, match.score * weight * (1.3 if asked & {*counted[-1:]} else 1))


def _subjects(asked: AnswerValue, question: str, fact: KbFact | None) -> list[str | None]:
    """Return the choices for `about`, in order of preference. A name is in every one of them."""
    name = [asked.name] if asked.name else []
    known = set(terms(f"{asked.name or ''} {asked.value.text}"))
    asked_for = set(subject_terms(question)) - known
    label = words_of(fact.label) if fact and name else []
    column = [w if w.isupper() else w.lower() for w in label if asked_for.intersection(terms(w))]
    usual = column if name else (asked.words or "").split()
    own = [[word] for word in asked.own_words[:_MAX_OWN_WORDS]]
    in_question = [word for [word] in own if asked_for.intersection(terms(word))]
    choices = (in_question[:_MAX_ABOUT_WORDS] or usual, usual, [], *own)
    return list(dict.fromkeys(" ".join([*name, *words]) or None for words in choices))


def redacted_quote(fact: KbFact) -> str:
    """Return the fact's quote without keys or addresses, because a spec gets committed."""
    redact = Redactor().redact
    if fact.value.kind in (ValueKind.EMAIL, ValueKind.PHONE):
        return fact.value.text.join(map(redact, fact.quote.split(fact.value.text)))
    return str(redact(fact.quote))


def _check(value: str, about: str | None, fact: KbFact | None) -> FactCheck:
    if fact is None:
        return FactCheck(value=value, about=about)
    return FactCheck(value=value, about=about, source=fact.source, quote=redacted_quote(fact))


def _spelling(said: Value, known: Value) -> str:
    """Return the knowledge base's spelling, unless the reference's says more or reads better."""

    def quality(value: Value) -> tuple[bool, int, bool, bool]:
        amount = value.meaning if isinstance(value.meaning, Amount) else None
        return (
            value.kind is not ValueKind.NUMBER,
            len(amount.per) if amount else 0,
            not re.search(r"~|\w-[a-z]", value.text),
            bool(re.search(r"\d", value.text)),
        )

    interchangeable = family(said) == family(known) and states(said, known)
    return max(known, said, key=quality).text if interchangeable else said.text
