import asyncio
import inspect
import json
import multiprocessing
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from ciagent.agents.world.file import World
from ciagent.agents.world.playback import Playback, guarded
from ciagent.agents.world.tool import RecordedToolError
from ciagent.core.redact import Redactor
from ciagent.world import WorldMiss, world_tool

REAL = "the real tool"


@world_tool
def lookup(key, limit=10, **more):
    """Looks up."""
    return REAL


@world_tool(name="lookup")
async def lookup_async(key):
    return REAL


def world(*fixtures, tool="lookup", **settings):
    return World(world_schema=1, tools={tool: {"fixtures": list(fixtures), **settings}})


def answering(key, response, **more):
    return {"match": {"key": key}, "response": response, **more}


@contextmanager
def frozen(*args, **kwargs):
    playback = Playback(*args, **kwargs)
    with guarded(), playback.open(), playback.active():
        yield playback


def test_without_a_world_the_tool_is_itself_and_the_import_is_light():
    assert (lookup("a"), asyncio.run(lookup_async("a"))) == (REAL, REAL)
    assert (lookup.__name__, lookup.__doc__) == ("lookup", "Looks up.")
    assert list(inspect.signature(lookup).parameters) == ["key", "limit", "more"]
    assert inspect.iscoroutinefunction(lookup_async)
    heavy = "{'pydantic', 'duckdb', 'click', 'wrapt', 'msgspec'} & set(sys.modules)"
    code = f"import sys; from ciagent.world import world_tool; print(len({heavy}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"
    with pytest.raises(TypeError, match="directly above"):
        world_tool("lookup")


@pytest.mark.parametrize(
    ("fixture", "args", "kwargs", "served"),
    [
        ({"match": {"key": "a"}}, ["a"], {}, True),
        ({"match": {"key": "a"}}, [], {"key": "a", "limit": 10}, True),
        ({"match": {"key": "a", "limit": 10}}, ["a"], {}, True),
        ({"match": {"key": "7"}}, [7], {}, True),
        ({"match": {"key": True}}, ["true"], {}, True),
        ({"match": {"key": {"a": [1]}}}, [{"a": (1.0,)}], {}, True),
        ({"match": {"key": "a"}, "ignore": ["key", "when"]}, ["b"], {"when": 1}, True),
        ({"match": {"input": "a"}}, ["a"], {}, True),
        ({"match": {"*args": ["a", 3]}}, ["a", 3], {}, True),
        ({"match": {"key": "a"}}, ["A"], {}, False),
        ({"match": {"key": "a"}}, ["a", 11], {}, False),
        ({"match": {"key": "a"}}, ["a"], {"other": 1}, False),
        ({"match": {"key": "a", "other": None}}, ["a"], {}, False),
        ({"match": {"key": 1}}, [True], {}, False),
        ({"match": {"key": "None"}}, [None], {}, False),
        ({"match": {"key": [1, 2]}}, [[2, 1]], {}, False),
        ({"match": {}}, ["a"], {}, False),
    ],
)
def test_what_matches(fixture, args, kwargs, served):
    with frozen(world(fixture | {"response": "frozen"})) as playback, suppress(WorldMiss):
        assert lookup(*args, **kwargs) == "frozen"
    assert bool(playback.misses) != served


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**60), 2**60) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


@given(_JSON, _JSON)
def test_any_recorded_call_is_served_its_response(key, response):
    with Playback(world(answering(key, response))).active():
        assert lookup(key) == response


def test_a_miss_names_the_nearest_fixture_and_a_response_cannot_be_spoiled():
    fixtures = answering("shipping cost", ["x"]), answering("return policy", ["y"])
    with frozen(world(*fixtures, {"match": {"key": "down"}, "error": "503"})):
        lookup("return policy").append("spoiled")
        assert asyncio.run(lookup_async("return policy")) == ["y"]
        with pytest.raises(WorldMiss, match=r'nearest is lookup\(key="return policy"\).* in key'):
            lookup("returns policy")
        with pytest.raises(RecordedToolError, match="503"):
            lookup("down")
    with frozen(world(tool="other")), pytest.raises(WorldMiss, match="tools are other"):
        lookup("a")
    assert lookup("a") == REAL


def test_a_call_matches_its_redacted_fixture_and_a_miss_shows_no_secret():
    redact = Redactor().redact
    with frozen(world(answering(redact("jane@example.com"), "found")), redact) as playback:
        assert lookup("Jane@example.com") == lookup(redact("jane@example.com")) == "found"
        with suppress(WorldMiss):
            lookup("john@example.com", api_key="hunter2")
    assert "@" not in playback.misses[0] and "hunter2" not in playback.misses[0]


