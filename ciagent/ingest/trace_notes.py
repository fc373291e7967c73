"""What a user should know about data that was stored all the same."""

from collections.abc import Iterator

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
            notes.append(f"{have(silent, 'trace')} no content. {why}")
    if unanswered := sum(row[2] for row in rows):
        notes.append(
            f"{have(unanswered, 'trace')} a question but no answer, as when a run fails or ends "
            "on a tool call."
        )
    return sum(row[1] for row in rows), notes


def on_clipped_spans(clipped: int) -> Iterator[str]:
    if clipped:
        yield (
            f"{have(clipped, 'span')} lost attributes before export, so messages or usage may be "
            "missing. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
        )


def have(number: int, noun: str) -> str:
    return f"1 {noun} has" if number == 1 else f"{number:,} {noun}s have"
