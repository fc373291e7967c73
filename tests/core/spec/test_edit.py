import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ciagent.core.errors import CiagentError
from ciagent.core.spec.edit import add_facts, remove_fact
from ciagent.core.spec.load import load_spec_file
from ciagent.core.spec.schema import FactCheck

SPEC = Path("spec.yaml")
NEW = FactCheck(value="$5", source="a.md:1")
OTHER = "  - query: other\n"
LAYOUTS = {
    "bare": "  - query: q  # why\n\n  # next\n" + OTHER,
    "no last newline": "  - query: q",
    "block text": "  - query: q\n    reference: |\n      one\n\n      two\n\n" + OTHER,
    "kept blank lines": "  - query: q\n    reference: |+\n      one\n\n" + OTHER,
    "empty correctness": "  - query: q\n    correctness:  # later\n    tags: [a]\n",
    "empty last key": "  - query: q\n    description:\n" + OTHER,
    "other checks": "  - query: q\n    correctness:\n        not_in_answer:\n        - x\n",
    "block facts": "  - query: q\n    correctness:\n      facts:\n      - 1.10  # mine\n",
    "flow facts": "  - query: q\n    correctness: {facts: ['no', ]}\n",
    "empty facts": "  - query: q\n    correctness:\n      facts: []\n",
    "flow query": "  - {query: q, tags: [é😀]}\n",
    "defaults": "  - query: q\n"
    + OTHER
    + "defaults:\n  correctness: {facts: [2 kg], regex_match: x}\n",
    "shared correctness": (
        "  - query: q\n    correctness: &c  # shared\n      facts: [2 kg]\n      regex_match: x\n"
        "  - query: other\n    correctness: *c\n"
    ),
    "shared flow": (
        "  - query: q\n    correctness: &c {facts: [2 kg]}\n  - query: other\n    correctness: *c\n"
    ),
    "shared list": (
        "  - query: q\n    correctness:\n      facts: &f\n        - 2 kg\n"
        "  - query: other\n    correctness:\n      facts: *f\n"
    ),
    "shared query": (
        "  - &base\n    query: q\n    correctness:\n      llm_judge: "
        "[{rule: 'a: b', threshold: 0.7}]\n"
        "  - <<: *base\n    query: other\n"
    ),
}


def is_subsequence(short, long):
    """Spaces are ignored, because uneven indentation is made even."""
    rest = iter(long)
    return all(char in rest for char in short.replace(" ", ""))


def values(spec):
    return [[f.value for f in q.correctness.facts] if q.correctness else [] for q in spec.queries]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_chosen_queries_change(layout, newline):
    text = f"# top\nagent: 'a'\nqueries:\n{LAYOUTS[layout]}".replace("\n", newline)
    for chosen in ([0], [1], [0, 1])[: 3 if "other" in text else 1]:
        SPEC.write_bytes(text.encode())
        before = load_spec_file(SPEC)
        add_facts(before, {position: [NEW] for position in chosen})
        assert values(load_spec_file(SPEC).spec) == [
            old + ["$5"] * (position in chosen) for position, old in enumerate(values(before.spec))
        ]
        after = SPEC.read_bytes().decode()
        assert after.count("#") == text.count("#")
        assert after.count("\n") == after.count(newline)
        assert layout.startswith("shared") or is_subsequence(text.replace("[]", ""), after)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_facts_are_removed_one_by_one_from_one_query(layout):
    text = f"# top\nagent: 'a'\nqueries:\n{LAYOUTS[layout]}"
    SPEC.write_text(text)
    add_facts(load_spec_file(SPEC), {0: [NEW]})
    while (before := load_spec_file(SPEC)) and (old := values(before.spec))[0]:
        remove_fact(before, 0, before.spec.queries[0].correctness.facts[-1])
        assert values(load_spec_file(SPEC).spec) == [old[0][:-1], *old[1:]]
    assert all(
        comment in SPEC.read_text() for comment in ("# top", "# why", "# next") if comment in text
    )


def test_the_new_lines_follow_the_files_own_indentation():
    SPEC.write_text("agent: a\nqueries:\n-   query: q  # why\n\n# end\n")
    add_facts(load_spec_file(SPEC), {0: [NEW]})
    assert SPEC.read_text() == (
        "agent: a\nqueries:\n-   query: q  # why\n    correctness:\n      facts:\n"
        '      -   value: "$5"\n          source: "a.md:1"\n\n# end\n'
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_the_encoding_is_kept(encoding):
    text = "agent: café…\nqueries:\n  - query: q"
    SPEC.write_bytes(text.encode(encoding))
    add_facts(load_spec_file(SPEC), {0: [FactCheck(value="₹5")]})
    assert SPEC.read_bytes().startswith(text.encode(encoding))
    assert values(load_spec_file(SPEC).spec) == [["₹5"]]


def test_comments_stay_with_the_query_that_they_describe():
    head = "# top\nagent: a\nqueries:\n  - query: q  # why\n    tags: [a]\n"
    tail = "\n  # Refunds\n  - query: 'other'\n"
    SPEC.write_text(head + tail)
    for _ in range(2):
        add_facts(load_spec_file(SPEC), {0: [NEW]})
    assert SPEC.read_text().startswith(head)
    assert SPEC.read_text().endswith(tail)


def test_json_stays_json():
    SPEC.write_text(json.dumps({"agent": "a", "queries": [{"query": "q"}]}, indent=2))
    add_facts(load_spec_file(SPEC), {0: [NEW]})
    facts = json.loads(SPEC.read_text())["queries"][0]["correctness"]["facts"]
    assert facts == [{"value": "$5", "source": "a.md:1"}]


def test_an_edit_made_meanwhile_is_not_lost():
    SPEC.write_text("agent: a\nqueries: [{query: q}]")
    before = load_spec_file(SPEC)
    SPEC.write_text("agent: a\nqueries: [{query: new}, {query: q}]")
    with pytest.raises(CiagentError, match="changed in the meantime"):
        add_facts(before, {0: [NEW]})
    assert "$5" not in SPEC.read_text()


TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=12).map(lambda text: text + "x")


@given(query=TEXT, value=TEXT, flow=st.sampled_from([True, False, None]), indent=st.integers(2, 6))
def test_any_text_survives(tmp_path_factory, query, value, flow, indent):
    path = tmp_path_factory.mktemp("spec") / "spec.yaml"
    spec = {"agent": "a", "queries": [{"query": query, "tags": [query]}, {"query": "other"}]}
    path.write_text(
        yaml.safe_dump(spec, default_flow_style=flow, indent=indent, allow_unicode=True)
    )
    add_facts(load_spec_file(path), {0: [FactCheck(value=value)]})
    assert values(load_spec_file(path).spec) == [[value], []]
