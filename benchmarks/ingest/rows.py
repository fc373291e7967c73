"""The import's rows. Every import is checked against the totals of what was generated."""

import json
import os
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from pathlib import Path

from benchmarks.harness import CIAGENT, ROOT, Bench, Figure, Run, Unmeasured, compare
from benchmarks.ingest import phoenix
from benchmarks.ingest.make_exports import FORMATS
from benchmarks.ingest.make_traces import write_traces

TRACES, TIMES, EXPORT_MB, ADDED = 40_000, 10, 200, 100
PEER_TRACES, PEER_SEED = 2_000, 1000
SMALL_IMPORTS, SMALL_TRACES = 200, 10
NAMES = {"langfuse": "Langfuse (one JSON array)", "langsmith": "LangSmith", "atif": "ATIF"}
_TOTALS = """
    SELECT count(answer) AS traces, sum(llm_calls) AS llm_calls, sum(len(tools)) AS tool_calls,
           sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
    FROM traces WHERE starts_with(question, 'Question') AND starts_with(answer, 'Answer')
"""


@dataclass(frozen=True, eq=False)
class Workload:
    path: Path
    totals: dict[str, int]

    @property
    def megabytes(self) -> float:
        return self.path.stat().st_size / 10**6


def otlp(bench: Bench):
    workload = _otlp(bench, 0)
    raw = bench.folder / "raw.duckdb"

    def copy() -> Run:
        raw.unlink(missing_ok=True)
        return bench.run(
            [sys.executable, Path(__file__).with_name("raw_load.py"), workload.path, raw]
        )

    ours, theirs = bench.alternate(partial(_import, bench, workload), copy)
    work = f"`import` of {workload.totals['spans']:,} OTLP spans ({workload.megabytes:.0f} MB)"
    yield compare(work, ours, "DuckDB's raw copy", theirs, must=1.8, aim=1.0)


def peer(bench: Bench):
    """Phoenix would take many minutes for the whole workload, so both get a share of it."""
    python = phoenix.install()
    workload = _generate(bench, bench.scaled(PEER_TRACES), PEER_SEED)
    requests = phoenix.as_protobuf(workload.path)
    ours, theirs = bench.alternate(
        partial(_import, bench, workload), partial(phoenix.load, python, requests, workload.totals)
    )
    work = f"`import` of {workload.totals['spans']:,} OTLP spans ({workload.megabytes:.0f} MB)"
    yield compare(work, ours, f"Arize Phoenix {phoenix.VERSION}", theirs, must=1.0, aim=0.5)


def ten_times(bench: Bench):
    small = _otlp(bench, 0)
    large, spans = _large_store(bench)
    [usual] = bench.alternate(partial(_import, bench, small))
    each, usual_each = large.seconds / spans * 1e6, usual.seconds / small.totals["spans"] * 1e6
    yield Figure(
        f"{spans:,} spans, run once: time for a span",
        f"{each:.1f} µs ({large.seconds:.0f} s in all)",
        f"at a tenth of the size: {usual_each:.1f} µs",
        each / usual_each,
        must=1.3,
        aim=1.0,
    )
    gigabytes = large.peak_bytes / 10**9
    yield Figure("the same: peak memory", "all processes", "", gigabytes, 2, 1, " GB")


def formats(bench: Bench):
    with ThreadPoolExecutor() as pool:
        workloads = [_otlp(bench, 0), *pool.map(partial(_export, bench), FORMATS)]
    runs = bench.alternate(*(partial(_import, bench, workload) for workload in workloads))
    usual, *speeds = (w.megabytes / run.seconds for w, run in zip(workloads, runs, strict=True))
    for name, workload, speed in zip(FORMATS, workloads[1:], speeds, strict=True):
        work = f"`import` of {NAMES[name]}, {workload.megabytes:.0f} MB"
        yield Figure(work, f"{speed:.1f} MB/s", f"OTLP: {usual:.1f} MB/s", speed / usual, 0.5, 1.0)


