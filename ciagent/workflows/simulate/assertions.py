"""Checks ArkSim's assertions on the tool calls of a whole conversation. Pure."""

from collections.abc import Sequence
from typing import Any

from ciagent.core.jsontext import json_text
from ciagent.core.outcome import Layer, Outcome, Status
from ciagent.core.spec.schema import ExpectedCall, ToolAssertion
from ciagent.core.turn import ToolUse, Turn
from ciagent.workflows.simulate.metric_names import ASSERTIONS, Label

_LONGEST_ARGUMENTS = 120
UNKNOWN_TOOLS = (
    "the agent's tool calls were not reported or captured (`tool_calls: []` reports none)"
)


def check_assertion(
    assertion: ToolAssertion,
    turns: Sequence[Turn],
    *,
    complete: bool,
    tools_known: bool,
    must_report: bool = False,
) -> tuple[int, Outcome] | None:
    """Return the position of the deciding turn, and the outcome. An incomplete run cannot pass.

    `tools_known` means that a turn with no record of tool calls made none. `must_report` assumes
    the same, but only to fail an assertion: none passes on unknown calls.
    """
    placed = [(place, use) for place, turn in enumerate(turns) for use in turn.tools or ()]
    calls, expected, last = [use for _, use in placed], assertion.expected, len(turns) - 1
    extra, missing = _differences(assertion, calls)
    if extra is not None:
        place, use = placed[extra]
        listed = [call for call in expected if call.name == use.name]
        if not listed:
            return place, _failed(Label.DISOBEYED, f"called {use.name}, which is not expected")
        if not any(_matches(call, use) for call in listed):
            given = json_text(use.arguments)[:_LONGEST_ARGUMENTS]
            wanted = f"called {use.name} with other arguments than {json_text(listed[0].arguments)}"
            return place, _failed(Label.DISOBEYED, wanted, f": {given}")
        if sum(other.name == use.name for other in calls[: extra + 1]) > len(listed):
            return place, _failed(Label.REPETITION, f"called {use.name} more often than expected")
        return place, _failed(Label.DISOBEYED, f"called {use.name} out of the expected order")
    if not complete:
        return None
    unknown = not tools_known and any(turn.tools is None for turn in turns)
    if unknown and (not must_report if missing else assertion.match_mode != "contains"):
        return last, Outcome(ASSERTIONS, Status.ERROR, UNKNOWN_TOOLS, layer=Layer.PATH)
    if missing:
        exact = missing.arg_match_mode != "ignore"
        how = f" with {json_text(missing.arguments)}" if exact else ""
        return last, _failed(Label.DISOBEYED, f"never called {missing.name}{how}")
    reason = f"the tool calls are as expected ({assertion.match_mode})"
    return last, Outcome(ASSERTIONS, Status.PASS, reason, layer=Layer.PATH)


def _failed(label: Label, what: str, detail: str = "") -> Outcome:
    return Outcome(ASSERTIONS, Status.FAIL, what + detail, label, what, layer=Layer.PATH)


def _differences(
    assertion: ToolAssertion, calls: Sequence[ToolUse]
) -> tuple[int | None, ExpectedCall | None]:
    """Return the position of the first unexpected call, and the first missing call."""
    expected, mode = assertion.expected, assertion.match_mode
    numbers = range(len(calls))
    if mode == "within":
        strays = (n for n in numbers if not any(_matches(call, calls[n]) for call in expected))
        return next(strays, None), None
    if mode == "strict":
        strays = (n for n in numbers if n >= len(expected) or not _matches(expected[n], calls[n]))
        return next(strays, None), next(iter(expected[len(calls) :]), None)
    paired = _paired(expected, calls)
    lacking = (call for n, call in enumerate(expected) if n not in paired.values())
    strays = (n for n in numbers if n not in paired and mode == "unordered")
    return next(strays, None), next(lacking, None)


def _paired(expected: Sequence[ExpectedCall], calls: Sequence[ToolUse]) -> dict[int, int]:
    """Return a maximum matching of calls to expected calls.

    A greedy one could give a loose expectation the only call that a strict one accepts.
    """
    paired: dict[int, int] = {}

    def seat(wanted: int, tried: set[int]) -> bool:
        for number, use in enumerate(calls):
            if number not in tried and _matches(expected[wanted], use):
                tried.add(number)
                if number not in paired or seat(paired[number], tried):
                    paired[number] = wanted
                    return True
        return False

    for wanted in range(len(expected)):
        seat(wanted, set())
    return paired


def _matches(call: ExpectedCall, use: ToolUse) -> bool:
    if call.name != use.name or call.arg_match_mode == "ignore":
        return call.name == use.name
    given: Any = {} if use.arguments is None else use.arguments
    if call.arg_match_mode == "exact" or not isinstance(given, dict):
        return bool(given == call.arguments)
    return all(key in given and given[key] == value for key, value in call.arguments.items())
