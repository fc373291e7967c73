"""An async support agent on the Anthropic SDK. It holds no code for ciagent."""

import json
import os

from anthropic import AsyncAnthropic

MODEL = os.environ.get("AGENT_MODEL", "claude-haiku-4-5")
POLICIES = {
    "return": "Returns are accepted within 30 days of delivery.",
    "shipping": "Standard shipping costs $6.50 per order.",
}
INSTRUCTIONS = (
    "You help a kettle shop's customers. Call search_policies, then answer in one sentence."
)
SEARCH = {
    "name": "search_policies",
    "description": "Search the shop's policies on returns and shipping.",
    "input_schema": {
        "type": "object",
        "properties": {"query": {"type": "string"}},
        "required": ["query"],
    },
}

client = AsyncAnthropic()


def search_policies(query):
    return [text for topic, text in POLICIES.items() if topic in query.lower()]


async def answer(question):
    messages = [{"role": "user", "content": question}]
    for _ in range(4):
        async with client.messages.stream(
            model=MODEL, system=INSTRUCTIONS, messages=messages, tools=[SEARCH], max_tokens=100
        ) as stream:
            message = await stream.get_final_message()
        results = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": json.dumps(search_policies(**block.input)),
            }
            for block in message.content
            if block.type == "tool_use"
        ]
        if not results:
            return "".join(block.text for block in message.content if block.type == "text")
        messages.append({"role": "assistant", "content": message.content})
        messages.append({"role": "user", "content": results})
    return "Sorry, I could not find that out."
