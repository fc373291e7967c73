from pathlib import Path

import pytest

from ciagent import CiagentError
from ciagent.core.spec.load import load_spec_file

SPEC = """\
agent: shop
runner: shop:answer
defaults:
  path: {max_loops: 1}
  correctness: {not_in_answer: [sorry]}
queries:
  - query: Café hours?
    path: {expected_tools: []}
    correctness:
      facts: [1.10, 09:30, {value: $5, about: no}]
      json_schema: {type: object, maxProperties: 2}
"""


def load(text, encoding="utf-8"):
    Path("spec.yaml").write_bytes(text.encode(encoding))
    return load_spec_file(Path("spec.yaml")).spec


def test_values_stay_as_typed_and_defaults_are_merged():
    spec = load(SPEC)
    [query] = spec.queries
    assert [(f.value, f.about) for f in query.correctness.facts] == [
        ("1.10", None),
        ("09:30", None),
        ("$5", "no"),
    ]
    assert query.correctness.json_schema["maxProperties"] == 2
    assert (query.path.max_loops, query.correctness.not_in_answer) == (1, ["sorry"])
    assert spec.adapter == "shop:answer"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_encoding_gives_the_same_spec(encoding):
    assert load(SPEC.replace("\n", "\r\n"), encoding) == load(SPEC)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("facts:", "fact:", 10, "unknown key 'fact'. Did you mean 'facts'?"),
        ("max_loops", "max_lops", 4, "Did you mean 'max_loops'?"),
        ("- query:", "- qeury:", 7, "Did you mean 'query'?"),
        ("about: no", "abuot: no", 10, "Did you mean 'about'?"),
        ("facts: [1.10,", "regex_match: '('\n      facts: [1.10,", 10, "not a regular expression"),
        ("type: object", "type: objet", 11, "not a JSON Schema"),
        ("[sorry]", "['']", 5, "must not be blank"),
        ("agent: shop\n", "", 1, "'agent' is missing"),
        ("    path:", "\tpath:", 8, "not valid YAML"),
        ("    path:", "    query: Again\n    path:", 8, "'query' is given twice"),
        ("[sorry]", "&loop [*loop]", 5, "alias that includes itself"),
        ("[sorry]", "[" * 150 + "]" * 150, 5, "levels deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named_with_its_line(old, new, line, words):
    with pytest.raises(CiagentError) as caught:
        load(SPEC.replace(old, new))
    assert (caught.value.line, caught.value.file) == (line, "spec.yaml")
    assert words in str(caught.value)
