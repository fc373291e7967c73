"""The path layer: which tools were used, and how. Only a forbidden tool fails."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ciagent.checks.visibility import is_visible, was_requested_untraced
from ciagent.core.jsontext import decoded
from ciagent.core.outcome import Layer, Outcome, Status
from ciagent.core.spec.schema import ToolPath
from ciagent.core.trace import SpanKind
from ciagent.core.turn import Turn

_HANDOFF_TOOL = "transfer_to_"
_NOT_CAPTURED = "tool use was not captured"
_HOW_TO_CAPTURE = (
    "List it under `tools` in the spec. If it runs in another process or on a shared worker, "
    "have the agent return its tool calls"
)


def check_path(path: ToolPath, turn: Turn, baseline: Turn | None, *, alone: bool) -> list[Outcome]:
    """`alone` says that the answer is not checked, so that a warning would pass the attempt."""
    used = turn.tool_names
    if used is None:
        return list(_without_capture(path, turn, Status.SKIP if alone else Status.WARN))
    return [
        *_forbidden(path, turn),
        *_expected(path, used),
        *_call_counts(path, used),
        *_against_baseline(path, used, baseline.tool_names if baseline else None),
        *_handoffs(path, turn, used),
    ]


def _outcome(check: str, status: Status, reason: str) -> Outcome:
    return Outcome(check, status, reason, layer=Layer.PATH)


def _pass_or_warn(check: str, holds: bool, reason: str) -> Outcome:
    return _outcome(check, Status.PASS if holds else Status.WARN, reason)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) or "no tool"


def _without_capture(path: ToolPath, turn: Turn, if_unseen: Status) -> Iterator[Outcome]:
    expectations = {"expected_tools", "expected_tool_sequence", "expected_handoff"}
    for check in sorted(path.model_fields_set) or ["max_loops"]:
        if check in expectations and (wanted := getattr(path, check)):
            names = _listed([wanted] if isinstance(wanted, str) else wanted)
            yield _outcome(check, if_unseen, f"{names} was not seen: {_NOT_CAPTURED}")
        elif check == "forbidden_tools" and path.forbidden_tools:
            yield from _forbidden(path, turn)
        else:
            yield _outcome(check, Status.SKIP, _NOT_CAPTURED)


def _forbidden(path: ToolPath, turn: Turn) -> Iterator[Outcome]:
    for tool in path.forbidden_tools:
        if tool in (turn.tool_names or ()) or was_requested_untraced(tool, turn):
            status, reason = Status.FAIL, f"called the forbidden tool {tool}"
        elif is_visible(tool, turn):
            status, reason = Status.PASS, f"did not call {tool}"
        elif turn.tools is None:  # this check is a gate, so it is never skipped
            status, reason = Status.ERROR, f"{tool} was not checked: {_NOT_CAPTURED}"
            reason += f". {_HOW_TO_CAPTURE}"
        else:
            status = Status.WARN
            reason = (
                f"calls of {tool} could not be observed, because no captured model call was "
                f"offered it and nothing traces it. {_HOW_TO_CAPTURE}"
            )
        yield _outcome("forbidden_tools", status, reason)


def _expected(path: ToolPath, used: list[str]) -> Iterator[Outcome]:
    called = f"called {_listed(list(dict.fromkeys(used)))}"
    if path.expected_tool_sequence is not None:
        wanted = path.expected_tool_sequence
        instead = "" if used == wanted else f", not {_listed(wanted)}"
        yield _pass_or_warn(
            "expected_tool_sequence", used == wanted, f"called {_listed(used)}{instead}"
        )
    if path.expected_tools is None:
        for check in sorted({"min_tool_recall", "min_tool_precision"} & path.model_fields_set):
            yield _outcome(check, Status.SKIP, "there is no expected_tools to compare with")
        return
    expected = list(dict.fromkeys(path.expected_tools))
    missing = [tool for tool in expected if tool not in used]
    shared = len(expected) - len(missing)
    if not expected:
        yield _pass_or_warn("expected_tools", not used, f"{called}; none was expected")
    else:
        minimum = 1.0 if path.min_tool_recall is None else path.min_tool_recall
        reason = f"did not call {_listed(missing)}; {called}" if missing else called
        yield _pass_or_warn("expected_tools", shared / len(expected) >= minimum, reason)
    if path.min_tool_precision is not None and used:
        distinct = len(set(used))
        reason = f"{shared} of the {distinct} tools that it called were expected"
        yield _pass_or_warn(
            "min_tool_precision", shared / distinct >= path.min_tool_precision, reason
        )


def _call_counts(path: ToolPath, used: list[str]) -> Iterator[Outcome]:
    if (limit := path.max_tool_calls) is not None:
        reason = f"the number of tool calls is {len(used)}; the limit is {limit}"
        yield _pass_or_warn("max_tool_calls", len(used) <= limit, reason)
    loops = sum(first == second for first, second in pairwise(used))
    reason = f"the number of repeated tool calls in a row is {loops}; the limit is {path.max_loops}"
    yield _pass_or_warn("max_loops", loops <= path.max_loops, reason)


def _against_baseline(
    path: ToolPath, used: list[str], before: list[str] | None
) -> Iterator[Outcome]:
    if before is None:
        for check in sorted({"match_mode", "min_sequence_similarity"} & path.model_fields_set):
            yield _outcome(check, Status.SKIP, "there is no baseline with tool calls")
        return
    matches = {
        "strict": used == before,
        "unordered": set(used) == set(before),
        "subset": set(used) >= set(before),
        "superset": set(used) <= set(before),
    }[path.match_mode]
    reason = f"called {_listed(used)}; the baseline called {_listed(before)} ({path.match_mode})"
    yield _pass_or_warn("match_mode", matches, reason)
    if (minimum := path.min_sequence_similarity) is not None:
        similarity = sequence_similarity(used, before)
        reason = f"similarity to the baseline is {similarity:.0%}; the minimum is {minimum:.0%}"
        yield _pass_or_warn("min_sequence_similarity", similarity >= minimum, reason)


def sequence_similarity(first: Sequence[str], second: Sequence[str]) -> float:
    """Twice the longest common subsequence over the sum of both lengths; 1 if both are empty."""
    longest = [0] * (len(second) + 1)
    for item in first:
        above = longest.copy()
        for place, other in enumerate(second):
            longest[place + 1] = (
                above[place] + 1 if item == other else max(above[place + 1], longest[place])
            )
    return 2 * longest[-1] / (len(first) + len(second)) if first or second else 1.0


def _handoffs(path: ToolPath, turn: Turn, used: list[str]) -> Iterator[Outcome]:
    targets = [
        str((span.attributes or {}).get("to_agent") or span.name)
        for span in turn.spans
        if span.kind is SpanKind.HANDOFF
    ] or [tool.removeprefix(_HANDOFF_TOOL) for tool in used if tool.startswith(_HANDOFF_TOOL)]
    handed = f"handed off to {', '.join(targets) or 'no one'}"
    if wanted := path.expected_handoff:
        reached = _as_tool(wanted) in map(_as_tool, targets)
        yield _pass_or_warn(
            "expected_handoff", reached, handed if reached else f"{handed}, not {wanted}"
        )
    if (limit := path.max_handoff_count) is not None:
        yield _pass_or_warn(
            "max_handoff_count", len(targets) <= limit, f"{handed}; the limit is {limit}"
        )
    if path.expected_handoffs_available is None:
        return
    check = "expected_handoffs_available"
    offers = [decoded((span.attributes or {}).get("handoffs")) for span in turn.spans]
    if not any(isinstance(offer, list) for offer in offers):
        yield _outcome(check, Status.SKIP, "the available handoffs were not captured")
        return
    offered = {str(name) for offer in offers if isinstance(offer, list) for name in offer}
    missing = [name for name in path.expected_handoffs_available if name not in offered]
    reason = (
        f"could not hand off to {', '.join(missing)}"
        if missing
        else "all expected handoffs were available"
    )
    yield _pass_or_warn(check, not missing, reason)


def _as_tool(agent: str) -> str:
    """A handoff tool spells "Billing Agent" as billing_agent."""
    return "_".join(agent.casefold().split())
