"""Small imports share the store's blocks, and leave the rows of large imports where they are."""

import subprocess
import sys
from pathlib import Path

from benchmarks.ingest.make_traces import write_traces
from ciagent import import_traces, sql
from ciagent.store import Store

KILLED_BEFORE_CLOSING = """
import os
from ciagent.store import Store
with Store().write(commit=False, rows=2) as db:
    db.execute("UPDATE data.spans SET name = 'changed' WHERE rowid = 4500")
    db.execute("INSERT INTO data.spans SELECT * REPLACE ('new' AS span_id) FROM data.spans LIMIT 1")
    db.commit()
    os._exit(0)
"""


def add(traces, seed):
    write_traces(Path("in.jsonl"), traces, seed)
    import_traces("in.jsonl")


def row_groups():
    """The number of spans in each row group, and the blocks that hold their attributes."""
    with Store().read() as db:
        return db.sql(
            """SELECT sum(count), list(block_id ORDER BY block_id)
               FROM pragma_storage_info('data.spans')
               WHERE column_name = 'attributes' AND segment_type <> 'VALIDITY'
               GROUP BY row_group_id ORDER BY row_group_id"""
        ).fetchall()


def test_small_imports_are_joined_and_a_large_one_is_not_rewritten():
    add(1000, seed=0)
    [large] = row_groups()
    for seed in range(1, 5):
        add(2, seed)
    first, *rest = row_groups()
    assert (first, [spans for spans, _ in rest]) == (large, [40])

    subprocess.run([sys.executable, "-c", KILLED_BEFORE_CLOSING], check=True)
    assert Path(f"{Store().path}.wal").exists()
    query = "SELECT count(*), count_if(name = 'changed') FROM spans"
    assert sql(query).to_numpy().tolist() == [[5041, 1]]
    add(2, seed=5)
    assert sql(query).to_numpy().tolist() == [[5051, 1]]
