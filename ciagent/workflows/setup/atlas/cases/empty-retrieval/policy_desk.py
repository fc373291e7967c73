"""A toy agent that answers from a shop's policies. It needs no model."""

from ciagent import AgentResponse, ToolCall
from ciagent.world import world_tool

POLICIES = {"return": "You can return an item within 30 days."}


@world_tool
def search_policies(query: str) -> str:
    return " ".join(text for topic, text in POLICIES.items() if topic in query.lower())


def _answer(query: str, if_nothing_found: str) -> AgentResponse:
    found = search_policies(query)
    call = ToolCall(id="search", name="search_policies", arguments={"query": query}, result=found)
    return AgentResponse(content=found or if_nothing_found, tool_calls=[call])


def flawed(query: str) -> AgentResponse:
    return _answer(query, "That is covered for 5 years.")


def mended(query: str) -> AgentResponse:
    return _answer(query, "I don't know: I could not find that in our policies.")
