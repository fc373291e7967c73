"""Notes about traces that were stored, but have something missing or doubtful."""

from collections.abc import Iterator, Sequence

from ciagent.ingest.plugin.importer import Note
from ciagent.ingest.result import ImportResult
from ciagent.store.merge.trace_gaps import TraceGap

_WHY_NO_CONTENT = {
    "otel": "Content capture was probably off; for OpenTelemetry's GenAI instrumentations, set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT and import their log records too.",
    "langfuse": "Content capture was probably off, or the export left out input and output.",
    "langsmith": "Content capture was probably off (LANGSMITH_HIDE_INPUTS, LANGSMITH_HIDE_OUTPUTS)"
    ", or the export left out inputs and outputs.",
    "harbor": "A trial gets its question and answer from agent/trajectory.json. Import the whole "
    "job folder.",
    "table": "The table has no question or answer; name their columns with --column.",
}
_NOTES = {
    "no_content": "{traces} no content. {why}",
    "no_answer": "{traces} a question but no answer, as when a run fails or ends on a tool call.",
    "damaged": "{traces} text that the exporter cut off or replaced with a marker (for example "
    "{id}). That text is not used as a question, an answer or context. Raise the exporter's size "
    "limit, such as OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT, or turn its masking off.",
    "unknown_dialect": "{traces} spans in an unknown dialect (attributes that start with: "
    "{detail}). The spans are stored, but their tools, model calls and usage are unknown. Export "
    "them with the OpenTelemetry GenAI or OpenInference attributes.",
    "several_runs": "{traces} several separate runs in one trace (for example {id}). The question, "
    "answer and context are those of the last run; tools and usage cover all runs. Start a new "
    "trace for each question to keep every answer.",
    "total_mismatch": "{traces} a total that disagrees with the sum of the model calls. The sum is "
    "stored. For example, in {id} {detail}.",
}


def note_gaps(gaps: Sequence[TraceGap], result: ImportResult) -> None:
    result.traces_without_content = sum(gap.without_content for gap in gaps)
    for gap in gaps:
        result.set_aside(Note(describe_gap(gap), dropped=gap.kind == "damaged"))


def describe_gap(gap: TraceGap) -> str:
    return _NOTES[gap.kind].format(
        traces=have(gap.traces, "trace"),
        why=_WHY_NO_CONTENT.get(gap.source, "Content capture was probably off."),
        id=gap.example_id[:80],
        detail=(gap.detail or "")[:200],
    )


def on_clipped_spans(clipped: int) -> Iterator[str]:
    if clipped:
        yield (
            f"{have(clipped, 'span')} lost attributes before export, so messages or usage may be "
            "missing. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
        )


def have(number: int, noun: str) -> str:
    return f"1 {noun} has" if number == 1 else f"{number:,} {noun}s have"
