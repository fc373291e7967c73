"""An agent under the spec's `python`, in an environment with no packages at all.

Set AGENT_TEST_PYTHON to a Python 3.10 to run these on the oldest supported version.
"""

import ast
import asyncio
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from ciagent import CiagentError
from ciagent.agents.child import ChildAgent
from ciagent.agents.child_guard import Guarded
from ciagent.agents.child_host import LoadRequest
from ciagent.agents.lookup import open_agent
from ciagent.core.context import HistoryMessage
from ciagent.core.spec.load import load_spec_file
from ciagent.core.turn import ToolUse
from ciagent.core.usercode import process
from ciagent.core.usercode.hosted import HostedFunction
from ciagent.core.usercode.interpreter import MIN_VERSION
from ciagent.judge.base import Criterion, JudgeCall, JudgeInput, JudgeSettings
from ciagent.judge.lookup import open_judge
from ciagent.judge.service import JudgeService
from ciagent.store import Store
from tests.agents.conftest import ask, ask_at_once, converse

TOOLS = """
import dataclasses, pathlib

@dataclasses.dataclass
class Hit:
    text: str

def search(query: str, limit: int = 3) -> list[Hit]:
    pathlib.Path("real_search").touch()
    return [Hit("Returns take 30 days.")]

def refund(order):
    return "refunded"

DISPATCH = {"search": search, "refund": refund}
"""
AGENT = """
import asyncio, ctypes, gzip, json, os, sys, threading, time, urllib.request
from concurrent.futures import ThreadPoolExecutor
from tools import DISPATCH

together = threading.Barrier(2)

def call_model(question):
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": question}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    return urllib.request.urlopen(url, json.dumps(body).encode()).read().decode()

def answer(question):
    print("thinking")
    if question == "model":
        return call_model(question)
    if question == "trace":
        import ciagent
        with ciagent.TraceContext("shop") as context:
            call_model("30 days")
            DISPATCH["search"]("returns")
        assert context.trace.total_tokens == 120 and context.trace.called("search")
        return context.trace
    if question == "together":
        together.wait(20)
        return str(os.getpid())
    if question == "modules":
        return json.dumps([m.__file__ for n, m in sys.modules.items() if n.startswith("ciagent")])
    action = {
        "hang": lambda: time.sleep(600),
        "hold the GIL": lambda: ctypes.PyDLL(None).sleep(600),
        "exit": lambda: os._exit(0),
        "raise": lambda: 1 / 0,
        "leak": lambda: os.environ["OPENAI_API_KEY"],
        "refund": lambda: DISPATCH["refund"](7),
        "hello": lambda: "Hello.",
    }.get(question)
    if action:
        return action()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(DISPATCH["search"], question).result()[0].text

async def respond(messages):
    return await asyncio.create_task(asyncio.to_thread(answer, messages[-1]["content"]))
"""
CLASS = """
import atexit, pathlib
from ciagent import AgentResponse, BaseAgent, ToolCall

atexit.register(pathlib.Path("exited").touch)

class Shop(BaseAgent):
    turns = 0

    async def execute(self, user_query, **kwargs):
        self.turns += 1
        calls = [ToolCall(id="1", name="kb", result=["a"])] if self.turns == 1 else []
        answer = f"{self.agent_config.agent_name} {self.turns}"
        return AgentResponse(content=answer, tool_calls=calls)

    def close(self):
        pathlib.Path("closed").touch()
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent") / "env"
    base = os.environ.get("AGENT_TEST_PYTHON", sys.executable)
    subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
    return folder / "bin/python"


@pytest.fixture
def project(python):
    def write(**keys):
        for name, source in (("tools", TOOLS), ("agent", AGENT), ("shop", CLASS)):
            Path(f"{name}.py").write_text(source)
        spec = {
            "agent": "kettle",
            "python": str(python),
            "adapter": "agent:answer",
            "tools": ["tools:search", "tools:refund"],
            "queries": [{"query": "q"}],
        }
        Path("ciagent_spec.yaml").write_text(json.dumps(spec | keys))
        return load_spec_file(Path("ciagent_spec.yaml"))

    return write


def test_calls_are_captured_and_run_concurrently(project, provider, stored):
    provider.compresses = False
    agent = open_agent(project())
    replies = {
        question: ask(agent, question) for question in ("model", "trace", "returns", "hello")
    }
    turns = stored(**replies)
    assert {name: (turn.tool_names, turn.total_tokens) for name, turn in turns.items()} == {
        "model": ([], 120),
        "trace": (["search"], 120),
        "returns": (["search"], None),
        "hello": ([], None),
    }
    [use] = turns["returns"].tools
    assert (use.arguments, use.result) == (
        {"query": "returns"},
        [{"text": "Returns take 30 days."}],
    )
    assert turns["trace"].answer == "30 days"
    assert ask(agent, "leak").answer.startswith("[hidden $")
    assert "ZeroDivisionError: division by zero (agent.py:" in ask(agent, "raise").fault.message
    [pid] = {reply.answer for reply in ask_at_once(agent, ["together"] * 2)}
    assert int(pid) != os.getpid()

    for file in json.loads(ask(agent, "modules").answer):
        ast.parse(Path(file).read_text(), feature_version=MIN_VERSION)


def test_a_hang_or_a_death_costs_only_its_own_attempt(project, monkeypatch):
    agent = open_agent(project())
    with pytest.raises(TimeoutError):
        ask(agent, "hang", deadline_s=0.2)
    assert ask(agent, "hello").answer == "Hello."
    fault = ask(agent, "exit").fault
    assert (fault.kind, "exit code 0" in fault.message) == ("crash", True)
    assert ask(agent, "hello").answer == "Hello."
    monkeypatch.setattr(process, "_CANCEL_TIMEOUT_S", 0.2)
    with pytest.raises(TimeoutError):
        ask(agent, "hold the GIL", deadline_s=1)
    assert ask(agent, "hello").answer == "Hello."


def test_a_class_imports_its_types_from_ciagent(project, stored):
    agent = open_agent(project(adapter="shop:Shop"), conversations=True)
    first, second = asyncio.run(converse(agent, "a", "b"))
    assert (first.answer, second.answer, Path("closed").exists()) == ("kettle 1", "kettle 2", True)
    turns = stored(first=first, second=second)
    assert (turns["first"].tools[0].result, turns["second"].tools) == (["a"], ())
    del agent
    assert Path("exited").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"python": ".venv/bin/python"}, "ciagent_spec.yaml:1: there is no Python at"),
        ({"python": "./agent.py"}, "cannot be run"),
        ({"adapter": "needs:answer"}, "needs.py:1: importing it raised ModuleNotFoundError"),
        ({"tools": ["tools:serch"]}, "Did you mean 'search'"),
        ({"tools": ["tools:Hit"]}, "is not a Python function"),
    ],
)
def test_what_cannot_run_is_refused_before_any_call(project, keys, message):
    Path("needs.py").write_text("import msgspec")
    with pytest.raises(CiagentError) as refusal:
        open_agent(project(**keys))
    assert message in str(refusal.value)


@pytest.mark.slow
def test_listed_tools_are_checked_and_frozen(project, ciagent):
    path = {"forbidden_tools": ["refund"]}
    scenario = {"name": "returns", "turns": ["returns"], "outcome": {"path": path}}
    keys = {
        "queries": [{"query": question, "path": path} for question in ("hello", "refund")],
        "scenarios": [scenario | {"outcome": {"correctness": {"facts": ["30 days"]}}}],
        "conversation_adapter": "agent:respond",
    }
    project(**keys)
    run = ciagent("test", "--yes", "--format", "json")
    assert (run.code, [each["status"] for each in run.json["results"]]) == (1, ["pass", "fail"])

    assert ciagent("simulate", "--yes", "--record").code == 0
    [golden] = Path("golden").rglob("*.json")
    assert ciagent("world", "freeze", golden, "-o", "w.world.json").code == 0
    Path("real_search").unlink()
    replay = ("simulate", "--yes", "--replay", golden, "--world", "w.world.json")
    assert ciagent(*replay).code == 0
    world = Path("w.world.json")
    world.write_text(world.read_text().replace('"query": "returns"', '"query": "other"'))
    missed = ciagent(*replay)
    assert (missed.code, 'search(query="returns") has no fixture' in missed.text) == (1, True)
    project(**keys, tools=[])
    refused = ciagent(*replay)
    assert (refused.code, "tools.py: search is in the world" in refused.text) == (2, True)
    assert not Path("real_search").exists()


@dataclass
class Graded:
    answer: str

    @property
    def rubric(self):
        return "Be brief."


def test_a_function_of_the_users_runs_there(python):
    Path("judge.py").write_text(
        "import sys\ndef grade(case): return [sys.executable, case.rubric, 1 / len(case.answer)]"
    )
    hosted = HostedFunction(python, "judge:grade", [Path()], "module:function")
    assert hosted.file == Path("judge.py").resolve()
    grade = hosted.load()
    assert asyncio.run(grade(Graded("ab"))) == [str(python), "Be brief.", 0.5]
    with pytest.raises(Exception, match="division by zero") as raised:
        asyncio.run(grade(Graded("")))
    assert raised.typename == "ZeroDivisionError"


def test_a_function_under_another_python_gets_the_history_and_the_steps(python):
    Path("hosted_judge.py").write_text(
        "import os\n"
        "def judge(case):\n"
        f"    elsewhere = os.getpid() != {os.getpid()}\n"
        "    [step], [earlier] = case.steps, case.history\n"
        "    return elsewhere and step.arguments == {'order': 12} and earlier.content == 'Hi'\n"
    )
    judge = open_judge("python:hosted_judge:judge", JudgeSettings(python=str(python)))
    history, steps = (HistoryMessage("user", "Hi"),), (ToolUse("cancel", {"order": 12}),)
    case = JudgeInput("Q", "A", Criterion("r"), history=history, steps=steps)
    [judgment] = JudgeService().ask(Store(), [JudgeCall("t", judge, case, 1)])
    assert (judgment.verdict, judgment.reason) == ("pass", None)


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(self, name, path=None, target=None):
        if name == "desk":
            return importlib.util.spec_from_file_location(name, {init!r})
sys.meta_path.append(Finder())
"""


