"""The user's own SQL, read-only."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import duckdb

from ciagent.core.errors import CiagentError
from ciagent.store.connection import Store
from ciagent.store.duckdb_helpers import Connection

if TYPE_CHECKING:
    import pandas

_EXPLAIN = re.compile(r"\A\s*EXPLAIN\s+(ANALY[SZ]E\s+|\(FORMAT \w+\))?", re.IGNORECASE)


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def to_json(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def run_query(store: Store, sql: str) -> QueryResult:
    with _result_of(store, sql) as result:
        return QueryResult(result.columns, _with_plain_times(result).fetchall())


def query_frame(store: Store, sql: str) -> "pandas.DataFrame":
    with _result_of(store, sql) as result:
        frame: pandas.DataFrame = result.df()
    return frame


@contextmanager
def _result_of(store: Store, sql: str) -> Iterator[duckdb.DuckDBPyRelation]:
    with store.read() as db:
        try:
            db.execute("SET TimeZone = 'UTC'")
            # A read-only database would still let COPY write files, and a query fetch a URL.
            db.execute("SET enable_external_access = false")
            if not _only_reads(db, sql):
                raise CiagentError(
                    "`ciagent sql` is read-only and runs one query", hint="Give it one SELECT."
                )
            # Selecting from the result makes repeated column names unique.
            yield db.sql(sql).select("*")
        except duckdb.InterruptException:
            raise
        except duckdb.Error as error:
            raise CiagentError(
                f"the query failed: {error}", hint='`ciagent sql "SHOW TABLES"` lists the views.'
            ) from None


def _only_reads(db: Connection, sql: str) -> bool:
    """Whether the query only reads. DuckDB alone would let it overwrite an export's files."""
    query = _EXPLAIN.sub("", sql)  # EXPLAIN ANALYZE runs what it explains
    if [each.type for each in db.extract_statements(query)] != [duckdb.StatementType.SELECT]:
        return False
    if "copy" not in query.lower():
        return True
    # A SELECT may hold a COPY in its WITH.
    [(tree,)] = db.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    return bool(tree.startswith('{"error":false') and '"type":"COPY_QUERY_NODE"' not in tree)


def _with_plain_times(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    # Fetching a zoned time needs pytz; in UTC the zone adds nothing.
    columns = [
        f"#{number}::TIMESTAMP" if str(kind) == "TIMESTAMP WITH TIME ZONE" else f"#{number}"
        for number, kind in enumerate(result.types, 1)
    ]
    return result.project(", ".join(columns))
