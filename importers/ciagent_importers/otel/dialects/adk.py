"""Google's Agent Development Kit."""

from ciagent.importer import Span, SpanKind
from ciagent.ingest.plugin.fields import mapping, set_provider_usage
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill

_PREFIX = "gcp.vertex.agent."
# The summary of calls that ran side by side, each of which has its own span.
_MERGED_TOOLS = "(merged"


def _before(span: Span, attributes: Attributes) -> None:
    name = span.name or ""
    if _MERGED_TOOLS in name:
        span.kind = SpanKind.CHAIN
        return
    if span.kind is None and name == "call_llm":
        span.kind = SpanKind.LLM
    elif span.kind is None and _PREFIX + "tool_call_args" in attributes:
        span.kind = SpanKind.TOOL
    if span.kind is SpanKind.TOOL:
        keys = "tool_call_args", "tool_response"
        fill(
            span,
            "tool_name",
            name.removeprefix("tool_call [").removesuffix("]") if "[" in name else None,
        )
    else:
        keys = "llm_request", "llm_response"
    for field, key in zip(("input", "output"), keys, strict=True):
        # "{}" stands for "not captured".
        if attributes.get(_PREFIX + key) != "{}":
            fill(span, field, attributes.get(_PREFIX + key))
    if span.kind is not SpanKind.TOOL and "gen_ai.usage.input_tokens" not in attributes:
        set_provider_usage(span, mapping(mapping(span.output).get("usage_metadata")))


DIALECT = Dialect(
    prefixes=(_PREFIX,), before=_before, fields={"session_id": (_PREFIX + "session_id",)}
)
