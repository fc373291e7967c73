"""A toy agent whose tracking service is sometimes busy. It needs no model."""

from ciagent import AgentResponse, ToolCall
from ciagent.world import world_tool

FRAMEWORK_STEP_LIMIT = 25
RETRY_BUDGET = 3


@world_tool
def track_parcel(parcel: str, attempt: int) -> str:
    return "It is at the depot." if parcel == "200" and attempt > 1 else "busy"


def _track(query: str, most_attempts: int, if_spent: str) -> AgentResponse:
    parcel = "".join(filter(str.isdigit, query))
    calls = []
    for attempt in range(1, most_attempts + 1):
        result, given = track_parcel(parcel, attempt), {"parcel": parcel, "attempt": attempt}
        calls.append(ToolCall(id=str(attempt), name="track_parcel", arguments=given, result=result))
        if result != "busy":
            return AgentResponse(content=result, tool_calls=calls)
    return AgentResponse(content=if_spent, tool_calls=calls)


def flawed(query: str) -> AgentResponse:
    return _track(query, FRAMEWORK_STEP_LIMIT, "Stopped: too many steps.")


def mended(query: str) -> AgentResponse:
    return _track(query, RETRY_BUDGET, "Tracking is busy. Please try again later.")
