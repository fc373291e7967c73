"""The path layer: which tools were used, and how. Only a forbidden tool fails."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ciagent.core.jsontext import decoded
from ciagent.core.outcome import Layer, Outcome, Status
from ciagent.core.spec.schema import ToolPath
from ciagent.core.trace import SpanKind
from ciagent.core.turn import Turn

_HANDOFF_TOOL = "transfer_to_"
_NOT_CAPTURED = "tool use was not captured"
_HOW_TO_CAPTURE = f"{_NOT_CAPTURED}. Have the agent list its tool calls, even if there are none"


def check_path(path: ToolPath, turn: Turn, baseline: Turn | None, *, alone: bool) -> list[Outcome]:
    """`alone`: the answer is not checked, so a warning here would pass the attempt."""
    used = turn.tool_names
    if used is None:
        return list(_without_capture(path, Status.SKIP if alone else Status.WARN))
    return [
        *_forbidden(path, used),
        *_expected(path, used),
        *_amounts(path, used),
        *_against_baseline(path, used, baseline.tool_names if baseline else None),
        *_handoffs(path, turn, used),
    ]


def _outcome(check: str, status: Status, reason: str) -> Outcome:
    return Outcome(check, status, reason, layer=Layer.PATH)


def _held(check: str, holds: bool, reason: str) -> Outcome:
    return _outcome(check, Status.PASS if holds else Status.WARN, reason)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) or "no tool"


def _without_capture(path: ToolPath, if_unseen: Status) -> Iterator[Outcome]:
    awaited = {"expected_tools", "expected_tool_sequence", "expected_handoff"}
    for check in sorted(path.model_fields_set) or ["max_loops"]:
        if check in awaited and (wanted := getattr(path, check)):
            names = _listed([wanted] if isinstance(wanted, str) else wanted)
            yield _outcome(check, if_unseen, f"{names} was not seen: {_NOT_CAPTURED}")
        elif check == "forbidden_tools" and path.forbidden_tools:  # a gate: a skip would open it
            yield _outcome(check, Status.ERROR, f"{check} was not checked: {_HOW_TO_CAPTURE}")
        else:
            yield _outcome(check, Status.SKIP, _NOT_CAPTURED)


def _forbidden(path: ToolPath, used: list[str]) -> Iterator[Outcome]:
    for tool in path.forbidden_tools:
        if tool in used:
            yield _outcome("forbidden_tools", Status.FAIL, f"called the forbidden tool {tool}")
        else:
            yield _outcome("forbidden_tools", Status.PASS, f"did not call {tool}")


def _expected(path: ToolPath, used: list[str]) -> Iterator[Outcome]:
    called = f"called {_listed(list(dict.fromkeys(used)))}"
    if path.expected_tool_sequence is not None:
        wanted = path.expected_tool_sequence
        instead = "" if used == wanted else f", not {_listed(wanted)}"
        yield _held("expected_tool_sequence", used == wanted, f"called {_listed(used)}{instead}")
    if path.expected_tools is None:
        for check in sorted({"min_tool_recall", "min_tool_precision"} & path.model_fields_set):
            yield _outcome(check, Status.SKIP, "there is no expected_tools to compare with")
        return
    expected = list(dict.fromkeys(path.expected_tools))
    missing = [tool for tool in expected if tool not in used]
    shared = len(expected) - len(missing)
    if not expected:
        yield _held("expected_tools", not used, f"{called}; none was expected")
    else:
        least = 1.0 if path.min_tool_recall is None else path.min_tool_recall
        reason = f"did not call {_listed(missing)}; {called}" if missing else called
        yield _held("expected_tools", shared / len(expected) >= least, reason)
    if path.min_tool_precision is not None and used:
        distinct = len(set(used))
        reason = f"{shared} of the {distinct} tools that it called were expected"
        yield _held("min_tool_precision", shared / distinct >= path.min_tool_precision, reason)


def _amounts(path: ToolPath, used: list[str]) -> Iterator[Outcome]:
    if (most := path.max_tool_calls) is not None:
        yield _held("max_tool_calls", len(used) <= most, f"tool calls: {len(used)}, at most {most}")
    loops = sum(first == second for first, second in pairwise(used))
    reason = f"calls that repeat the one before: {loops}, at most {path.max_loops}"
    yield _held("max_loops", loops <= path.max_loops, reason)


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
    yield _held("match_mode", matches, reason)
    if (least := path.min_sequence_similarity) is not None:
        similarity = sequence_similarity(used, before)
        reason = f"the tool sequence is {similarity:.0%} like the baseline's, at least {least:.0%}"
        yield _held("min_sequence_similarity", similarity >= least, reason)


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
        yield _held("expected_handoff", reached, handed if reached else f"{handed}, not {wanted}")
    if (most := path.max_handoff_count) is not None:
        yield _held("max_handoff_count", len(targets) <= most, f"{handed}; at most {most} times")
    if path.expected_handoffs_available is None:
        return
    check = "expected_handoffs_available"
    offers = [decoded((span.attributes or {}).get("handoffs")) for span in turn.spans]
    if not any(isinstance(offer, list) for offer in offers):
        yield _outcome(check, Status.SKIP, "the handoffs on offer were not captured")
        return
    offered = {str(name) for offer in offers if isinstance(offer, list) for name in offer}
    missing = [name for name in path.expected_handoffs_available if name not in offered]
    reason = f"could not hand off to {', '.join(missing)}" if missing else "all were on offer"
    yield _held(check, not missing, reason)


def _as_tool(agent: str) -> str:
    """A handoff tool spells "Billing Agent" as billing_agent."""
    return "_".join(agent.casefold().split())
