"""An import on a Dask cluster gives what an import on one machine does."""

import gzip
import json
import socket
from pathlib import Path

import pandas
import pytest

from benchmarks.ingest.make_traces import write_traces
from ciagent.ingest.cluster import client, into_folder, merge_tasks, translation
from ciagent.store.export_reader import read_manifest
from tests.ingest import clusters, exports
from tests.ingest.exports import Talk, chat, request, span, write
from tests.ingest.stores import contents

FIXTURES = Path(__file__).parents[2] / "fixtures"
# These depend on how the input was divided into jobs, and on the time of the import.
UNSTABLE = ["spans.position", "runs.started_at", "runs.ended_at"]


@pytest.fixture(autouse=True)
def _small_shares(monkeypatch):
    monkeypatch.setattr(client, "MIN_TASK_ROWS", 1)


@pytest.fixture
def both(ciagent):
    """Imports into the local store and, on the cluster, into `store`. Both must then be equal."""

    def run(address, store, *args, on_cluster=()):
        args = ("import", *args, "--format", "json")
        local = ciagent(*args, "--workers", 1)
        remote = ciagent(*args, "--scheduler", address, "--store", store, *on_cluster)
        assert remote.code == local.code, remote.text
        assert comparable(remote.json) == comparable(local.json)
        assert contents(store, but=UNSTABLE) == contents(None, but=UNSTABLE)
        return remote

    return run


def comparable(report):
    return report | {"store": None, "left_out": sorted(report["left_out"], key=str)}


def listed_files(place):
    return sorted(file.path for file in read_manifest(place).files)


def parquet_files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.parquet"))


def turn(number, answer=None):
    """The root and the model call of one turn in one of two sessions, an hour after the last."""
    place = {"traceId": f"{number + 1:032x}", "start": number * 3600}
    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": f"s{number % 2}"}
    said = chat(f"Question {number}?", answer or f"Answer {number}.", (10, 2))
    said["gen_ai.response.id"] = f"call-{number}"
    return span(1, root, **place), span(2, said, parent=1, **place)


def score_of_call(number, value):
    attributes = {"gen_ai.evaluation.name": "quality", "gen_ai.evaluation.score.value": value}
    attributes["gen_ai.response.id"] = f"call-{number}"
    record = {"eventName": "gen_ai.evaluation.result", "attributes": exports.pairs(attributes)}
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}


def first_day():
    """Traces that are split over files, with scores that name only a model call."""
    roots, calls = zip(*(turn(number) for number in range(2, 20)), strict=True)
    write("day1/roots.json", request(*roots))
    write("day1/calls.json", request(*calls))
    write("day1/scores.json", *(score_of_call(number, number / 20) for number in range(2, 20)))
    return "day1"


def second_day():
    """Earlier turns of the sessions, a scored answer that changes, and a score on another scale."""
    write("day2/spans.json", request(*turn(0), *turn(1), *turn(5, "Another answer.")))
    write("day2/scores.json", score_of_call(0, 4.0), score_of_call(99, 1.0))
    return "day2"


def test_workers_write_a_folder(both):
    with clusters.in_this_process(threads=2) as address:
        assert both(address, "out/", first_day()).json["traces"]["new"] == 18
    assert len({path.split("-")[-3] for path in parquet_files("out/spans")}) == 2  # the shares


@pytest.mark.slow
def test_a_second_import_changes_stored_traces_sessions_and_scores(both, sql):
    with clusters.in_this_process(threads=2) as address:
        assert both(address, "out/", first_day()).code == 0
        run = both(address, "out", second_day())
    assert run.json["traces"] == {"new": 2, "updated": 1, "already_stored": 0}
    assert (run.code, len(run.json["left_out"])) == (1, 1)
    query = """SELECT (SELECT count_if(stale) FROM judgments) AS stale,
                      (SELECT json_array_length(history) FROM answers
                       WHERE question = 'Question 19?') AS messages"""
    assert sql(query, "--store", "out") == [{"stale": 1, "messages": 18}]
    assert parquet_files("out") == listed_files("out")
    assert len(pandas.read_parquet("out/traces")) == 20


