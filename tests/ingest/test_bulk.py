"""What makes a large import fit in memory changes nothing in its result."""

from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.ingest.make_traces import write_traces
from ciagent.core.files.arrow import WRONG_TYPE, arrow_array
from ciagent.store import bulk, parquet_layout
from ciagent.store.merge import traces
from tests.ingest.stores import contents

VALUES = {
    pa.string(): st.text() | st.text().map(str.encode) | st.sampled_from(["a", ""]),
    pa.list_(pa.string()): st.lists(st.none() | st.text(), max_size=3),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.int32(): st.integers(-(2**31), 2**31 - 1),
    pa.timestamp("us"): st.integers(0, 2**50),
    pa.float64(): st.floats(allow_nan=False) | st.integers(0, 9),
    pa.bool_(): st.booleans(),
}


@given(st.data())
def test_arrays_are_those_that_pyarrow_would_make(data):
    for kind, value in VALUES.items():
        values = data.draw(st.lists(st.none() | value, max_size=10))
        made = arrow_array(values, kind)
        made.validate(full=True)
        assert made.equals(pa.array(values, kind))


@pytest.mark.parametrize(
    ("value", "kind"),
    [(1, pa.string()), ("\ud83d", pa.string()), (1.5, pa.int64()), (2**31, pa.int32())],
)
def test_a_value_of_the_wrong_type_is_refused(value, kind):
    with pytest.raises(WRONG_TYPE):
        arrow_array([None, value], kind)


def test_in_shares_and_after_running_out_of_memory(ciagent, monkeypatch):
    write_traces(Path("t.jsonl"), 20)
    usual = ciagent("import", "t.jsonl", "--store", "usual.duckdb", "--format", "json")
    monkeypatch.setattr(traces, "_SPANS_PER_REBUILD", 42)
    monkeypatch.setattr(bulk, "MB_PER_THREAD", 1)
    monkeypatch.setattr(parquet_layout, "_ROWS_AT_ONCE", 64)
    tight = ciagent("import", "t.jsonl", "--format", "json")
    assert tight.json | {"store": ""} == usual.json | {"store": ""}
    assert ciagent("export", "out").code == 0
    assert contents("out") == contents("usual.duckdb")
