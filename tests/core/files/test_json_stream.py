import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent import CiagentError
from ciagent.core.files import json_stream
from ciagent.ingest.bundles import decode

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
records = st.lists(
    st.dictionaries(st.text(), values, min_size=1, max_size=3), min_size=1, max_size=6
)
block_sizes = st.sampled_from([1, 2, 7, 64, 2**20])


def scan(text, block=2**20):
    file = io.BytesIO(text.encode())
    found = list(json_stream.json_records(lambda size: file.read(min(size, block))))
    errors = [item for item in found if isinstance(item, CiagentError)]
    return [(item[0], decode(item[1])) for item in found if isinstance(item, tuple)], errors


@given(records, st.sampled_from([None, 2, "\t"]), st.booleans(), st.booleans(), block_sizes)
def test_any_layout_gives_the_same_records(documents, indent, in_array, ascii_only, block):
    def dump(value):
        return json.dumps(value, indent=indent, ensure_ascii=ascii_only)

    found, errors = scan(dump(documents) if in_array else "\n".join(map(dump, documents)), block)
    assert ([record for _, record in found], errors) == (documents, [])


@given(records, st.data(), block_sizes)
def test_a_cut_line_costs_that_line_only(documents, data, block):
    lines = [json.dumps(document) for document in documents]
    cut = data.draw(st.integers(0, len(lines) - 1))
    lines[cut] = lines[cut][: data.draw(st.integers(1, len(lines[cut]) - 1))]
    found, errors = scan("\n".join(lines) + "\n", block)
    assert found == [(n + 1, document) for n, document in enumerate(documents) if n != cut]
    assert [error.line for error in errors] == [cut + 1]


def test_a_broken_element_of_a_pretty_array_costs_that_element():
    text = json.dumps([{"n": 1}, {"n": [{"inner": 2}]}, {"n": 3}], indent=2)
    found, [error] = scan(text.replace('"inner": 2', '"inner" 2'))
    assert [record for _, record in found] == [{"n": 1}, {"n": 3}]
    assert (error.line, "on line 8" in error.cause) == (5, True)


def test_an_array_that_never_closes_is_reported():
    found, [error] = scan('[{"n": 1},\n{"n": 2}')
    assert len(found) == 2
    assert "never closed" in error.cause


def test_what_python_and_javascript_write_beyond_the_standard():
    found, errors = scan('{"score": NaN, "big": -Infinity}\n{"text": "cut \\ud83d"}')
    assert errors == []
    assert [record for _, record in found] == [{"score": None, "big": None}, {"text": "cut \ufffd"}]


def test_log_lines_between_records_are_named():
    found, errors = scan('[INFO] starting\n{"n": 1}\nWARNING {"n": 0}\n{"n": 2}')
    assert [record for _, record in found] == [{"n": 1}, {"n": 2}]
    assert [error.line for error in errors] == [1, 3]


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"a": "' + "x" * 5000 + '"}', "larger than the limit"), ('{"a":' * 100_000, "too deeply")],
    ids=["size", "depth"],
)
def test_a_record_past_a_limit_is_refused_and_the_next_is_read(line, cause, monkeypatch):
    if "limit" in cause:
        monkeypatch.setattr(json_stream, "MAX_RECORD_BYTES", 1000)
    found, [error] = scan(line + '\n{"n": 1}', 256 if "limit" in cause else 2**20)
    assert found == [(2, {"n": 1})]
    assert cause in error.cause
