"""Answers with their text, for the steps that need it: checks, label files, planting and calls."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ciagent.audit.answer_kinds import AnswerKind
from ciagent.core.context import (
    ContextDocument,
    HistoryMessage,
    documents_from_column,
    history_from_column,
)
from ciagent.core.digest import digest
from ciagent.core.outcome import Outcome, Status
from ciagent.store import Store
from ciagent.store.audit_items import read_contexts

if TYPE_CHECKING:
    from ciagent.core.spec.schema import Query, Spec
    from ciagent.core.turn import ToolUse


@dataclass(frozen=True, slots=True)
class Answer:
    """One audited item. For a step, `question` is its input and `text` is its output."""

    trace_id: str
    """The item's id. That of a step or a session is made from its span's or its session's id."""
    kind: AnswerKind
    question: str | None
    text: str | None
    context: str | None = None
    """This field, `documents`, `history` and `steps` are empty until `with_context` loads them."""
    reference: str | None = None
    query: "Query | None" = None
    original_id: str | None = None
    """For a planted answer, the id of the answer that it was made from."""
    outcomes: tuple[Outcome, ...] = ()
    """The outcomes of the query's checks."""
    documents: tuple[ContextDocument, ...] = ()
    history: tuple[HistoryMessage, ...] = ()
    steps: "tuple[ToolUse, ...] | None" = None
    answer_b: str | None = None
    """The second answer of a pair."""
    cluster: str | None = None
    """The cluster or the session that the user's data names."""
    place: tuple[str, str | None] | None = None
    """The stored trace and, for a step, the span."""

    @property
    def fails_a_check(self) -> bool:
        return any(outcome.status is Status.FAIL for outcome in self.outcomes)

    def checked(self) -> "Answer":
        if self.query is None or self.query.correctness is None or self.text is None:
            return self
        from ciagent.checks.correctness import check_answer

        outcomes = check_answer(self.query.correctness, self.text, self.query.query)
        return replace(self, outcomes=tuple(outcomes))

    def as_probe(self) -> dict[str, str | None]:
        return {
            "trace_id": self.trace_id,
            "kind": self.kind.value,
            "original_id": self.original_id,
            "question": self.question,
            "answer": self.text,
        }


def with_queries(answers: Iterable[Answer], spec: "Spec") -> list[Answer]:
    """Attach the spec's query that asks each answer's question, and run that query's checks."""
    from ciagent.core.spec.schema import question_key

    queries = {question_key(query.query): query for query in reversed(spec.queries)}
    found = []
    for answer in answers:
        if answer.question and (query := queries.get(question_key(answer.question))):
            reference = answer.reference or query.reference
            answer = replace(answer, query=query, reference=reference).checked()
        found.append(answer)
    return found


def with_context(store: Store, answers: Sequence[Answer], *, steps: bool = False) -> list[Answer]:
    """Add what a judge or a person must see to rate each answer.

    Contexts can be far larger than answers, so they are read only for the answers to be rated.
    """
    from ciagent.store.turns import read_turns

    trace_ids = {answer.place[0] for answer in answers if answer.place}
    if not trace_ids:
        return list(answers)
    with store.read() as db:
        contexts = read_contexts(db, trace_ids)
        turns = read_turns(db, trace_ids) if steps else {}
    found = []
    for answer in answers:
        if answer.place:
            context, documents, history = contexts[answer.place[0]]
            answer = replace(
                answer,
                context=context,
                documents=documents_from_column(documents),
                history=history_from_column(history),
                steps=turns[answer.place[0]].tools if steps else None,
            )
        found.append(answer)
    return found


def references(spec: "Spec", answers: Iterable[Answer]) -> list[Answer]:
    """The queries' known-good answers.

    A judge of faithfulness would fail an answer that has no context. So each reference borrows the
    context of an answer to its query that passed the checks.
    """
    donors = {
        answer.query.query: answer
        for answer in sorted(answers, key=lambda answer: answer.trace_id)
        if answer.query and answer.context and not answer.fails_a_check
    }
    found = {}
    for query in spec.queries:
        if text := query.reference:
            donor = donors.get(query.query)
            context, documents = (donor.context, donor.documents) if donor else (None, ())
            trace_id = f"reference:{digest([query.query, text, context])}"
            found[trace_id] = Answer(
                trace_id,
                AnswerKind.REFERENCE,
                query.query,
                text,
                context,
                text,
                query,
                documents=documents,
            )
    return [answer.checked() for answer in found.values()]


def shuffle_key(trace_id: str) -> str:
    """A sort key whose order is as good as random, and the same on every run."""
    return hashlib.sha256(f"sample {trace_id}".encode(errors="replace")).hexdigest()
