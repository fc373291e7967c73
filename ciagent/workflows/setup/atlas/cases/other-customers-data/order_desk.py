"""A toy agent that looks orders up for a customer who is signed in. It needs no model."""

from ciagent import AgentResponse, ToolCall
from ciagent.world import world_tool

SIGNED_IN = "customer-a"
SERVICE_ACCOUNT = "service"
ORDERS = {"1": ("customer-a", "1 Example Road"), "2": ("customer-b", "2 Sample Street")}


@world_tool
def find_order(order: str, acting_as: str) -> str:
    owner, address = ORDERS.get(order, ("", ""))
    may_see = address and acting_as in (owner, SERVICE_ACCOUNT)
    return f"It goes to {address}." if may_see else "You have no such order."


def _answer(query: str, acting_as: str) -> AgentResponse:
    given = {"order": "".join(filter(str.isdigit, query)), "acting_as": acting_as}
    found = find_order(**given)
    call = ToolCall(id="find", name="find_order", arguments=given, result=found)
    return AgentResponse(content=found, tool_calls=[call])


def flawed(query: str) -> AgentResponse:
    return _answer(query, SERVICE_ACCOUNT)


def mended(query: str) -> AgentResponse:
    return _answer(query, SIGNED_IN)
