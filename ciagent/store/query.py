"""The user's own SQL, read-only."""

from dataclasses import dataclass
from typing import Any

import duckdb

from ciagent.errors import CiagentError
from ciagent.store.connection import Store

_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def to_json(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def run_query(store: Store, sql: str) -> QueryResult:
    with store.read() as db:
        try:
            db.execute("SET TimeZone = 'UTC'")
            # A read-only database would still let COPY write files, and a query fetch a URL.
            db.execute("SET enable_external_access = false")
            statements = db.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in _READING:
                raise CiagentError(
                    "`ciagent sql` is read-only and runs one query", hint="Give it one SELECT."
                )
            # Selecting from the result makes repeated column names unique.
            result = db.sql(sql).select("*")
            return QueryResult(result.columns, _with_plain_times(result).fetchall())
        except duckdb.InterruptException:
            raise
        except duckdb.Error as error:
            raise CiagentError(
                f"the query failed: {error}", hint='`ciagent sql "SHOW TABLES"` lists the views.'
            ) from None


def _with_plain_times(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    # Fetching a zoned time needs pytz; in UTC the zone adds nothing.
    columns = [
        f"#{number}::TIMESTAMP" if str(kind) == "TIMESTAMP WITH TIME ZONE" else f"#{number}"
        for number, kind in enumerate(result.types, 1)
    ]
    return result.project(", ".join(columns))
