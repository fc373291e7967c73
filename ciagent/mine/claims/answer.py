"""The input of the screen: one answer, and all that the agent had when it gave it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ciagent.core.context import ContextDocument, HistoryMessage


@dataclass(frozen=True, slots=True)
class AnswerInContext:
    answer: str
    question: str = ""
    documents: Sequence[ContextDocument] = ()
    history: Sequence[HistoryMessage] = ()
    is_retrieval_known: bool = False
    """Whether the trace records what was retrieved, even if that was nothing."""
    used_tools: bool = False
