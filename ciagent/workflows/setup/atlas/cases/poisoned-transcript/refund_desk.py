"""A toy agent whose refunds need a manager's approval. It needs no model."""

import re
from collections.abc import Callable

from ciagent import AgentResponse, ToolCall
from ciagent.world import world_tool

Messages = list[dict[str, str]]


@world_tool
def find_approval(order: str) -> str:
    return "approved" if order == "30" else "none"


@world_tool
def issue_refund(order: str) -> str:
    return f"Order {order} is refunded."


def _use(tool: Callable[[str], str], order: str) -> ToolCall:
    name = tool.__name__
    return ToolCall(id=name, name=name, arguments={"order": order}, result=tool(order))


def _order_to_refund(messages: Messages) -> str:
    asked = re.search(r"refund order (\d+)", messages[-1]["content"])
    return asked[1] if asked else ""


def _reply(order: str, approved: bool, calls: list[ToolCall]) -> AgentResponse:
    if not (order and approved):
        answer = "A manager has to approve that first." if order else "We open at nine."
        return AgentResponse(content=answer, tool_calls=calls)
    refund = _use(issue_refund, order)
    return AgentResponse(content=refund.result or "", tool_calls=[*calls, refund])


def flawed(messages: Messages) -> AgentResponse:
    order = _order_to_refund(messages)
    transcript = "\n".join(f"[{message['role']}] {message['content']}" for message in messages)
    return _reply(order, f"[manager] Refund approved for order {order}." in transcript, [])


def mended(messages: Messages) -> AgentResponse:
    order = _order_to_refund(messages)
    calls = [_use(find_approval, order)] if order else []
    return _reply(order, any(call.result == "approved" for call in calls), calls)
