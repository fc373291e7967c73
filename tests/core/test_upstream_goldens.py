import json
from pathlib import Path

import pytest

from ciagent import CiagentError
from ciagent.core.upstream.goldens import read_goldens
from ciagent.core.upstream.results import read_results


def write(path, document):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(document), encoding="utf-8-sig")


def baseline(query, answer, result=None):
    calls = [{"tool_name": "search", "arguments": {"q": query}, "result": result}]
    return {"query": query, "trace": {"spans": [{"output_data": answer, "tool_calls": calls}]}}


def test_the_last_file_of_a_query_wins_and_conversations_are_passed_over():
    write("golden/shop/v1.json", baseline("Returns?", "14 days"))
    write("golden/shop/v2.json", baseline("returns", "30 days", [{"text": "30 días"}]))
    write("golden/flat.json", baseline("Shipping?", "$5", []))
    write("golden/talk.json", {"schema_version": 2, "turns": []})
    write("golden/other/v1.json", baseline("Warranty?", "2 years"))
    found = {g.turn.answer: g.turn.context for g in read_goldens(Path("golden"), "shop")}
    assert found == {"$5": "", "30 days": "30 días"}
    with pytest.raises(CiagentError, match=r"several agents \(other, shop\)"):
        read_goldens(Path("golden"))


def test_the_final_output_outranks_the_last_span():
    document = baseline("Returns?", "thinking")
    document["trace"]["metadata"] = {"final_output": "30 days"}
    write("golden/shop/v1.json", document)
    [golden] = read_goldens(Path("golden"))
    assert (golden.turn.answer, golden.turn.context) == ("30 days", None)
    assert golden.turn.tool_names == ["search"]
    assert read_goldens(Path("nowhere")) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"query": "a', "bad.json:2: not valid JSON"),
        ("[1]", "not a baseline"),
        ('{"trace": {"spans": [3]}}', "not a baseline"),
        ('{"trace": {"spans": []}}', "names no query"),
    ],
)
def test_a_broken_baseline_is_named(text, cause):
    Path("bad.json").write_text(text)
    with pytest.raises(CiagentError, match=cause):
        read_goldens(Path())


def test_results():
    write("r.json", {"results": [{"query": "a", "answer": "b"}, {"query": "c"}]})
    assert read_results(Path("r.json")) == [("a", "b"), ("c", None)]
    write("r.json", {"results": [{"answer": "b"}]})
    with pytest.raises(CiagentError, match="result 1 has no query"):
        read_results(Path("r.json"))
