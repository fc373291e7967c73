"""Candidate checks for one query, each tied to the place in the knowledge base that backs it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ciagent.checks.facts import Statement, Value, ValueKind, family, likeness, parse_fact, states
from ciagent.checks.facts.arithmetic import follows_from
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.words import subject_terms, terms, words_of
from ciagent.core.redact import Redactor
from ciagent.core.spec.schema import FactCheck
from ciagent.mine.answer_values import AnswerValue, asked_values
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.kb.index import Match, Ranking
from ciagent.mine.question_kind import QuestionPart, question_parts
from ciagent.mine.references import Reference
from ciagent.mine.validation import Candidate, Standing, run_gate

RELATED = 0.08
"""Below this score a fact shares a value with the question by chance."""
ON_TOPIC = 0.3
OUTWEIGHED = 0.5
"""A fact with less than this share of a rival's score does not stand against it."""
MOST_REFERENCES_MINED = 5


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
    kb: KnowledgeBase
    candidates: list[Candidate] = field(default_factory=list)
    conflicts: list[ReferenceConflict] = field(default_factory=list)

    def propose(self) -> None:
        question = Statement(self.question)
        answered = False
        for reference in self.references[:MOST_REFERENCES_MINED]:
            statement = Statement(reference.answer)
            for asked in asked_values(question, statement, self.kb.index.names):
                answered = True
                self._from_reference(asked, question, reference, statement)
        if not answered:
            for ask in question_parts(self.question):
                self._from_kb_alone(ask, question)

    def add_suggestion(self, value: str) -> None:
        """Put a model's suggestion through the same gate."""
        wanted = parse_fact(value)[0]
        about = next(reversed(self.kb.index.names.within(self.question)), None)
        support, _ = weigh(self.kb.index.search({self.question: 1}), wanted)
        fact = support.fact if support else None
        if fact is None and wanted.kind is ValueKind.NAME:
            fact = self.kb.find_phrase(wanted.text)
        check = _check(value, about, fact)
        if fact is None:
            candidate = Candidate(check, Standing.REJECTED, "the knowledge base does not state it")
        elif Statement(self.question).mentions(wanted):
            reason = "an answer that only repeats the question passes it"
            candidate = Candidate(check, Standing.REJECTED, reason, self.question)
        else:
            candidate = run_gate(check, self.question, self.references, self.kb)
        self._add(replace(candidate, proposed_by="llm"))

    def _from_reference(
        self, asked: AnswerValue, question: Statement, reference: Reference, statement: Statement
    ) -> None:
        value = asked.value
        setting = f"{asked.setting.lead} {asked.setting.clause}"
        ranking = self.kb.index.search({asked.name or "": 1, self.question: 1, setting: 0.8})
        support, rival = weigh(ranking, value)
        if rival is None and support:
            self._try(
                _spelling(value, support.fact.value),
                _subjects(asked, self.question, support.fact),
                support.fact,
            )
        elif follows_from(value, question.values, _operands(value, statement, ranking)):
            self._try(value.text, _subjects(asked, self.question, None), None)
        elif rival:
            self.conflicts.append(ReferenceConflict(reference, value.text, rival.fact))
            check = _check(rival.fact.value.text, asked.name, rival.fact)
            reason = f'the reference ({reference.origin}) says "{value.text}"'
            self._add(Candidate(check, Standing.REJECTED, reason, reference.answer))
        elif value.kind not in (
            ValueKind.EMAIL,
            ValueKind.PHONE,
            ValueKind.IDENTIFIER,
            ValueKind.NAME,
        ):
            # Those may be one customer's details, and a spec gets committed.
            candidate = self._gated(value.text, _subjects(asked, self.question, None), None)
            if candidate.status is Standing.VALIDATED:
                reason = "the reference states it, but the knowledge base does not"
                candidate = Candidate(candidate.check, Standing.UNVALIDATED, reason)
            self._add(candidate)

    def _from_kb_alone(self, ask: QuestionPart, question: Statement) -> None:
        if self.references and not ask.explicit:
            return
        ranking = self.kb.index.search({ask.words: 1, self.question: 0.8})
        best = max(_fitting(ranking, ask, question), key=lambda match: match.score, default=None)
        if best and best.score >= ON_TOPIC:
            named = self.kb.index.names.within(self.question)
            self._try(best.fact.value.text, named[-1:] or [None], best.fact)

    def _try(self, value: str, subjects: Sequence[str | None], fact: KbFact | None) -> None:
        self._add(self._gated(value, subjects, fact))

    def _gated(self, value: str, subjects: Sequence[str | None], fact: KbFact | None) -> Candidate:
        for about in subjects:
            check = _check(value, about, fact)
            candidate = run_gate(check, self.question, self.references, self.kb)
            if candidate.status is not Standing.REJECTED:
                break
        return candidate

    def _add(self, candidate: Candidate) -> None:
        if not any(same_fact(candidate.check, other.check) for other in self.candidates):
            self.candidates.append(candidate)


