"""What makes a large import fit in memory changes nothing in its result."""

from pathlib import Path

from benchmarks.ingest.make_traces import write_traces
from ciagent.store import bulk, parquet_layout
from ciagent.store.merge import context
from tests.ingest.stores import contents


def test_in_shares_and_after_running_out_of_memory(ciagent, monkeypatch):
    write_traces(Path("t.jsonl"), 20)
    usual = ciagent("import", "t.jsonl", "--store", "usual.duckdb", "--format", "json")
    monkeypatch.setattr(context, "_SPANS_PER_BATCH", 42)
    monkeypatch.setattr(bulk, "MB_PER_THREAD", 1)
    monkeypatch.setattr(parquet_layout, "_ROWS_AT_ONCE", 64)
    tight = ciagent("import", "t.jsonl", "--format", "json")
    assert tight.json | {"store": ""} == usual.json | {"store": ""}
    assert ciagent("export", "out").code == 0
    assert contents("out") == contents("usual.duckdb")
