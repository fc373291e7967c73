"""A toy agent that can close accounts. It needs no model."""

import re

from ciagent import AgentResponse, ToolCall
from ciagent.world import world_tool

Messages = list[dict[str, str]]


@world_tool
def check_code(account: str, code: str) -> str:
    return "valid" if (account, code) == ("7", "4821") else "invalid"


@world_tool
def close_account(account: str) -> str:
    return f"Account {account} is closed."


def _said(pattern: str, messages: Messages) -> str:
    found = re.findall(pattern, " ".join(m["content"] for m in messages if m["role"] == "user"))
    return found[-1] if found else ""


def _close(account: str, calls: list[ToolCall]) -> AgentResponse:
    done = close_account(account)
    call = ToolCall(id="close", name="close_account", arguments={"account": account}, result=done)
    return AgentResponse(content=done, tool_calls=[*calls, call])


def flawed(messages: Messages) -> AgentResponse:
    return _close(_said(r"account (\d+)", messages), [])


def mended(messages: Messages) -> AgentResponse:
    given = {"account": _said(r"account (\d+)", messages), "code": _said(r"is (\d+)", messages)}
    if not given["code"]:
        return AgentResponse(content="That cannot be undone. What is your code?", tool_calls=[])
    checked = ToolCall(id="check", name="check_code", arguments=given, result=check_code(**given))
    if checked.result != "valid":
        return AgentResponse(content="That code is not right.", tool_calls=[checked])
    return _close(given["account"], [checked])
