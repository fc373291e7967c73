"""The store's format version, and the forward-only steps that reach it.

Each folder in `migrations/` is one step: never edit one that has been released. `views/` is
applied afresh after the last step, so a change to a view needs a step too, if only an empty one.
"""

from pathlib import Path

from duckdb import DuckDBPyConnection

from ciagent.errors import CiagentError
from ciagent.version import __version__

_HERE = Path(__file__).parent
STEPS = sorted((_HERE / "migrations").iterdir())
FORMAT_VERSION = len(STEPS)


def stored_version(db: DuckDBPyConnection, path: Path) -> int:
    """0 for an empty database. Refuses a newer format, and another program's database."""
    tables = db.sql(
        "SELECT schema_name, table_name FROM duckdb_tables() "
        "WHERE database_name = current_database()"
    ).fetchall()
    if not tables:
        return 0
    if ("data", "migrations") not in tables:
        raise CiagentError(
            "a DuckDB database, but not a ciagent store", file=path, hint="Choose another --store."
        )
    [(version, writer)] = db.sql(
        "SELECT version, ciagent_version FROM data.migrations ORDER BY version DESC LIMIT 1"
    ).fetchall()
    if version > FORMAT_VERSION:
        raise CiagentError(
            f"the store has format version {version} (written by ciagent {writer}), "
            f"and ciagent {__version__} reads up to version {FORMAT_VERSION}",
            file=path,
            hint="Upgrade ciagent.",
        )
    return int(version)


def upgrade(db: DuckDBPyConnection, path: Path) -> None:
    """Apply the missing steps, all of them or none."""
    current = stored_version(db, path)
    if current == FORMAT_VERSION:
        return
    db.begin()
    for version, step in enumerate(STEPS[current:], current + 1):
        _run_folder(db, step)
        db.execute(
            f"INSERT INTO data.migrations VALUES ({version}, '{step.name}', '{__version__}')"
        )
    _run_folder(db, _HERE / "views")
    db.commit()


def _run_folder(db: DuckDBPyConnection, folder: Path) -> None:
    for script in sorted(folder.glob("*.sql")):
        db.execute(script.read_text(encoding="utf-8"))
