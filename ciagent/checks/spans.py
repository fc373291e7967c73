"""Assertions on the inner steps of a trace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ciagent.checks.patterns import check_regex
from ciagent.core.jsontext import decoded, json_text
from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.schema import SpanAssert, SpanAssertion, SpanSelector
from ciagent.core.trace import Span, SpanKind
from ciagent.core.turn import ToolUse, Turn

CHECK = "span_assertions"
_KINDS: dict[str, tuple[SpanKind | None, ...]] = {
    "TOOL": (SpanKind.RETRIEVER,),  # beside the turn's tools
    "NODE": (SpanKind.AGENT, SpanKind.CHAIN, None),
    "HANDOFF": (SpanKind.HANDOFF,),
    "GUARDRAIL": (SpanKind.GUARDRAIL,),
    "LLM": (SpanKind.LLM,),
}
_MAX_QUOTE_LENGTH = 120


@dataclass(frozen=True, slots=True)
class ToJudge:
    """A field that only a judge can decide on."""

    place: str
    text: str
    assertion: SpanAssert


def check_spans(assertions: Sequence[SpanAssertion], turn: Turn) -> Iterator[Outcome | ToJudge]:
    """Every matching step must pass. It fails if no step matches, or if a field is missing."""
    for assertion in assertions:
        step = f"{assertion.selector.kind} {assertion.selector.name}"
        if turn.tools is None and not turn.spans:
            yield Outcome(CHECK, Status.ERROR, f"{step} cannot be checked: no step was captured")
            continue
        matches = list(_matching(assertion.selector, turn))
        if not matches:
            yield Outcome(CHECK, Status.FAIL, f"there is no step {step}")
        for number, fields in enumerate(matches, 1):
            name = f"{step} ({number})" if len(matches) > 1 else step
            for wanted in assertion.asserts:
                yield _check(wanted, f"{wanted.field} of {name}", _lookup(fields, wanted.field))


def _matching(selector: SpanSelector, turn: Turn) -> Iterator[dict[str, Any]]:
    if selector.kind == "TOOL":
        yield from (_tool_fields(use) for use in turn.tools or () if use.name == selector.name)
    for span in turn.spans:
        attributes = span.attributes or {}
        names = (span.name, span.model, *map(attributes.get, ("to_agent", "guardrail_name")))
        if span.kind in _KINDS[selector.kind] and selector.name in names:
            yield _span_fields(span)


def _tool_fields(use: ToolUse) -> dict[str, Any]:
    tool = {"tool.name": use.name, "tool.args": use.arguments, "tool.result": use.result}
    return _fields(use.name, use.arguments, use.result, use.error, tool | (use.attributes or {}))


def _span_fields(span: Span) -> dict[str, Any]:
    return _fields(span.name, span.input, span.output, span.error, span.attributes or {})


def _fields(
    name: str | None, given: Any, returned: Any, error: str | None, attributes: dict[str, Any]
) -> dict[str, Any]:
    own = {"name": name, "input_data": given, "output_data": returned, "error": error}
    return attributes | own | {"attributes": attributes}


def _lookup(holder: Any, path: str) -> Any:
    """Follows dots, which may also be part of a key, through objects, lists and JSON text."""
    holder = decoded(holder)
    if isinstance(holder, list):
        holder = {str(place): item for place, item in enumerate(holder)}
    if not isinstance(holder, dict):
        return None
    if holder.get(path) is not None:
        return holder[path]
    found = (
        _lookup(held, path[len(key) + 1 :])
        for key, held in holder.items()
        if path.startswith(f"{key}.")
    )
    return next((value for value in found if value is not None), None)


def _check(wanted: SpanAssert, place: str, value: Any) -> Outcome | ToJudge:
    if value is None:
        return Outcome(CHECK, Status.FAIL, f"there is no {place}")
    text, expected = value if isinstance(value, str) else json_text(value), wanted.value or ""
    quote = text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH] + "…"
    if wanted.type == "llm_judge":
        return ToJudge(place, text, wanted)
    if wanted.type == "regex":
        outcome = check_regex(expected, text)
        return replace(outcome, check=CHECK, reason=f'{place} {outcome.reason}: "{quote}"')
    if wanted.type == "equals":
        # A value that is not text has several spellings: true and True, {"a":1} and {"a": 1}.
        holds = expected in (text, str(value)) or decoded(expected) == value
        reason = f'{place} is "{quote}"' + ("" if holds else f', not "{expected}"')
    else:
        present = expected in text
        holds = present == (wanted.type == "contains")
        reason = f'{place} {"contains" if present else "does not contain"} "{expected}": "{quote}"'
    return Outcome(CHECK, Status.PASS if holds else Status.FAIL, reason, expected=expected)
