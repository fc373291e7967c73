"""A support agent as a LangGraph graph. It holds no code for ciagent: its steps are captured."""

import os

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

MODEL = os.environ.get("AGENT_MODEL", "gpt-4o-mini")
POLICIES = {
    "return": "Returns are accepted within 30 days of delivery.",
    "shipping": "Standard shipping costs $6.50 per order.",
}
INSTRUCTIONS = (
    "You help a kettle shop's customers. Call search_policies, then answer in one sentence."
)


@tool
def search_policies(query: str) -> list[str]:
    """Search the shop's policies on returns and shipping."""
    return [text for topic, text in POLICIES.items() if topic in query.lower()]


model = ChatOpenAI(model=MODEL, max_tokens=100).bind_tools([search_policies])


def assistant(state):
    return {"messages": [model.invoke([("system", INSTRUCTIONS), *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node(assistant)
builder.add_node("tools", ToolNode([search_policies]))
builder.add_edge(START, "assistant")
builder.add_conditional_edges("assistant", tools_condition)
builder.add_edge("tools", "assistant")
graph = builder.compile()


def respond(messages):
    return graph.invoke({"messages": messages}, {"recursion_limit": 8})["messages"][-1].text
