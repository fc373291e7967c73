import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from tests.judge.llm.server import serving

ROOT = Path(__file__).parents[3]
JUDGE = "openai:gpt-4o"
ACTOR = "openai:gpt-4o-mini"
RETURNS = "Returns are accepted within 30 days of delivery."


@pytest.fixture(autouse=True)
def _fresh_modules(monkeypatch, tmp_path):
    """Each test has its own `agent.py`."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("LLM_PROVIDER", raising=False)
    yield
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if hasattr(module, "__dict__") else None
        if isinstance(file, str) and file.startswith((str(tmp_path), str(ROOT / "examples"))):
            del sys.modules[name]


class Models:
    """A judge and a simulated user behind one server. Set `judge` and `user`."""

    def __init__(self, server):
        self.server = server
        self.judge = lambda reply, prompt: {}
        self.user = lambda turns, brief: "###STOP###" if turns else "Hello, is anyone there?"
        server.respond = self._respond

    def _respond(self, call):
        if "response_format" not in call.body:
            return self.user(
                call.prompt.count("\nAssistant: "), call.body["messages"][0]["content"]
            )
        reply = re.search(r"<reply>\n(.*)\n</reply>", call.prompt, re.DOTALL)
        said = self.judge(reply and reply[1], call.prompt)
        if not isinstance(said, dict):
            return said
        content = {"reason": "Fine.", "failure": "no failure", "goal_completed": True} | said
        asked = call.body["response_format"]["json_schema"]["schema"]["properties"]
        return json.dumps({key: content.get(key, 5) for key in asked})

    @property
    def judged(self):
        return [call for call in self.server.calls if "response_format" in call.body]


@pytest.fixture
def models(monkeypatch):
    with serving(monkeypatch) as server:
        yield Models(server)


def write_project(agent, scenarios, **more):
    """`agent` is the body of a function of `messages`; `said` is the last, in turn `turn`."""
    Path("agent.py").write_text(
        "from ciagent import AgentResponse, ToolCall\n"
        "calls = []\n"
        "def respond(messages):\n"
        "    calls.append(messages)\n"
        "    said, turn = messages[-1]['content'], sum(m['role'] == 'user' for m in messages)\n"
        + "".join(f"    {line}\n" for line in agent.splitlines())
    )
    spec = {"agent": "shop", "conversation_adapter": "agent:respond", "staging": False}
    spec |= {"scenarios": scenarios, **more}
    Path("ciagent_spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))


def by_name(run):
    return {scenario["name"]: scenario for scenario in run.json["scenarios"]}


def values(scores):
    return {metric: score["value"] for metric, score in scores.items()}
