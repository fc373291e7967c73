"""Looks up the knowledge base's own words for the facts that checks cite."""

from collections.abc import Iterable, Iterator
from typing import Any

from ciagent.store.duckdb_helpers import Connection

Passages = dict[tuple[str, str], str]
"""Passages keyed by `path:line` and value, so that a line that has changed is not quoted."""


def find_passages(db: Connection, definitions: Iterable[Any]) -> Passages:
    """Return the stored facts' passages, and the quotes in these JSON queries or scenarios."""
    rows = db.execute("SELECT concat(path, ':', line), value, passage FROM facts").fetchall()
    mined = {(source, value): passage for source, value, passage in rows}
    return mined | dict(_quotes(list(definitions)))


def _quotes(data: Any) -> Iterator[tuple[tuple[str, str], str]]:
    if isinstance(data, dict):
        source, value, quote = fields = [data.get(key) for key in ("source", "value", "quote")]
        if all(isinstance(field, str) for field in fields):
            yield (str(source), str(value)), str(quote)
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _quotes(item)
