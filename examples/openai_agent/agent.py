"""A support agent on the OpenAI SDK. It holds no code for ciagent: its calls are captured."""

import json
import os

from openai import OpenAI

MODEL = os.environ.get("AGENT_MODEL", "gpt-4o-mini")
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
    "parameters": {
        "type": "object",
        "properties": {"query": {"type": "string"}},
        "required": ["query"],
    },
}

client = OpenAI()


def search_policies(query):
    return [text for topic, text in POLICIES.items() if topic in query.lower()]


def answer(question):
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}]
    for _ in range(4):
        completion = client.chat.completions.create(
            model=MODEL,
            messages=messages,
            tools=[{"type": "function", "function": SEARCH}],
            max_completion_tokens=100,
        )
        message = completion.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            found = search_policies(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(found)})
    return "Sorry, I could not find that out."
