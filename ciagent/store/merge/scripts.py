"""Running the SQL scripts of a merge."""

from pathlib import Path

from ciagent.store import Connection
from ciagent.store.merge.tally import Tally


def run_script(db: Connection, name: str, **fields: object) -> None:
    script = (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
    db.execute(script.format(**fields) if fields else script)


def count_changes(db: Connection, changes: str, tally: Tally) -> None:
    tally.add(dict(db.sql(f"SELECT change, count(*) FROM {changes} GROUP BY 1").fetchall()))
