"""The screen on a Dask cluster gives what it gives on one machine."""

import shutil
from pathlib import Path

import pytest

from ciagent.ingest.cluster import client
from ciagent.mine.screen import on_cluster
from tests.ingest import clusters
from tests.ingest.exports import chat, request, span, tool, write
from tests.ingest.stores import contents


def answers(numbers):
    """Every third is wrong about returns, and every other about its context.

    The labels go against the default risk ranking, so that a ranking is fitted to them.
    """
    return [
        {
            "id": n,
            "question": "What is the return window, and what do I owe?",
            "answer": f"You have {30 if n % 3 else 90} days. Your order total is ${n}.20.",
            "context": f'{{"total": {n + n % 2}.2}}',
            "label": "pass" if n % 2 else "fail",
        }
        for n in numbers
    ]


def sessions():
    """Sessions whose second answer repeats what only the first turn retrieved."""
    spans = []
    for n in range(8):
        first, second = ({"traceId": f"{n + 1:031x}{turn}"} for turn in "ab")
        session = {"gen_ai.conversation.id": f"s{n}"}
        spans += [
            span(1, chat("Find my order.", "Found it.", **session), **first),
            span(2, tool("orders", f"The order total is $7{n}.40."), parent=1, **first),
            span(1, chat("Total?", f"The order total is $7{n}.40.", **session), start=9, **second),
            span(2, tool("hours", "We open on weekdays."), parent=1, start=9, **second),
        ]
    return request(*spans)


@pytest.fixture
def screen(shop, ciagent):
    def run(*args):
        done = ciagent("mine-checks", "--kb", "kb", "--format", "json", *args)
        assert done.code == 0, done.text
        return done.json

    return run


@pytest.mark.slow
def test_a_folder_and_a_store_file_though_a_worker_is_killed(screen, ciagent, monkeypatch):
    monkeypatch.setattr(client, "MIN_TASK_ROWS", 1)
    ciagent("import", write("rows.jsonl", *answers(range(10, 70))), write("s.json", sessions()))
    ciagent("export", "out")
    shutil.copy(".ciagent/store.duckdb", "copy.duckdb")
    with clusters.in_processes(workers=3) as processes:
        dask = ("--scheduler", processes.address, "--store")
        before = Path("out/_ciagent.json").read_bytes()
        assert screen(*dask, "out", "--dry-run") == screen("--dry-run")
        assert Path("out/_ciagent.json").read_bytes() == before

        killed = clusters.kill_a_worker_during(monkeypatch, processes, on_cluster._screen_share)
        local = screen()
        assert 0 not in (*local["summary"].values(), local["risk"]["labels"])
        assert (screen(*dask, "out"), killed) == (local, [True])
        assert screen(*dask, "copy.duckdb") == local
        assert contents("out") == contents("copy.duckdb") == contents(None)

        more = write("rows.jsonl", *answers(range(70, 75)))
        ciagent("import", more)
        ciagent("import", more, *dask, "out")
        local = screen()
        assert (screen(*dask, "out"), local["unchanged"]) == (local, 76)
    assert contents("out", but=["spans.position"]) == contents(None, but=["spans.position"])


def test_only_the_screen_runs_on_a_cluster(shop, ciagent):
    run = ciagent("mine-checks", "--kb", "kb", "--facts", "--scheduler", "never-used://")
    assert (run.code, "--scheduler only screens" in run.text) == (2, True)
