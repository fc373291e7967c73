"""The store's format version, and the forward-only steps that reach it.

Each folder in `migrations/` is one step: never edit one that has been released. `views/` is
applied again after the last step, so a change to a view needs a step too, if only an empty one.
"""

from functools import cache
from pathlib import Path

from duckdb import DuckDBPyConnection, connect

from ciagent.core.errors import CiagentError
from ciagent.core.version import __version__

_HERE = Path(__file__).parent
STEPS = sorted((_HERE / "migrations").iterdir())
FORMAT_VERSION = len(STEPS)
_FIRST_VERSION_WITH_DOCUMENTS = 2


def stored_version(db: DuckDBPyConnection, path: Path) -> int:
    """Returns 0 for an empty database. Refuses a newer format, and another program's database."""
    tables = db.sql(
        "SELECT schema_name, table_name FROM duckdb_tables() "
        "WHERE database_name = current_database()"
    ).fetchall()
    if not tables:
        return 0
    if ("data", "migrations") not in tables:
        raise CiagentError(
            "the file is a DuckDB database, but not a ciagent store",
            file=path,
            hint="Choose another --store.",
        )
    [(version, writer)] = db.sql(
        "SELECT version, ciagent_version FROM data.migrations ORDER BY version DESC LIMIT 1"
    ).fetchall()
    refuse_newer("store", version, writer, path)
    return int(version)


def refuse_newer(what: str, version: int, writer: str, path: Path | str) -> None:
    if version > FORMAT_VERSION:
        raise CiagentError(
            f"the {what} has format version {version} (written by ciagent {writer}), "
            f"and ciagent {__version__} reads up to version {FORMAT_VERSION}",
            file=path,
            hint="Upgrade ciagent.",
        )


def upgrade(db: DuckDBPyConnection, path: Path) -> None:
    """Apply the missing steps, all of them or none."""
    current = stored_version(db, path)
    if current == FORMAT_VERSION:
        return
    db.begin()
    apply_steps(db, current, FORMAT_VERSION)
    apply_views(db)
    if 0 < current < _FIRST_VERSION_WITH_DOCUMENTS:
        from ciagent.store.merge.context import add_context_to_stored_traces

        add_context_to_stored_traces(db)
    db.commit()


def apply_steps(db: DuckDBPyConnection, current: int, wanted: int) -> None:
    for version, step in enumerate(STEPS[current:wanted], current + 1):
        _run_folder(db, step)
        db.execute(
            "INSERT INTO data.migrations VALUES (?, ?, ?)", [version, step.name, __version__]
        )


def apply_views(db: DuckDBPyConnection) -> None:
    _run_folder(db, _HERE / "views")


@cache
def tables(version: int) -> dict[str, dict[str, str]]:
    """Returns the data tables of this format version, each with its columns and their types."""
    found: dict[str, dict[str, str]] = {}
    with connect() as db:
        apply_steps(db, 0, version)
        for table, column, kind in db.sql(
            """SELECT table_name, column_name, data_type FROM duckdb_columns()
               SEMI JOIN duckdb_tables() USING (table_oid)
               WHERE schema_name = 'data' AND table_name <> 'migrations'
               ORDER BY table_name, column_index"""
        ).fetchall():
            found.setdefault(table, {})[column] = kind
    return found


def _run_folder(db: DuckDBPyConnection, folder: Path) -> None:
    for script in sorted(folder.glob("*.sql")):
        db.execute(script.read_text(encoding="utf-8"))
