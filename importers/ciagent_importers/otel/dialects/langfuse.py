"""The attributes that Langfuse's SDKs put on their spans."""

from ciagent.importer import Span
from ciagent.ingest.plugin.fields import mapping, tags, text
from ciagent_importers.langfuse_usage import KINDS, set_cost, set_usage
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill

_PREFIX = "langfuse.observation."


def _before(span: Span, attributes: Attributes) -> None:
    fill(span, "model", attributes.get(_PREFIX + "model.name"))
    set_usage(span, mapping(attributes.get(_PREFIX + "usage_details")))
    set_cost(span, mapping(attributes.get(_PREFIX + "cost_details")))
    if attributes.get(_PREFIX + "level") == "ERROR":
        span.error = text(attributes.get(_PREFIX + "status_message")) or span.error or "error"
    span.tags = tags(attributes.get("langfuse.trace.tags"))


DIALECT = Dialect(
    prefixes=("langfuse.",),
    kinds={_PREFIX + "type": KINDS},
    before=_before,
    fields={
        "input": (_PREFIX + "input", "langfuse.trace.input"),
        "output": (_PREFIX + "output", "langfuse.trace.output"),
        "session_id": ("langfuse.session.id",),
    },
)