@pytest.mark.parametrize("install", ["path", "finder"])
def test_a_rehearsal_imports_the_copy_of_an_editable_install(python, tmp_path, install):
    live, copy, site = (tmp_path.resolve() / name for name in ("live", "copy", "site"))
    for folder, days in ((live, 30), (copy, 14)):
        (folder / "src/desk").mkdir(parents=True)
        (folder / "src/desk/__init__.py").touch()
        (folder / "src/desk/agent.py").write_text(f"def answer(q): return '{days} days'")
    subprocess.run([python, "-m", "compileall", "-q", live], check=True)
    site.mkdir()
    (site / "sitecustomize.py").write_text(
        f"import sys; sys.path.append({str(live / 'src')!r})"
        if install == "path"
        else FINDER.format(init=str(live / "src/desk/__init__.py"))
    )

    async def rehearse(copies):
        async with ChildAgent(copy, {"PYTHONPATH": str(site)}, python) as child:
            guarded = Guarded([str(live)])
            request = LoadRequest("a", "desk.agent:answer", [str(copy), str(live)], guarded, copies)
            assert await child.load(request) is None
            [reply] = await converse(child, "q")
        return reply.answer, str(live / "src/desk/agent.py") in child.live_file_use.read

    assert asyncio.run(rehearse({str(live): str(copy)})) == ("14 days", False)
    # If the live code runs after all, its cached bytecode does not hide that.
    assert asyncio.run(rehearse({})) == ("30 days", True)