def weigh(ranking: Ranking, value: Value) -> tuple[Match | None, Match | None]:
    """The best fact that gives `value`, and one that gives another and clearly outweighs it."""
    supporting = [match for match in ranking.stating(value) if match.score >= RELATED]
    support = max(supporting, key=lambda m: _fit(m, value), default=None)
    rival = max(ranking.differing(value), key=lambda m: _fit(m, value), default=None)
    if rival and rival.score < ON_TOPIC:
        rival = None
    if rival and support and _fit(support, value) >= OUTWEIGHED * _fit(rival, value):
        is_mix_up = rival.score > support.score and ranking.tells_apart(rival.fact, support.fact)
        rival = rival if is_mix_up else None
    return support, rival


def same_fact(first: FactCheck, second: FactCheck) -> bool:
    names = [{w for w in words_of(check.about or "") if w.istitle()} for check in (first, second)]
    if all(names) and not names[0] & names[1]:
        return False
    return any(
        states(one, other) or states(other, one)
        for one in parse_fact(first.value)
        for other in parse_fact(second.value)
    )


def _fit(match: Match, value: Value) -> float:
    return match.score * (1 if likeness(match.fact.value, value) == 2 else 0.8)


def _fitting(ranking: Ranking, ask: QuestionPart, question: Statement) -> Iterator[Match]:
    """The facts of a kind that is asked for, the likelier kinds ahead."""
    asked = set(terms(ask.words))
    for rank, kind in enumerate(dict.fromkeys(ask.kinds)):
        for match in ranking.of_kind(kind):
            value = match.fact.value
            counted = value.meaning.counted if isinstance(value.meaning, Amount) else ()
            must_name_it = rank or "how many" in ask.words
            if question.mentions(value) or (must_name_it and counted and asked.isdisjoint(counted)):
                continue
            weight = 0.6 if rank and ask.explicit else 1
            yield Match(match.fact, match.score * weight * (1.3 if asked & {*counted[-1:]} else 1))


def _operands(value: Value, reference: Statement, ranking: Ranking) -> list[Value]:
    """The knowledge base's values from which the reference may have worked `value` out."""
    cited = [other for other in reference.values[:20] if ranking.stating(other)]
    near = [match.fact.value for match in ranking.differing(value)[:3]]
    shown = [other for other in reference.values if other != value and likeness(other, value)]
    return [other for other in (cited if shown else cited + near) if not states(other, value)]


def _subjects(asked: AnswerValue, question: str, fact: KbFact | None) -> list[str | None]:
    """What `about` may be, the strictest first. A name is never dropped to get a check through."""
    if asked.name is None:
        return [asked.words, None] if asked.words else [None]
    label = words_of(fact.label) if fact else []
    asked_for = set(subject_terms(question)) - set(terms(f"{asked.name} {asked.value.text}"))
    column = [w if w.isupper() else w.lower() for w in label if asked_for.intersection(terms(w))]
    return [" ".join([asked.name, *column]), asked.name] if column else [asked.name]


def redacted_quote(fact: KbFact) -> str:
    """A spec gets committed, so any key or address beside the fact is hidden."""
    redact = Redactor().redact
    if fact.value.kind in (ValueKind.EMAIL, ValueKind.PHONE):
        return fact.value.text.join(map(redact, fact.quote.split(fact.value.text)))
    return str(redact(fact.quote))


def _check(value: str, about: str | None, fact: KbFact | None) -> FactCheck:
    if fact is None:
        return FactCheck(value=value, about=about)
    return FactCheck(value=value, about=about, source=fact.source, quote=redacted_quote(fact))


def _spelling(said: Value, known: Value) -> str:
    """The knowledge base's spelling, unless the reference's says more or reads better."""

    def merit(value: Value) -> tuple[bool, int, bool, bool]:
        amount = value.meaning if isinstance(value.meaning, Amount) else None
        return (
            value.kind is not ValueKind.NUMBER,
            len(amount.per) if amount else 0,
            not re.search(r"~|\w-[a-z]", value.text),
            bool(re.search(r"\d", value.text)),
        )

    interchangeable = family(said) == family(known) and states(said, known)
    return max(known, said, key=merit).text if interchangeable else said.text
