"""Comparing stores, and filling them quickly."""

from pathlib import Path

from ciagent.store import Store, migrate


def contents(place, but=()):
    """Every row of every table, without the columns in `but`: "column" or "table.column"."""
    found = {}
    with Store(place).read() as db:
        for table, columns in migrate.tables(migrate.FORMAT_VERSION).items():
            kept = (name for name in columns if {name, f"{table}.{name}"}.isdisjoint(but))
            found[table] = sorted(db.table(f"data.{table}").select(*kept).fetchall(), key=repr)
    return found


def execute(place, script):
    with Store(place).write() as db:
        db.execute(script)


def with_a_further_step(monkeypatch, script):
    step = Path("002_further")
    step.mkdir()
    (step / "step.sql").write_text(script)
    monkeypatch.setattr(migrate, "STEPS", [*migrate.STEPS, step.absolute()])
    monkeypatch.setattr(migrate, "FORMAT_VERSION", migrate.FORMAT_VERSION + 1)
