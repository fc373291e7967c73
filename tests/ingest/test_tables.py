import csv
import io
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.core.files.tables import delimited_rows
from tests.ingest.exports import Talk, otlp, write

HEADER = ["id", "question", "answer", "verdict", "label"]
ROWS = [
    [1, "Price, with tax?", 'It is €9; "cheap".\nTruly.', "pass", "fail"],
    [2, "Café hours?", "9 to 5", "fail", ""],
]
JOINED = """SELECT trace_id, question, answer, verdict, label FROM traces
            LEFT JOIN judgments USING (trace_id) LEFT JOIN labels USING (trace_id) ORDER BY 1"""
CLEAN = [
    dict(zip(["trace_id", *HEADER[1:]], [f"t:{row[0]}", *row[1:4], row[4] or None], strict=True))
    for row in ROWS
]


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def reworded(passed, failed):
    words = {"pass": passed, "fail": failed}
    return [HEADER, *([words.get(cell, cell) for cell in row] for row in ROWS)]


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Results")
    for row in [["Audit", "March"], [], *reworded(True, False)]:
        sheet.append([None, *row])
    book.save(file)
    return file.getvalue()


FRAME = pd.DataFrame(ROWS, columns=HEADER).astype({"id": float})
FORMS = {
    "csv": delimited(),
    "tabs": delimited(delimiter="\t"),
    "semicolons": delimited(delimiter=";"),
    "sep line": "sep=;\r\n" + delimited(delimiter=";"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "title rows": "Eval results,,,,\nExported,2026-03-01\n\n" + delimited() + ",,,,\n\n",
    "two files joined": delimited([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "total row": delimited([HEADER, *ROWS, ["Total", "", "", "50%", 1]]),
    "pasted in a code block": "```csv\n" + delimited() + "```\n",
    "header spelling": delimited([[" ID", "Question ", "ANSWER", "Verdict", "Label"], *ROWS]),
    "yes and no": delimited(reworded("Yes", " NO")),
    "true and false": delimited(reworded("TRUE", "False")),
    "1 and 0": delimited(reworded("1.0", "0,0"), delimiter=";"),
    "BOM": delimited().encode("utf-8-sig"),
    "UTF-16": delimited(delimiter="\t").encode("utf-16"),
    "Windows-1252": delimited().encode("cp1252"),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON array": FRAME.to_json(orient="records", indent=2),
    "Parquet": FRAME.to_parquet(),
    "xlsx": workbook(),
}


def save(content, name="t.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_a_table_as_people_save_it(name, ciagent, sql):
    run = ciagent("import", save(FORMS[name], "t"))
    assert run.code == 0, run.text
    assert sql(JOINED) == CLEAN


cells = st.text(st.characters(exclude_characters="\r\0", codec="utf-8"), min_size=1).map(
    "x{}".format
)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_any_delimiter(rows, delimiter):
    text = delimited([("question", "answer"), *rows], delimiter=delimiter, lineterminator="\n")
    found = delimited_rows(io.StringIO(text), ["question", "answer"])
    assert [tuple(row.cells.values()) for row in found] == rows


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('2,"never closed,pass\n', "never closed"),
        ("Exported by the eval team\n", "not a row of the table"),
        ("2,one, two,pass\n", "the row has 4 cells"),
        ("1,another answer,pass\n", "the id belongs to another question or answer"),
    ],
)
def test_a_bad_row_costs_that_row(line, cause, ciagent, sql):
    run = ciagent("import", save(f"id,answer,verdict\n1,A,pass\n{line}3,C,fail\n"))
    assert run.code == 1
    assert "t.csv:3" in run.err
    assert cause in run.text
    assert [row["trace_id"] for row in sql("FROM judgments ORDER BY 1")] == ["t:1", "t:3"]


def test_a_column_counts_even_if_only_a_later_record_has_it(ciagent, sql):
    Path("t.jsonl").write_bytes(
        b'{"q": "Q1", "answer": "A1"}\n{"q": "Q2", "answer": "A2"}\n{"q": "\xff"}\n'
        b'{"q": "Q3", "answer": "A3", "ok": "pass"}\n'
    )
    run = ciagent("import", "t.jsonl", "--column", "verdict=ok", "--encoding", "utf-8")
    assert "t.jsonl:3: the record is not valid UTF-8" in run.text
    assert sql(
        "SELECT answer, verdict FROM traces LEFT JOIN judgments USING (trace_id) ORDER BY 1"
    ) == [
        {"answer": "A1", "verdict": "error"},
        {"answer": "A2", "verdict": "error"},
        {"answer": "A3", "verdict": "pass"},
    ]


def test_columns_that_look_like_verdicts_are_pointed_out(ciagent):
    Path("r.csv").write_text("answer,topic,human,gpt\nA,fees,pass,no\nB,fees,,yes\n")
    [note] = ciagent("import", "r.csv", "--format", "json").json["notes"]
    assert "(human, gpt), import it again with --column verdict=NAME" in note


def test_a_cut_last_row_is_not_taken_for_an_answer(ciagent, sql):
    run = ciagent("import", save("id,answer,verdict\n1,A,pass\n2,It costs $1"))
    assert (run.code, len(sql("FROM traces"))) == (1, 1)


def test_timestamps_are_read_only_where_they_can_mean_one_time(ciagent, sql):
    clear = ["2026-03-01", "2026/03/01", "01.03.2026", "March 1 2026", "46082", "1772323200000"]
    rows = [[n, "A", time] for n, time in enumerate([*clear, "01/03/2026", "March", "7"])]
    run = ciagent("import", save(delimited([["id", "answer", "timestamp"], *rows])))
    assert (run.code, run.text.count("unreadable or ambiguous")) == (0, 1)
    times = [row["started_at"] for row in sql("FROM traces ORDER BY 1")]
    assert times == ["2026-03-01T00:00:00"] * len(clear) + [None] * 3


def test_mapped_and_joined_columns(ciagent, sql):
    rows = [
        {"n": 1, "swapped": flag, "judge": "gpt", "prompt": "cot", "try": 2, "ok": True, "ms": 5}
        for flag in (True, False)
    ]
    roles = ["id=n+swapped", "judge=judge+prompt", "Repeat=TRY", "verdict=ok"]
    assert ciagent("import", write("t.jsonl", *rows), *(f"--column={r}" for r in roles)).code == 0
    assert sql("SELECT trace_id, judge, repeat, attributes FROM judgments ORDER BY 1") == [
        {"trace_id": f"t:1+{flag}", "judge": "gpt+cot", "repeat": 2, "attributes": '{"ms":5}'}
        for flag in ("false", "true")
    ]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("verdict=verdcit", "no column 'verdcit' for --column verdict"),
        ("verdct=verdict", "Did you mean 'verdict'?"),
        ("verdict", "ROLE=NAME"),
    ],
)
def test_a_wrong_column_stores_nothing(option, message, ciagent):
    run = ciagent("import", save(delimited()), "--column", option)
    assert (run.code, message in run.text, Path(".ciagent").exists()) == (2, True, False)


