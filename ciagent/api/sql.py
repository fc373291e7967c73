"""`ciagent.sql`: a read-only query on the store."""

from os import PathLike
from typing import TYPE_CHECKING

from ciagent.store import Store
from ciagent.store.query import query_frame

if TYPE_CHECKING:
    import pandas


def sql(query: str, *, store: str | PathLike[str] | None = None) -> "pandas.DataFrame":
    """Runs one SELECT on the store's views, and returns its rows."""
    return query_frame(Store(store), query)
