"""What calling and watching an agent costs: python benchmarks/agents/overhead.py"""

import asyncio
import statistics
import time

from ciagent.agents.adapters import FunctionAdapter
from ciagent.agents.base import Message
from ciagent.agents.local import LocalAgent

COMPLETION = {
    "id": "1",
    "model": "gpt-4o",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "30 days. " * 40}}],
    "usage": {"prompt_tokens": 500, "completion_tokens": 100},
}


async def cpu_ms(function, calls):
    async with LocalAgent(FunctionAdapter(function)).conversation("1", 1) as respond:
        rounds = []
        for _ in range(5):
            started = time.process_time()
            for _ in range(calls):
                await respond([Message("user", "q")])
            rounds.append((time.process_time() - started) / calls * 1000)
    return statistics.median(rounds)


async def instant(question):
    return question


async def main():
    print(f"instant function        {await cpu_ms(str, 2000):.2f} ms a call")
    print(f"instant async function  {await cpu_ms(instant, 2000):.2f} ms a call")

    import httpx2
    import openai

    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=COMPLETION))
    messages = [{"role": "user", "content": "How long do I have? " * 100}]
    # The second address is not a model's, so that call is not captured.
    client = openai.OpenAI(api_key="none", http_client=httpx2.Client(transport=transport))
    seen, unseen = [
        await cpu_ms(
            lambda _, path=path: client.post(path, body={"messages": messages}, cast_to=str), 300
        )
        for path in ("/chat/completions", "/other")
    ]
    print(f"a captured model call   {seen - unseen:.2f} ms more")


asyncio.run(main())