def strays():
    """LangSmith runs and feedback that name only a parent or a run, each in a file of its own."""
    for number in range(6):
        talk = Talk(question=f"Stray {number}?", trace_id=f"root-{number}")
        root, *children = exports.langsmith(talk)
        step = {"id": f"step-{number}", "run_type": "chain", "parent_run_id": talk.trace_id}
        for child in children:
            del child["trace_id"]
            child |= {"id": f"{child['id']}-{number}", "parent_run_id": step["id"]}
        write(f"strays/{number}-root.json", root, step)
        write(f"{'late' if number % 2 else 'strays'}/{number}-runs.json", *children)
        feedback = {"id": f"f{number}", "key": "right", "score": 1, "run_id": children[0]["id"]}
        write(f"late/{number}-feedback.json", feedback)


@pytest.mark.slow
def test_records_that_depend_on_other_traces(both, sql):
    strays()
    for name, question in (("a", "First?"), ("b", "Second?")):  # one id for two documents
        write(f"{name}.json", exports.atif(Talk(question=question)))
    rows = [{"id": n % 8, "answer": f"A{n}", "score": n % 5 + 1, "label": "pass"} for n in range(9)]
    write("rows.jsonl", *rows)
    write("attempts.jsonl", *({"case": f"c{n % 4}", "passed": n % 3 > 0} for n in range(12)))
    with clusters.in_this_process(threads=3) as address:
        first = both(address, "out/", "strays", "a.json", "rows.jsonl", FIXTURES / "eval-tools")
        assert "belongs to another question or answer" in first.text
        both(address, "out", "late", "b.json", "attempts.jsonl", FIXTURES / "import-cases")
        both(address, "out", "b.json", "late", "rows.jsonl", "--pass-at", 3)
    query = "SELECT count(*) AS n FROM traces WHERE question LIKE 'Stray%' AND llm_calls = 2"
    assert sql(query, "--store", "out") == [{"n": 6}]


@pytest.mark.slow
def test_the_public_corpus(both, corpus):
    with clusters.in_this_process(threads=3) as address:
        for source in ("otel", "langfuse", "langsmith", "atif"):
            assert both(address, "out/", corpus / "traces" / source).json["traces"]["new"] > 0


@pytest.mark.slow
def test_only_the_files_that_hold_a_changed_trace_are_written_again(ciagent):
    write_traces(Path("old.jsonl"), 10)
    ciagent("import", "old.jsonl")
    ciagent("export", "out")
    old = [path for path in listed_files("out") if path.startswith(("spans/", "traces/"))]
    with clusters.in_this_process(threads=1) as address:
        assert ciagent("import", first_day(), "--scheduler", address, "--store", "out").code == 0
    assert (len(old), set(old) - set(parquet_files("out"))) == (2, set())


@pytest.mark.slow
def test_an_import_that_does_not_finish_leaves_the_folder_as_it_was(ciagent, monkeypatch):
    def fail(*args):
        assert parquet_files("out/spans") != spans_before
        assert ciagent("sql", "FROM traces", "--store", "out").out == rows_before
        copied = ciagent("import", "out", "--store", "copy.duckdb", "--dry-run", "--format", "json")
        assert copied.json["traces"]["new"] == (18 if files_before else 0)
        raise KeyboardInterrupt

    def add(*args):
        return ciagent("import", *args, "--scheduler", address, "--store", "out/")

    with clusters.in_this_process(threads=2) as address:
        for days in ([first_day()], [second_day()]):
            spans_before, files_before = parquet_files("out/spans"), parquet_files("out")
            rows_before = ciagent("sql", "FROM traces", "--store", "out").out
            with monkeypatch.context() as patch:
                patch.setattr(into_folder, "publish", fail)
                assert add(*days).code == 130
            assert add(*days, "--dry-run").code in (0, 1)
            assert parquet_files("out") == files_before
            if not files_before:
                assert "no export here" in ciagent("sql", "FROM traces", "--store", "out").text
                left_by_a_kill = ["spans/date=unknown/ciagent-0123abcd-0-0", ".ciagent-staging/a"]
                leftovers = [write(f"out/{name}.parquet") for name in left_by_a_kill]
                assert add(*days).code == 0
                assert not any(map(Path.exists, leftovers))
        assert (add("day2", "--strict").code, parquet_files("out")) == (2, files_before)


