"""What a model was given besides the question: documents and the earlier turns."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct

DOCUMENT_SEPARATOR = "\n\n"


class DocumentOrigin(StrEnum):
    RETRIEVER = "retriever"
    TOOL = "tool"
    SYSTEM = "system"
    """From the system message, which may hold instructions as well as facts."""
    USER = "user"
    """Pasted into the user's message, beside the question."""
    EARLIER = "earlier"
    """Given to the model in an earlier turn, and still in the prompt."""
    GIVEN = "given"
    """Declared as the trace's context, for example in a column of a table."""


class ContextDocument(Struct, frozen=True, gc=False):
    """One passage of an answer's context."""

    text: str
    source: str | None = None
    """The file, URL or title, if the trace names one."""
    origin: DocumentOrigin = DocumentOrigin.GIVEN


class HistoryMessage(Struct, frozen=True, gc=False):
    """One message of an earlier turn. `role` is "user" or "assistant"."""

    role: str
    content: str


def context_text(documents: Iterable[ContextDocument]) -> str:
    return DOCUMENT_SEPARATOR.join([document.text for document in documents])


def documents_from_column(value: Iterable[Mapping[str, Any]] | None) -> tuple[ContextDocument, ...]:
    """Converts a value of `answers.documents`. NULL gives an empty tuple."""
    return msgspec.convert(value or (), tuple[ContextDocument, ...])


def history_from_column(value: str | None) -> tuple[HistoryMessage, ...]:
    """Converts a value of `answers.history`. NULL gives an empty tuple."""
    return msgspec.json.decode(value or "[]", type=tuple[HistoryMessage, ...])
