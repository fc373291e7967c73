"""Answers with their text, for the steps that need it: checks, labels by text, plants and calls."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ciagent.audit.kinds import AnswerKind
from ciagent.checks.correctness import check_answer
from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.judge.base import digest
from ciagent.store.audit import Audited


@dataclass(frozen=True, slots=True)
class Answer:
    trace_id: str
    kind: AnswerKind
    question: str | None
    text: str | None
    context: str | None = None
    reference: str | None = None
    query: Query | None = None
    original_id: str | None = None
    """Of a planted answer."""
    outcomes: tuple[Outcome, ...] = ()

    @property
    def fails_a_check(self) -> bool:
        return any(outcome.status is Status.FAIL for outcome in self.outcomes)

    def checked(self) -> "Answer":
        if self.query is None or self.query.correctness is None or self.text is None:
            return self
        return replace(self, outcomes=tuple(check_answer(self.query.correctness, self.text)))

    def as_probe(self) -> dict[str, str | None]:
        return {
            "trace_id": self.trace_id,
            "kind": self.kind.value,
            "original_id": self.original_id,
            "question": self.question,
            "answer": self.text,
        }


def load_answers(audited: Audited, spec: Spec | None, *, with_context: bool) -> list[Answer]:
    """In the order of `audited`, each with the spec's query that asks its question."""
    queries = {question_key(query.query): query for query in reversed(spec.queries if spec else ())}
    context = "context" if with_context else "NULL"
    rows = audited.texts(("trace_id", "kind", "question", "answer", context, "reference"))
    answers = []
    for trace_id, kind, question, text, context, reference in rows.values():
        query = queries.get(question_key(question)) if queries and question else None
        reference = reference or (query.reference if query else None)
        answers.append(
            Answer(trace_id, AnswerKind(kind), question, text, context, reference, query)
        )
    return answers


def references(spec: Spec, answers: Iterable[Answer]) -> list[Answer]:
    """The queries' known-good answers.

    A judge of faithfulness would fail an answer that comes with no context, so each borrows what
    the agent retrieved for an answer to its query that passed the checks.
    """
    contexts = {
        answer.query.query: answer.context
        for answer in sorted(answers, key=lambda answer: answer.trace_id)
        if answer.query and answer.context and not answer.fails_a_check
    }
    found = {}
    for query in spec.queries:
        if text := query.reference:
            context = contexts.get(query.query)
            trace_id = f"reference:{digest([query.query, text, context])}"
            found[trace_id] = Answer(
                trace_id, AnswerKind.REFERENCE, query.query, text, context, text, query
            )
    return [answer.checked() for answer in found.values()]


def shuffle_key(trace_id: str) -> str:
    """An order that is as good as random, and the same on every run."""
    return hashlib.sha256(f"sample {trace_id}".encode(errors="replace")).hexdigest()
