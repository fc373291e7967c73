"""Screens one batch of stored answers. It opens no file, so it can run in any process."""

import pickle
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec

from ciagent.core.context import ContextDocument, DocumentOrigin, HistoryMessage
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.screening import screen
from ciagent.mine.claims.sources import Library
from ciagent.mine.screen.result import AnswerText, FlaggedClaim
from ciagent.store.checks import outcome_row


class _PendingAnswer(msgspec.Struct, gc=False):
    """One line of the file that `store.screen.write_pending` writes."""

    trace_id: str
    answer_hash: str
    inputs_hash: int
    question: str | None
    answer: str
    documents: list[ContextDocument] | None
    history: list[HistoryMessage] | None
    retrieval_empty: bool
    used_tools: bool
    in_session: bool
    earlier_context: list[str] | msgspec.UnsetType | None = msgspec.UNSET

    def in_context(self) -> AnswerInContext:
        own = self.documents or []
        # A system message may hold only instructions, so it does not show what was retrieved.
        is_known = self.retrieval_empty or self.documents == []
        is_known |= any(document.origin is not DocumentOrigin.SYSTEM for document in own)
        earlier = [ContextDocument(text) for text in self.earlier_context or ()]
        history = self.history or ()
        question = self.question or ""
        return AnswerInContext(
            self.answer, question, own + earlier, history, is_known, self.used_tools
        )


@dataclass
class BatchResult:
    screened: list[dict[str, Any]] = field(default_factory=list)
    """Rows of `data.screened`."""
    outcomes: list[dict[str, Any]] = field(default_factory=list)
    """Rows of `data.outcomes`."""
    flagged: list[FlaggedClaim] = field(default_factory=list)
    postponed: list[str] = field(default_factory=list)
    """The ids of answers with a value that an earlier turn of their session may have retrieved."""


def screen_batch(pickled_blocks: bytes, _number: int, lines: bytes) -> BatchResult:
    """Screen the answers in `lines` against the knowledge base whose blocks are given."""
    library = _library_of(pickled_blocks)
    batch = BatchResult()
    for pending in msgspec.json.Decoder(_PendingAnswer).decode_lines(lines):
        screened = screen(pending.in_context(), library)
        is_final = not pending.in_session or pending.earlier_context is not msgspec.UNSET
        if not is_final and any(o.cause and not o.source for o in screened.outcomes):
            batch.postponed.append(pending.trace_id)
            continue
        key = {"trace_id": pending.trace_id, "answer_hash": pending.answer_hash}
        batch.screened.append(
            key
            | {
                "inputs_hash": pending.inputs_hash,
                "result": screened.result,
                "signals": screened.signals,
            }
        )
        text = AnswerText(pending.trace_id, pending.question, pending.answer)
        for outcome in screened.outcomes:
            batch.outcomes.append(outcome_row(outcome, origin="screen", **key))
            if outcome.cause:
                batch.flagged.append(FlaggedClaim(text, outcome))
    return batch


@lru_cache(maxsize=1)
def _library_of(pickled_blocks: bytes) -> Library:
    """A process indexes the knowledge base once, and keeps the passages that it has read."""
    return Library(pickle.loads(pickled_blocks))
