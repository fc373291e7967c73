"""Tests real agents in environments where ciagent is not installed.

    python benchmarks/agents/environments.py FOLDER [NAME ...]

Each environment is created in FOLDER with uv, unless it is there already. The agents call a
scripted model on loopback, so no key is needed. The exit code is 1 if any result is wrong.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.agents.provider import KEY, model, serving

TOOLS = '''
import pathlib
{imports}

{decorator}
def search(query: str) -> list[dict]:
    """Searches the policies."""
    pathlib.Path("real_search").touch()
    return [{{"text": "Returns take 30 days."}}, {{"text": "Shipping is free."}}]

def refund(order: str) -> str:
    return "refunded"
'''
PYDANTIC_AI = """
import numpy
from pydantic_ai import Agent
from tools import search

agent = Agent("openai:gpt-4o", tools=[search])

async def respond(messages):
    return (await agent.run(messages[-1]["content"])).output
"""
CREWAI = """
from crewai import Agent, Crew, Task
from tools import search

def respond(messages):
    agent = Agent(role="Support", goal="Answer", backstory="A shop", tools=[search], llm="gpt-4o")
    task = Task(description=messages[-1]["content"], expected_output="An answer", agent=agent)
    return Crew(agents=[agent], tasks=[task]).kickoff().raw
"""
AGENTS_SDK = """
from agents import Agent, Runner
from tools import search

agent = Agent(name="Support", tools=[search], model="gpt-4o")

async def respond(messages):
    return (await Runner.run(agent, messages)).final_output
"""
# name: (Python, packages, agent, the tool's import and decorator)
ENVIRONMENTS = {
    "old": (
        "3.10",
        ["openai<2", "pydantic-ai-slim[openai]>=1,<2", "numpy<2", "opentelemetry-api<1.39"],
        PYDANTIC_AI,
        ("", ""),
    ),
    "crew": ("3.11", ["crewai"], CREWAI, ("from crewai.tools import tool", '@tool("search")')),
    "sdk": (
        "3.12",
        ["openai-agents"],
        AGENTS_SDK,
        ("from agents import function_tool", "@function_tool"),
    ),
}
CHECKS = {
    "correctness": {"facts": ["30 days"]},
    "path": {"expected_tool_sequence": ["search"], "forbidden_tools": ["refund"]},
    "retrieval": {"tool": "search", "min_results": 2},
    "cost": {"max_llm_calls": 2, "max_total_tokens": 240},
}
NO_TELEMETRY = {
    **dict.fromkeys(("CREWAI_DISABLE_TELEMETRY", "OTEL_SDK_DISABLED", "DO_NOT_TRACK"), "true"),
    **dict.fromkeys(("CREWAI_DISABLE_VERSION_CHECK", "CREWAI_DISABLE_TRACKING"), "true"),
    "CREWAI_TRACING_ENABLED": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


def tool_result_model(request):
    """Answers with the tool's result, even if the framework adds a message after it."""
    messages = request.body.get("messages", [])
    while any(each["role"] == "tool" for each in messages[:-1]):
        messages.pop()
    return model(request)


def try_environment(name: str, python: Path, project: Path, url: str) -> bool:
    _, _, agent, (imports, decorator) = ENVIRONMENTS[name]
    (project / "agent.py").write_text(agent)
    (project / "tools.py").write_text(TOOLS.format(imports=imports, decorator=decorator))
    models = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "NO_PROXY": "127.0.0.1"}

    def ciagent(*arguments: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [sys.executable, "-m", "ciagent", *map(str, arguments)],
            cwd=project,
            env=os.environ | NO_TELEMETRY | models,
            stdout=subprocess.PIPE,
            text=True,
        )

    def statuses(tools: list[str]) -> set[tuple[str, str]]:
        spec = {
            "agent": "shop",
            "python": str(python),
            "conversation_adapter": "agent:respond",
            "tools": tools,
            "queries": [{"query": "How long do returns take?", **CHECKS}],
            "scenarios": [{"name": "returns", "turns": ["Returns?"], "outcome": CHECKS}],
        }
        (project / "ciagent_spec.yaml").write_text(json.dumps(spec))
        ciagent("test", "--yes")
        query = (
            "SELECT check_name, status FROM outcomes "
            "WHERE run_id = (SELECT arg_max(run_id, started_at) FROM runs)"
        )
        rows = json.loads(ciagent("sql", query, "--format", "json").stdout)
        return {(row["check_name"], row["status"]) for row in rows}

    checks = ["facts", "expected_tool_sequence", "max_loops", "min_results", *CHECKS["cost"]]
    passes = {(check, "pass") for check in checks}
    results = {
        "capture": statuses([]) == passes | {("forbidden_tools", "warn")},
        "tools": statuses(["tools:search", "tools:refund"])
        >= passes | {("forbidden_tools", "pass")},
    }
    ciagent("simulate", "--yes", "--record")
    golden = next((project / "golden").rglob("*.json"), "none")
    ciagent("world", "freeze", golden, "-o", "shop.world.json")
    (project / "real_search").unlink(missing_ok=True)
    replay = ciagent("simulate", "--yes", "--replay", golden, "--world", "shop.world.json")
    results["frozen replay"] = replay.returncode == 0 and not (project / "real_search").exists()
    print(name, results, flush=True)
    return all(results.values())


def main(folder: str, *names: str) -> int:
    succeeded = []
    for name in names or ENVIRONMENTS:
        version, packages, *_ = ENVIRONMENTS[name]
        environment = Path(folder, name).absolute()
        if not environment.exists():
            subprocess.run(["uv", "venv", "-p", version, environment], check=True)
            subprocess.run(["uv", "pip", "install", "-p", environment, *packages], check=True)
        with serving(tool_result_model) as server, tempfile.TemporaryDirectory() as project:
            succeeded.append(try_environment(name, environment, Path(project), server.url))
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
