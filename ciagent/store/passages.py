"""Looks up the knowledge base's own words for the facts that checks cite."""

from collections.abc import Iterable, Iterator
from typing import Any

from ciagent.store.duckdb_helpers import Connection

Passages = dict[tuple[str, str], str]
"""Passages keyed by `path:line` and value, so that a line that has changed is not quoted."""
ChangedLines = dict[tuple[str, str], str | None]
"""For the keys of `Passages` that the knowledge base no longer states: what it says now."""


def find_passages(db: Connection, definitions: Iterable[Any]) -> Passages:
    """Return the stored facts' passages, and the quotes in these JSON queries or scenarios."""
    rows = db.execute("SELECT concat(path, ':', line), value, passage FROM facts").fetchall()
    mined = {(source, value): passage for source, value, passage in rows}
    return mined | dict(_quotes(list(definitions)))


def passages_read_from(db: Connection, kb: str) -> Passages:
    """Return the passages of one knowledge base, as they were when it was last read."""
    query = "SELECT concat(path, ':', line), value, passage FROM facts WHERE kb = ?"
    return {(source, value): text for source, value, text in db.execute(query, [kb]).fetchall()}


def _quotes(data: Any) -> Iterator[tuple[tuple[str, str], str]]:
    if isinstance(data, dict):
        source, value, quote = fields = [data.get(key) for key in ("source", "value", "quote")]
        if all(isinstance(field, str) for field in fields):
            yield (str(source), str(value)), str(quote)
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _quotes(item)