def test_without_ids_equal_rows_are_one_answer_and_their_verdicts_repeats(ciagent, sql):
    table = save("question,answer,verdict\nQ,A,pass\nQ,A,\nQ,A,maybe\nQ,B,fail\n")
    for _ in range(2):
        assert ciagent("import", table).code == 0
    found = sql(
        "SELECT answer, verdict FROM judgments JOIN traces USING (trace_id) ORDER BY 1, repeat"
    )
    assert [tuple(row.values()) for row in found] == [
        *[("A", "pass"), ("A", "error"), ("A", "error")],
        ("B", "fail"),
    ]


def test_bare_verdicts_and_labels_are_an_answer_each(ciagent, sql):
    assert ciagent("import", save("verdict,label\n1,1\n1,1\n0,1\n")).code == 0
    assert len(sql("FROM labels")) == 3


def test_scores_need_a_cutoff_and_can_be_given_another(ciagent, sql):
    table = save("id;verdict\na;1\nb;3,5\nc;5\n")
    run = ciagent("import", table)
    assert (run.code, "--pass-at" in run.text, Path(".ciagent").exists()) == (2, True, False)
    for option, passing in (
        ("--pass-at=3.5", "bc"),
        ("--pass-at=4", "c"),
        ("--pass-below=3.5", "a"),
    ):
        assert ciagent("import", table, option).code == 0
        found = sql("SELECT trace_id FROM judgments WHERE verdict = 'pass' ORDER BY 1")
        assert "".join(row["trace_id"][-1] for row in found) == passing
    assert len(sql("FROM judgments")) == 3


def test_a_second_judge_joins_the_same_answers(ciagent, sql):
    table = save("id,answer,gpt,claude\n1,A,pass,fail\n")
    for judge in ("gpt", "claude"):
        run = ciagent("import", table, "--column", f"verdict={judge}", "--format", "json")
    assert run.json["traces"] == {"new": 0, "updated": 0, "already_stored": 1}
    assert [row["judge"] for row in sql("FROM judgments ORDER BY judge")] == ["claude", "gpt"]


@pytest.mark.slow
def test_a_new_run_under_an_old_name_never_inherits_verdicts(ciagent, sql):
    assert ciagent("import", save("id,answer,verdict\n1,A,pass\n2,B,pass\n")).code == 0
    run = ciagent("import", save("id,answer,verdict\n1,Other,fail\n2,B,fail\n"))
    assert (run.code, run.text.count("--dataset")) == (1, 2)
    assert ciagent("import", "t.csv", "--dataset", "second").code == 0
    assert [row["verdict"] for row in sql("FROM judgments ORDER BY 1")] == ["fail"] * 2 + [
        "pass"
    ] * 2


def test_labels_can_be_corrected_but_not_contradictory(ciagent, sql):
    assert ciagent("import", save("id,label\n1,pass\n")).code == 0
    run = ciagent("import", save("id,label\n1,fail\n2,pass\n2,fail\n3,unsure\n"))
    assert "labelled both pass and fail" in run.text
    assert "t.csv:5: the label 'unsure'" in run.text
    assert sql("SELECT trace_id, label FROM labels") == [{"trace_id": "t:1", "label": "fail"}]


def test_verdicts_on_imported_traces(ciagent, imported, sql):
    imported(otlp(Talk()))
    assert ciagent("import", save(f"Trace ID,verdict,label\n{Talk.trace_id},yes,no\n")).code == 0
    [row] = sql(JOINED)
    assert (row["answer"], row["verdict"], row["label"]) == (Talk.answer, "pass", "fail")


def test_each_case_and_run_is_its_own_attempt(ciagent, sql):
    table = save("case,run,answer,passed\nq,1,Same,true\nq,2,Same,false\nq,3,Same,\n")
    for _ in range(2):
        assert ciagent("import", table).code == 0
    assert [row["status"] for row in sql("FROM attempts ORDER BY run")] == ["pass", "fail", "error"]
    assert (len(sql("FROM traces")), len(sql("FROM runs"))) == (3, 1)
