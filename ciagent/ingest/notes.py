"""What a user should know about data that was stored all the same."""

from collections.abc import Iterator, Mapping

from ciagent.core.trace import Cutoff
from ciagent.store import Connection

_WHY_NO_CONTENT = {
    "otel": "Content capture was probably off; for OpenTelemetry's GenAI instrumentations, set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT and import their log records too.",
    "langfuse": "Content capture was probably off, or the export left out input and output.",
    "langsmith": "Content capture was probably off (LANGSMITH_HIDE_INPUTS, LANGSMITH_HIDE_OUTPUTS)"
    ", or the export left out inputs and outputs.",
    "table": "The table has no question or answer; --column can name them.",
}


def on_traces(db: Connection) -> tuple[int, list[str]]:
    """How many of the imported traces have no content, and the notes."""
    notes = []
    rows = db.sql(
        """SELECT source, count_if(question IS NULL AND answer IS NULL),
                  count_if(question IS NOT NULL AND answer IS NULL)
           FROM data.traces SEMI JOIN trace_changes USING (trace_id) GROUP BY 1 ORDER BY 1"""
    ).fetchall()
    for source, silent, _ in rows:
        if silent:
            why = _WHY_NO_CONTENT.get(source, "Content capture was probably off.")
            notes.append(f"{_have(silent, 'trace')} no content. {why}")
    if unanswered := sum(row[2] for row in rows):
        notes.append(
            f"{_have(unanswered, 'trace')} a question but no answer, as when a run fails or ends "
            "on a tool call."
        )
    return sum(row[1] for row in rows), notes


def on_clipped_spans(clipped: int) -> Iterator[str]:
    if clipped:
        yield (
            f"{_have(clipped, 'span')} lost attributes before export, so messages or usage may be "
            "missing. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
        )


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
        yield f"{_have(errors, 'score')} no readable verdict: stored as errors, not as fails."
    if orphans:
        yield f"{_have(orphans, 'score')} no trace in the store yet. Import the traces too."


def _have(number: int, noun: str) -> str:
    return f"1 {noun} has" if number == 1 else f"{number:,} {noun}s have"
