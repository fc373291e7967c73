"""Comparing stores, and filling them quickly."""

from pathlib import Path

from ciagent.store import Store, migrate


def contents(place, but=()):
    """Every row of every table, without the columns in `but`."""
    with Store(place).read() as db:
        return {
            table: sorted(
                db.table(f"data.{table}").select(*(c for c in columns if c not in but)).fetchall(),
                key=repr,
            )
            for table, columns in migrate.tables(migrate.FORMAT_VERSION).items()
        }


def execute(place, script):
    with Store(place).write() as db:
        db.execute(script)


def with_a_further_step(monkeypatch, script):
    step = Path("002_further")
    step.mkdir()
    (step / "step.sql").write_text(script)
    monkeypatch.setattr(migrate, "STEPS", [*migrate.STEPS, step.absolute()])
    monkeypatch.setattr(migrate, "FORMAT_VERSION", migrate.FORMAT_VERSION + 1)
