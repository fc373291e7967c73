import csv
import io
import json
from datetime import datetime
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.checks.reverse_rule import reversed_rule
from ciagent.core.errors import CiagentError
from ciagent.workflows.rehearse.changes import apply
from ciagent.workflows.rehearse.changes.draft import DraftCopy
from ciagent.workflows.rehearse.changes.tables import open_table
from ciagent.workflows.rehearse.live_folders import FileTree
from ciagent.workflows.rehearse.scenario import Change

SALES = "day,product,units\n2026-03-02,Wren,14\n2026-03-03,Heron,6\n2026-03-04,Wren,11\n"
RENAME = {"old": "Wren", "new": "Finch"}


def changed(name, content, **change):
    """The file after one change."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    draft = DraftCopy(FileTree({name: Path(name)}), [], Path())
    [(kind, fields)] = change.items()
    apply.apply_change(Change.model_validate({kind: {"file": name} | fields}).chosen[1], draft)
    return draft.read(name).decode() if isinstance(content, str) else draft.read(name)


def test_a_rename_in_one_file_is_flagged_with_every_leftover(live, provider):
    live.write("kb/products.md", "# Products\n\nThe Wren costs $39.\n")
    live.write("kb/faq.md", "Is it small?\n\nYes, the\nWREN is.\n")
    live.write("kb/sales.csv", SALES)
    live.scenario(changes=[{"rename": RENAME | {"file": "kb/products.md"}}])
    run = live.rehearse()
    assert (run.code, provider.requests) == (2, [])
    assert "scenarios/shorter.json:3" in run.text
    assert "is still in kb/faq.md:4, kb/sales.csv:2, kb/sales.csv:4" in run.text

    live.scenario(changes=[{"rename": RENAME}])
    code, plan = live.report("--dry-run")
    [change] = plan["scenarios"][0]["changes"]
    assert (code, len(change["touches"]), change["leftovers"]) == (0, 3, [])


def test_another_spelling_of_a_replaced_value_is_listed_and_stops_nothing(live):
    live.write("kb/faq.md", "Ask us.\n\nWe have a thirty-day window.\n")
    live.scenario()
    run = live.rehearse("--dry-run")
    assert (run.code, "left in kb/faq.md:3: thirty-day" in run.text) == (0, True)


def test_every_faulty_scenario_is_named_at_once(live, provider):
    live.write("kb/sales.csv", SALES)
    table = {"file": "kb/sales.csv"}
    faults = {
        "Did you mean '30 days'?": {"replace": {"file": "kb", "old": "30 dayz", "new": "9 days"}},
        "Did you mean 'kb/returns.md'?": {"delete": {"file": "returns.md"}},
        "no column 'unit'": {"spike": table | {"column": "unit", "times": 2}},
        "'Wren', which is not a number": {"spike": table | {"column": "product", "times": 2}},
        "no row has 'Wern'": {"drop_rows": table | {"where": {"product": "Wern"}}},
        "Its days are 2026-03-02 to": {
            "drop_days": table | {"column": "day", "days": "2025-01-01"}
        },
        "'Swift' is in no file": {"rename": {"old": "Swift", "new": "Finch"}},
    }
    for number, change in enumerate(faults.values()):
        live.scenario(f"faulty-{number}", [change])
    live.scenario("stranger", agent="suport")
    live.scenario("uncited", must_cite="kb/refunds.md")
    run = live.rehearse()
    assert (run.code, provider.requests) == (2, [])
    said = [*faults, "no agent 'suport'", "no 'kb/refunds.md' in the copy"]
    assert [words for words in said if words not in run.text] == []


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ({"must_contain": []}, "nothing is checked"),
        ({"must_not_contain": "days"}, "no reply can contain"),
        ({"must_contian": "x"}, "Did you mean 'must_contain'?"),
    ],
)
def test_a_question_that_cannot_be_graded_is_refused(live, question, said):
    live.scenario(**question)
    run = live.rehearse()
    assert (run.code, said in run.text) == (2, True), run.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_keeps_every_other_byte(encoding):
    text = 'Café sales\r\n\r\nday;total\r\n02.03.2026;"1.200,50 €"\r\n13.03.2026;7,00 €\r\n'
    saved = text.encode(encoding)
    spike = {"column": "Total", "where": {"day": "02.03.2026"}, "times": 10}
    assert changed("a.csv", saved, spike=spike) == (
        text.replace("1.200,50", "12.005,00").encode(encoding)
    )
    assert changed("a.csv", saved, drop_days={"column": "day", "last": 1}) == (
        text.removesuffix("13.03.2026;7,00 €\r\n").encode(encoding)
    )


def test_each_value_of_where_must_be_in_some_file_and_no_file_needs_them_all(live):
    live.write("kb/a.csv", SALES + "Total,,31\n")
    live.write("kb/b.csv", "day,product\n2 Mar 2026,Wren\n5 Mar 2026,Wren\n")
    live.write("kb/c.csv", "day,product\n")
    days = ["2026-03-02", "2026-03-04"]
    live.scenario(changes=[{"drop_rows": {"file": "kb/*.csv", "where": {"day": days}}}])
    [change] = live.report("--dry-run")[1]["scenarios"][0]["changes"]
    touched = {touch["file"]: touch["lines"] for touch in change["touches"]}
    assert touched == {"kb/a.csv": [2, 4], "kb/b.csv": [2]}
    days.append("2026-03-09")
    live.scenario(changes=[{"drop_rows": {"file": "kb/*.csv", "where": {"day": days}}}])
    assert "no row has '2026-03-09'" in live.rehearse().text


def test_a_rename_takes_whole_words_however_their_accents_are_saved():
    text = "Café, Cafe\u0301, CAFÉ, Cafés, Cafe"
    assert (
        changed("a.md", text, rename={"old": "Café", "new": "Bar"}) == "Bar, Bar, BAR, Cafés, Cafe"
    )
    assert changed("a.md", text, rename={"old": "Cafe", "new": "Bar"}) == text[:-4] + "Bar"


def test_a_json_scenario_may_escape_an_emoji(live):
    live.scenario(ask="Returns 🫖 \\ud83e\\uded6?")
    [question] = live.report("--dry-run")[1]["scenarios"][0]["questions"]
    assert question["question"] == "Returns 🫖 \\ud83e\\uded6?"


def test_dates_that_read_two_ways_are_refused_until_their_format_is_given():
    text, drop = "day\n01/02/2026\n02/01/2026\n", {"column": "day", "last": 1}
    with pytest.raises(CiagentError, match="may be %d/%m/%Y or %m/%d/%Y"):
        changed("a.csv", text, drop_days=drop)
    kept = changed("a.csv", text, drop_days=drop | {"date_format": "%d/%m/%Y"})
    assert kept == "day\n02/01/2026\n"


def test_json_lines_keep_their_types_and_their_layout():
    text = '{"who": "Caf\\u00e9 Wren",  "sold": {"units": 4}}\n{"who": "Wrench", "sold": null}\n'
    spiked = changed("a.jsonl", text, spike={"column": "sold.units", "to": 90})
    assert spiked == text.replace("4}", "90}")
    renamed = changed("a.jsonl", text, rename={"old": "Café Wren", "new": 'The "Finch"'})
    assert [json.loads(line)["who"] for line in renamed.splitlines()] == ['The "Finch"', "Wrench"]


def test_parquet_keeps_its_schema():
    table = pyarrow.table(
        {
            "at": [datetime(2026, 3, 2, 23), datetime(2026, 3, 3, 1)],
            "product": pyarrow.array(["Wren", "Heron"]).dictionary_encode(),
            "units": pyarrow.array([3, None], pyarrow.int8()),
        }
    )
    pyarrow.parquet.write_table(table, saved := io.BytesIO())

    def after(column, **change):
        new = pyarrow.parquet.read_table(
            io.BytesIO(changed("a.parquet", saved.getvalue(), **change))
        )
        assert new.schema == table.schema
        return new[column].to_pylist()

    assert after("units", spike={"column": "units", "times": 10}) == [30, None]
    assert after("product", rename=RENAME) == ["Finch", "Heron"]
    assert after("product", drop_days={"column": "at", "days": "2026-03-02"}) == ["Heron"]
    with pytest.raises(CiagentError, match="do not fit"):
        after("units", spike={"column": "units", "times": 100})


CELLS = st.text('ab ,;"\n\té', max_size=6)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), CELLS, st.sampled_from(",;\t"))
def test_a_csv_cell_is_changed_as_the_csv_module_reads_it(cells, new, delimiter):
    rows = [["id", "a", "b"], *([str(number), *row] for number, row in enumerate(cells))]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    table = open_table("a.csv", text.getvalue().encode(), ["id", "a"])
    written = io.StringIO(table.with_texts("a", {0: new}).decode(), newline="")
    rows[1][1] = new
    assert list(csv.reader(written, delimiter=delimiter)) == rows


@pytest.mark.parametrize(
    ("rule", "opposite"),
    [
        ("Gift cards cannot be refunded", "Gift cards can be refunded"),
        ("Shipping is free", "Shipping is not free"),
        ("We don't ship abroad", "We do ship abroad"),
        ("Deposits are non-refundable", "Deposits are refundable"),
        ("Never offer a discount", "Always offer a discount"),
    ],
)
def test_a_rule_is_reversed(rule, opposite):
    assert reversed_rule(rule) == opposite


@pytest.mark.parametrize("rule", ["Only members can return it", "If it is broken, we pay"])
def test_a_rule_without_one_opposite_is_refused(rule):
    with pytest.raises(CiagentError, match="no one plain opposite"):
        reversed_rule(rule)