def add(bench: Bench):
    _, spans = _large_store(bench)
    seeds = count(TIMES)

    def into(store: str, *, keep: bool) -> Run:
        return _import(bench, _generate(bench, ADDED, next(seeds)), store, keep=keep)

    ours, theirs = bench.alternate(
        partial(into, "large.duckdb", keep=True), partial(into, "empty.duckdb", keep=False)
    )
    work = f"adding {ADDED} traces to the store of {spans:,} spans"
    yield compare(work, ours, "to an empty store", theirs, must=2.0, aim=1.2)


def size(bench: Bench):
    """The imports run in this process, since only the files are measured."""
    from ciagent import import_traces, sql

    paths = [bench.folder / f"small-{seed}.jsonl" for seed in range(bench.scaled(SMALL_IMPORTS))]
    stores = [bench.folder / f"{name}.duckdb" for name in ("piecemeal", "at-once")]
    for seed, path in enumerate(paths):
        write_traces(path, SMALL_TRACES, seed)
        import_traces(path, store=stores[0])
    import_traces(paths, store=stores[1])
    piecemeal, at_once = (sql(_TOTALS, store=store).to_dict("records") for store in stores)
    if piecemeal != at_once or at_once[0]["traces"] != len(paths) * SMALL_TRACES:
        raise Unmeasured(f"the small imports gave {piecemeal}, and one import {at_once}")
    ours, theirs = (store.stat().st_size / 10**6 for store in stores)
    work = f"the store's size after {len(paths)} imports of {SMALL_TRACES} traces"
    yield Figure(work, f"{ours:.1f} MB", f"one import: {theirs:.1f} MB", ours / theirs, 3, 1.5)


def _generate(bench: Bench, traces: int, seed: int) -> Workload:
    path = bench.folder / f"otlp-{seed}.jsonl"
    made = bench.run(
        [sys.executable, Path(__file__).with_name("make_traces.py"), path, traces, seed]
    )
    return Workload(path, json.loads(made.stdout))


@cache
def _otlp(bench: Bench, seed: int) -> Workload:
    return _generate(bench, bench.scaled(TRACES), seed)


def _export(bench: Bench, name: str) -> Workload:
    path = bench.folder / f"{name}.json"
    script = [sys.executable, "-m", "benchmarks.ingest.make_exports"]
    made = bench.run([*script, name, path, EXPORT_MB * bench.scale], cwd=ROOT)
    return Workload(path, json.loads(made.stdout))


@cache
def _large_store(bench: Bench) -> tuple[Run, int]:
    """One file, joined from ten seeds so that every core can help to generate it."""
    with ThreadPoolExecutor() as pool:
        tenths = list(pool.map(partial(_otlp, bench), range(TIMES)))
    whole = Workload(
        bench.folder / "large.jsonl", sum((Counter(t.totals) for t in tenths), Counter())
    )
    with whole.path.open("wb") as out:
        for seed, tenth in enumerate(tenths):
            with tenth.path.open("rb") as file:
                shutil.copyfileobj(file, out, 2**20)
            if seed:
                tenth.path.unlink()
        out.flush()
        os.fsync(out.fileno())  # or the disk would be busy with it during the import
    run = _import(bench, whole, "large.duckdb", watch_memory=True)
    whole.path.unlink()
    return run, whole.totals["spans"]


def _import(
    bench: Bench,
    workload: Workload,
    store: str = "store.duckdb",
    *,
    keep: bool = False,
    watch_memory: bool = False,
) -> Run:
    if not keep:
        (bench.folder / store).unlink(missing_ok=True)
    options = ["--store", store, "--format", "json"]
    run = bench.run([*CIAGENT, "import", workload.path, *options], watch_memory=watch_memory)
    found = {"traces": json.loads(run.stdout)["traces"]["new"]}
    if not keep:
        [found] = json.loads(bench.run([*CIAGENT, "sql", _TOTALS, *options]).stdout)
    if any(workload.totals[name] != total for name, total in found.items()):
        raise Unmeasured(f"the import of {workload.path.name} gave {found}, not {workload.totals}")
    return run


ROWS = {
    "import": otlp,
    "import-phoenix": peer,
    "import-10x": ten_times,
    "import-formats": formats,
    "import-add": add,
    "import-size": size,
}
