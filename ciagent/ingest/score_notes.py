"""Notes for the user about imported scores."""

from collections.abc import Iterator, Mapping

from ciagent.core.score import Cutoff
from ciagent.ingest.trace_notes import have
from ciagent.store import Connection


def on_scores(db: Connection, given: Mapping[str | None, Cutoff]) -> Iterator[str]:
    for name, pass_at, lower_is_better in db.sql(
        """SELECT DISTINCT name, pass_at, lower_is_better
           FROM staged_scores LEFT JOIN data.cutoffs USING (name)
           WHERE verdict IS NULL AND assumed IS NOT false ORDER BY name"""
    ).fetchall():
        if pass_at is None:
            yield (
                f"{name!r} has scores outside 0 to 1, which give no verdict until you import "
                f"again with --pass-at {name}=NUMBER."
            )
        else:
            side = "below" if lower_is_better else "at or above"
            yield (
                f"{name!r} is taken to pass {side} {pass_at:g}. To change that, import again "
                f"with --pass-at or --pass-below {name}=NUMBER."
            )
    names = {name for (name,) in db.sql("SELECT DISTINCT name FROM staged_scores").fetchall()}
    for name in sorted(name for name in given if name and name not in names):
        yield f"A cut-off was given for {name!r}, but no imported score has that name."
    [(errors, orphans)] = db.sql(
        """SELECT count(*) FILTER (verdict = 'error'), count(*) FILTER (traces.trace_id IS NULL)
           FROM staged_scores LEFT JOIN data.traces USING (trace_id)"""
    ).fetchall()
    if errors:
        yield f"{have(errors, 'score')} no readable verdict: stored as errors, not as fails."
    if orphans:
        yield f"{have(orphans, 'score')} no trace in the store yet. Import the traces too."
