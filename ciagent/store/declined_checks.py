"""Stores the mined checks that a user has rejected."""

from ciagent.core.spec.schema import question_key
from ciagent.store.connection import Store


def declined_checks(store: Store, agent: str) -> set[tuple[str, str]]:
    """Return the `question_key` and the value of each rejected check."""
    if not store.exists():
        return set()
    with store.read() as db:
        query = "SELECT question, value FROM data.declined_checks WHERE agent = ?"
        return set(db.execute(query, [agent]).fetchall())


def set_declined(store: Store, agent: str, question: str, value: str, *, declined: bool) -> None:
    key = [agent, question_key(question), value]
    with store.write() as db:
        db.execute(
            "DELETE FROM data.declined_checks WHERE agent = ? AND question = ? AND value = ?", key
        )
        if declined:
            db.execute("INSERT INTO data.declined_checks VALUES (?, ?, ?)", key)