class Order(BaseModel):
    number: int


@dataclass
class RunContext:
    connection: object


def test_a_response_has_the_declared_type_and_a_framework_s_arguments_do_not_count():
    class Desk:
        @world_tool(name="lookup", ignore="db")
        def order(self, ctx: RunContext, db, key) -> "list[Order]": ...

    @world_tool(name="lookup")
    def text(key) -> str: ...

    @world_tool(name="lookup")
    def dumped(key):
        if not key:
            return f"no {key}"
        return json.dumps(REAL)

    @world_tool(name="lookup")
    def pieces(key):
        yield REAL

    @world_tool(name="lookup")
    def by_model(order: Order) -> int: ...

    numbered = {"match": {"number": 5}, "response": "25"}
    with frozen(world(answering("a", [{"number": 1}]), numbered)):
        assert Desk().order(RunContext(object()), object(), "a") == [Order(number=1)]
        assert text("a") == dumped("a") == '[{"number": 1}]'
        assert list(pieces("a")) == [{"number": 1}]
        assert by_model(Order(number=5)) == 25


@pytest.mark.slow
def test_each_fixture_of_a_sequence_is_served_once_to_each_conversation_across_threads():
    shared = world(*(answering("a", n) for n in range(200)), sequence=True)
    served = []

    def converse():
        playback = Playback(shared)
        with playback.open(), playback.active():
            results = list(pool.map(lookup, ["a"] * 200))
            with pytest.raises(WorldMiss, match="after its last fixture"):
                lookup("a")
        served.append(sorted(results))

    with ThreadPoolExecutor(8) as pool:
        with guarded():
            conversations = [threading.Thread(target=converse) for _ in range(3)]
            for thread in conversations:
                thread.start()
            for thread in conversations:
                thread.join()
        assert served == [list(range(200))] * 3
        assert pool.submit(lookup, "a").result() == REAL


@pytest.fixture
def ask_worker():
    """A thread that was there before the replay, so no context reaches it."""
    jobs, results = queue.Queue(), queue.Queue()

    def work():
        for key in iter(jobs.get, None):
            try:
                results.put(lookup(key))
            except WorldMiss as miss:
                results.put(str(miss))

    threading.Thread(target=work, daemon=True).start()
    yield lambda key: jobs.put(key) or results.get(timeout=30)
    jobs.put(None)


def test_a_thread_that_has_lost_the_world_never_reaches_the_real_tool(ask_worker):
    one = Playback(world(answering("a", "frozen")))
    twin, other = Playback(one.world), Playback(None)
    with guarded():
        with one.open():
            assert ask_worker("a") == "frozen"
            with twin.open():
                assert ask_worker("a") == "frozen"
                assert "no fixture" in ask_worker("b")
                assert len(one.misses) == len(twin.misses) == 1
            with other.open(), other.active():
                assert "--workers 1" in ask_worker("a")
                assert lookup("a") == asyncio.run(lookup_async("a")) == REAL
        assert "outside the conversations" in ask_worker("a")
    assert ask_worker("a") == REAL


@pytest.mark.parametrize("started_by", [Playback(world()).active, nullcontext])
def test_a_thread_that_outlives_the_replay_stays_frozen(started_by):
    """Whether a conversation started it, or the import of the agent's module."""
    go, seen = threading.Event(), []

    def late():
        go.wait()
        try:
            seen.append(lookup("a"))
        except WorldMiss:
            seen.append("refused")

    with guarded(), started_by():
        (thread := threading.Thread(target=late)).start()
    go.set()
    thread.join()
    assert seen == ["refused"]


def test_work_that_is_put_off_until_exit_stays_frozen():
    code = """
import atexit
from ciagent.world import world_tool
from ciagent.agents.world.playback import guarded
with guarded(): atexit.register(world_tool(name="flush")(lambda: print("real")))"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (run.stdout, "flush was called outside" in run.stderr) == ("", True)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_process_is_refused_and_the_parent_learns_of_it():
    code = """
from ciagent.world import world_tool
try: world_tool(name="spawned")(lambda: print("real"))()
except Exception: pass"""

    def swallow():
        with suppress(WorldMiss):
            lookup("a")

    with guarded() as refusals, Playback(world(answering("a", 1))).active():
        assert subprocess.check_output([sys.executable, "-c", code]) == b""
        assert refusals() == ["spawned"]
        if "fork" in multiprocessing.get_all_start_methods():
            (child := multiprocessing.get_context("fork").Process(target=swallow)).start()
            child.join()
            assert refusals() == ["spawned", "lookup"]
