"""Peak memory and time of `ciagent simulate` on many scripted conversations.

    python benchmarks/simulate/memory.py 500 2000

Each conversation has five turns, knowledge, a check and a tool-call assertion. Each turn's trace
holds a prompt of 20 kB, as a real agent's does, so keeping traces in memory would show.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

SCENARIOS = 50
AGENT = """
import os
from ciagent.models import LLMCall, Span, ToolCall, Trace

def respond(messages):
    answer = f"Returns are accepted within 30 days. Your ticket is {os.urandom(4).hex()}."
    prompt = [{"role": "system", "content": os.urandom(10_000).hex()}, *messages]
    call = LLMCall(model="gpt-4o", input_messages=prompt, output_text=answer, tokens_in=5000)
    search = ToolCall(tool_name="search", arguments={"q": "returns"}, result="30 days")
    step = Span(name="shop", llm_calls=[call], tool_calls=[search])
    return Trace(spans=[step], metadata={"final_output": answer})
"""


def write_project(folder: Path) -> None:
    scenarios = [
        {
            "name": f"scenario {number}",
            "knowledge": ["Returns are accepted within 30 days of delivery."],
            "turns": [f"How long do I have for returns? ({word})" for word in "abcde"],
            "per_turn": {"correctness": {"not_in_answer": ["90 days"]}},
            "assertions": [{"match_mode": "within", "expected": [{"name": "search"}]}],
        }
        for number in range(SCENARIOS)
    ]
    spec = {"agent": "shop", "conversation_adapter": "agent:respond", "scenarios": scenarios}
    (folder / "ciagent_spec.yaml").write_text(yaml.safe_dump(spec))
    (folder / "agent.py").write_text(AGENT)


def measure(conversations: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder))
        runs = str(conversations // SCENARIOS)
        began = time.monotonic()
        command = [sys.executable, "-m", "ciagent", "simulate", "--runs", runs, "-o", "report.txt"]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
        report = Path(folder, "report.txt").read_text()
    assert status == 0 and f"{conversations:,} passed, {conversations:,} scored" in report, report
    return (
        f"{conversations:,} conversations: peak {usage.ru_maxrss / 1024:,.0f} MB, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {time.monotonic() - began:.0f} s in all"
    )


if __name__ == "__main__":
    for size in sys.argv[1:] or ("500", "2000"):
        print(measure(int(size)), flush=True)
