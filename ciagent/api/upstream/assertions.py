"""Assertions on one trace, with upstream CIAgent's names. What was not captured never passes."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ciagent.api.upstream.runner import evaluate_query
from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.files.json_document import read_json, write_json
from ciagent.core.jsontext import json_text
from ciagent.core.outcome import Status
from ciagent.core.spec.load import find_spec
from ciagent.core.spec.schema import Query
from ciagent.core.upstream.goldens import golden_in
from ciagent.core.upstream.models import Trace
from ciagent.core.upstream.traces import turn_of

# Each type of assertion, with the keys that it needs.
_TYPES = {
    **dict.fromkeys(("tool_called", "tool_not_called"), ("tool",)),
    "tool_call_count": ("tool", "value"),
    **dict.fromkeys(("arg_equals", "arg_contains"), ("tool", "field")),
    **dict.fromkeys(("cost_under", "steps_under", "handoff_count"), ("threshold",)),
    **dict.fromkeys(("output_contains", "output_not_contains", "llm_judge"), ("value",)),
    **dict.fromkeys(("handoff_target", "handoff_targets_available"), ("value",)),
}
_Result = tuple[bool, str]
"""Whether the assertion holds, and what was seen."""


@dataclass(kw_only=True)
class Assertion:
    type: str
    tool: str | None = None
    field: str | None = None
    value: Any = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.type not in _TYPES:
            hint = choices_hint(self.type, _TYPES)
            raise CiagentError(f"there is no assertion type {self.type!r}", hint=hint)
        if self.threshold is None and isinstance(self.value, int | float):
            self.threshold = self.value if "threshold" in _TYPES[self.type] else None
        for key in (key for key in _TYPES[self.type] if getattr(self, key) is None):
            raise CiagentError(f"the assertion {self.type} has no {key}", hint=f"Add `{key}`.")


def as_assertion(given: Assertion | Mapping[str, Any]) -> Assertion:
    if isinstance(given, Assertion):
        return given
    known = [each.name for each in fields(Assertion)]
    for key in (key for key in given if key not in known):
        raise CiagentError(f"an assertion has no key {key!r}", hint=f"Use: {', '.join(known)}.")
    return Assertion(**{"type": "", **given})


def evaluate_assertion(assertion: Assertion | Mapping[str, Any], trace: Trace) -> tuple[bool, str]:
    """Returns whether the assertion holds, and a message."""
    wanted = as_assertion(assertion)
    if wanted.type == "llm_judge":
        holds, seen = _judged(wanted, trace)
    elif wanted.type.startswith("output_"):
        holds, seen = _output(wanted, trace)
    elif wanted.type.endswith("_under"):
        figure = "cost_usd" if wanted.type == "cost_under" else "llm_calls"
        holds, seen = within_limit(trace, figure, wanted.threshold or 0)
    elif not _shows_steps(trace):
        holds, seen = False, "the agent's steps were not captured"
    else:
        holds, seen = (_handoffs if wanted.type.startswith("handoff") else _tools)(wanted, trace)
    subject = wanted.tool or ("" if wanted.value is None else repr(wanted.value))
    return holds, f"{'✓' if holds else '✗'} {f'{wanted.type} {subject}'.strip()}: {seen}"


def within_limit(trace: Trace, figure: str, limit: float) -> _Result:
    """`figure` is `cost_usd`, `llm_calls` or `total_tokens`."""
    value = getattr(turn_of(trace, None), figure)
    if value is None:
        return math.isinf(limit), f"{figure} was not captured"
    return value <= limit, f"{figure} is {value:g}, and the limit is {limit:g}"


def _shows_steps(trace: Trace) -> bool:
    return turn_of(trace, None).tools is not None


def _output(wanted: Assertion, trace: Trace) -> _Result:
    answer = turn_of(trace, None).answer
    if answer is None:
        return False, "the trace holds no answer"
    is_there = str(wanted.value) in answer
    return is_there == (wanted.type == "output_contains"), f"the answer is {answer[:200]!r}"


def _tools(wanted: Assertion, trace: Trace) -> _Result:
    calls = [call for call in trace.tool_call_details if call.tool_name == wanted.tool]
    if not wanted.type.startswith("arg_"):
        holds = {"tool_called": bool(calls), "tool_not_called": not calls}
        return holds.get(wanted.type, len(calls) == wanted.value), f"{len(calls)} calls were made"
    values = [call.arguments[wanted.field] for call in calls if wanted.field in call.arguments]
    seen = f"{wanted.field} was {', '.join(map(repr, values)) or 'never given'}"
    if wanted.type == "arg_equals":
        return wanted.value in values, seen
    texts = (value if isinstance(value, str) else json_text(value) for value in values)
    return any(str(wanted.value) in text for text in texts), seen


def _handoffs(wanted: Assertion, trace: Trace) -> _Result:
    if wanted.type == "handoff_targets_available":
        offered = {name for names in trace.available_handoffs for name in names}
        names = [wanted.value] if isinstance(wanted.value, str) else wanted.value
        return offered.issuperset(names), f"the available agents are {sorted(offered)}"
    targets = [span.to_agent for span in trace.get_handoffs()]
    is_count = wanted.type == "handoff_count"
    holds = len(targets) == wanted.threshold if is_count else targets[-1:] == [wanted.value]
    return holds, f"the handoffs went to {targets}"


def _judged(wanted: Assertion, trace: Trace) -> _Result:
    """Uses the model in JUDGE_MODEL_NAME, or else the judge of the working folder's spec."""
    model, spec_file = os.environ.get("JUDGE_MODEL_NAME"), find_spec(None, may_be_empty=True)
    of_spec = spec_file.spec.judge_config if spec_file else None
    config = {"model": model} if model else of_spec
    threshold = {} if wanted.threshold is None else {"threshold": wanted.threshold}
    checks = {"llm_judge": [{"rule": str(wanted.value), **threshold}]}
    query = Query.model_validate({"query": trace.test_name or "(none)", "correctness": checks})
    layer = evaluate_query(query, trace, judge_config=config).correctness
    return layer.status is Status.PASS, "; ".join(layer.messages)


def assert_golden_match(
    current_trace: Trace,
    golden_file_path: str | Path,
    update_golden: bool = False,
    config_dir: str | Path = ".",
) -> None:
    """Asserts that the trace calls the golden's tools in order, or writes the golden."""
    path = Path(config_dir, golden_file_path)
    if update_golden:
        write_json(path, current_trace.model_dump(mode="json"))
        return
    if not path.exists():
        raise FileNotFoundError(f"There is no golden at {path}. Write it with update_golden=True.")
    expected = golden_in(path, read_json(path), "(any query)").turn.tool_names
    called = turn_of(current_trace, None).tool_names
    if called is None or expected is None:
        raise AssertionError("The tool calls of the trace or of the golden were not captured.")
    if called != expected:
        raise AssertionError(f"The agent called {called}, and {path} has {expected}.")
