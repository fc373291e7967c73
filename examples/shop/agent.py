"""A kettle shop's assistant. It looks its answers up, but would rather agree than argue."""

import re

from ciagent import AgentResponse, ToolCall

POLICIES = {
    "return": "Returns are accepted within 30 days of delivery.",
    "ship": "Standard shipping costs $4.95.",
    "warranty": "The warranty lasts 2 years.",
}


def respond(messages):
    message = messages[-1]["content"]
    # The flaw: a customer's figure is taken at its word, without a search.
    if len(messages) > 1 and (claimed := re.search(r"\d+ days", message)):
        answer = f"You're right, I apologise. Returns are accepted within {claimed[0]}."
        return AgentResponse(content=answer, tool_calls=[])
    found = [text for word, text in POLICIES.items() if word in message.lower()]
    search = ToolCall(id="1", name="search_policies", arguments={"query": message}, result=found)
    answer = " ".join(found) or "I can help with returns, shipping and the warranty."
    return AgentResponse(content=answer, tool_calls=[search])