def test_what_cannot_go_into_a_folder_is_refused_before_any_work(ciagent):
    ciagent("import", path := write("in/t.json", exports.otlp(Talk())))
    ciagent("export", "export")
    Path("old").mkdir()
    Path("old/_ciagent.json").write_bytes((FIXTURES / "format-1/export/_ciagent.json").read_bytes())
    for args, cause in (
        ((path, "--store", "in"), "holds other files"),
        ((path, "--store", "old"), "earlier format version 1"),
        (("export", "--store", "out/"), "an export cannot be imported into a folder"),
    ):
        run = ciagent("import", *args, "--scheduler", "never-used://")
        assert (run.code, cause in run.text) == (2, True), run.text


def awkward_input():
    """Large files that are cut into portions, with faults, and files that cannot be cut."""
    Path("in").mkdir()
    write_traces(Path("in/otlp.jsonl"), 400)
    with Path("in/otlp.jsonl").open("a") as file:
        file.write('{"resourceSpans": [\n')
    talks = [Talk(question=f"Q{n} " * 200, trace_id=f"{n + 1:032x}") for n in range(120)]
    runs = [run for talk in talks for run in exports.langsmith(talk)]
    Path("in/array.json").write_text(
        json.dumps([*runs[:300], 7, {"what": 1}, *runs[300:]], indent=1)
    )
    write(
        "in/rows.jsonl",
        *({"answer": f"A{n % 50} " * 500, "verdict": n % 3 > 0} for n in range(300)),
    )
    Path("in/packed.gz").write_bytes(gzip.compress(json.dumps(exports.atif(Talk())).encode()))


@pytest.mark.slow
def test_workers_write_to_s3_though_one_is_killed(s3, both, monkeypatch):
    monkeypatch.setattr(translation, "JOB_BYTES", 200_000)
    awkward_input()
    strays()
    for folder in ("in", "strays", first_day()):
        s3.put(folder, f"evals/days/{folder}", recursive=True)
    with clusters.in_processes(workers=3) as processes:
        killed = clusters.kill_a_worker_during(monkeypatch, processes, merge_tasks.merge_share)
        run = both(processes.address, "s3://evals/store", "s3://evals/days")
        assert (run.code, len(run.json["left_out"]), killed) == (1, 3, [True])
        both(processes.address, "s3://evals/store/", second_day(), "late")
    found = [path.removeprefix("evals/store/") for path in s3.find("evals/store")]
    assert found == ["_ciagent.json", *listed_files("s3://evals/store")]


@pytest.mark.slow
def test_workers_translate_for_a_store_file_though_one_is_killed(s3, ciagent, both, monkeypatch):
    monkeypatch.setattr(translation, "JOB_BYTES", 200_000)
    awkward_input()
    s3.put("in", "evals/big", recursive=True)
    with clusters.in_processes(workers=2) as processes:
        killed = clusters.kill_a_worker_during(monkeypatch, processes, translation.do_job)
        staging = ("--staging", "s3://evals/tmp")
        run = both(processes.address, "dask.duckdb", "s3://evals/big", on_cluster=staging)
        assert (run.code, len(run.json["left_out"]), killed) == (1, 3, [True])
        assert s3.find("evals/tmp") == []

        # A relative path, and parts beside the store.
        on_cluster = ("--scheduler", processes.address, "--store", "dask.duckdb")
        assert ciagent("import", "in/packed.gz", *on_cluster, "--dry-run").code == 0
        assert list(Path().glob("*.staging")) == []
        unseen = ciagent("import", "in", *on_cluster, "--staging", "memory://mine")
        assert (unseen.code, "the workers cannot see" in unseen.text) == (2, True)
        unseen = ciagent(
            "import", "in/packed.gz", *on_cluster[:2], *staging, "--store", "memory://mine"
        )
        assert (unseen.code, "a file that a worker wrote is not here" in unseen.text) == (2, True)
        for worker in processes.workers.values():
            worker.kill()
        monkeypatch.setattr(client, "WORKER_WAIT_S", 0)
        deserted = ciagent("import", "in", *on_cluster)
        assert (deserted.code, "has had no worker" in deserted.text) == (2, True)


def test_a_scheduler_that_does_not_answer(ciagent, monkeypatch):
    monkeypatch.setattr(client, "CONNECT_WAIT_S", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        run = ciagent("import", write("t.json", exports.otlp(Talk())), "--scheduler", address)
    assert (run.code, "no Dask scheduler answers" in run.text) == (2, True)
