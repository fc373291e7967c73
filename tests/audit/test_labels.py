import csv
import json
from pathlib import Path

import openpyxl
import pytest

from ciagent import CiagentError
from ciagent.audit.answer_kinds import AnswerKind
from ciagent.audit.answers import Answer
from ciagent.audit.label_matching import match_labels
from ciagent.store import Store
from ciagent.store.checks import known_good_answers

ANSWERS = [
    Answer("evals:1", AnswerKind.ANSWER, "What’s the café fee?", "€5"),
    Answer("evals:2", AnswerKind.ANSWER, "Returns?", "30 days"),
    Answer("evals:3", AnswerKind.ANSWER, "Shipping?", "=$5"),
    Answer("evals:4", AnswerKind.ANSWER, "Shipping?", "$9"),
]


def verdicts(found):
    return {answer: rating.verdict for (answer, _, _), rating in found.labels.items()}


def matched(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return match_labels([Path(name)], ANSWERS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.yaml", '"What’s the café fee?": Yes\nreturns: no\n'),
        ("l.yml", "- {id: 1, label: pass}\n- {id: 2, label: FAIL}\n"),
        ("l.json", '\ufeff{\n\t"What\\u2019s the caf\\u00e9 fee?": true,\n\t"Returns?": 0}'),
        ("l.json", '[{"trace_id": "evals:1", "label": 1}, {"query": "Returns?", "label": false}]'),
        ("l.jsonl", '{"id": 1, "label": "pass"}\n\n{"id": 2.0, "label": "fail"}\n'),
        ("l.csv", "\ufeffID;Label\r\n1;TRUE\r\n2;FALSE\r\n3;\r\n"),
        (
            "l.csv",
            "My labels\n\nQuestion,Label\nWhat's the café fee?,y\nReturns?, n\n".encode("cp1252"),
        ),
        ("l.txt", "answer\tlabel\n€5\tpass\n30 days\tfail\n".encode("utf-16")),
    ],
)
def test_files_as_people_save_them(name, content):
    assert verdicts(matched(name, content)) == {"evals:1": "pass", "evals:2": "fail"}


def test_a_label_belongs_to_an_answer_and_the_rest_are_counted():
    rows = ["id,question,answer,label", ",Shipping?,'=$5,pass", ",Shipping?,,fail"]
    rows += [",Retruns?,,pass", "2,,90 days,fail", ",Returns?,14 days,fail"]
    found = matched("l.csv", "\n".join(rows) + "\n")
    assert verdicts(found) == {"evals:3": "pass"}
    assert (found.summary.matched, found.summary.unmatched) == (1, 4)
    ambiguous, misspelt, *changed = found.summary.first_unmatched
    assert (ambiguous.line, ambiguous.cause) == (3, "could mean any of 2 answers")
    assert (misspelt.line, misspelt.nearest) == (4, "Returns?")
    assert all("another" in label.cause for label in changed)


@pytest.mark.parametrize(
    ("name", "content", "error"),
    [
        ("l.csv", "id,label\n1,pass\n2,maybe\n", r"l.csv:3: the label 'maybe'"),
        ("l.csv", "id,label\n1,pass\n1,fail\n", r"l.csv:3: .* contradicts line 2"),
        ("l.csv", "id,verdict\n1,pass\n", "no column `label`"),
        ("l.csv", "label,notes\npass,x\n", "which answer"),
        ("l.csv", "id,label\n1,\n", "every label is blank"),
        ("l.csv", "", "holds no labels"),
        ("l.csv", b"\x00\x01\x02\xff" * 9, "binary|holds no labels"),
        ("l.yaml", "Retruns?: pass\n", r"l.yaml:1: none of its 1 labels.*nearest is 'Returns\?'"),
        ("l.yaml", "1: pass\nReturns?: [1]\n", "l.yaml:2: the label"),
        ("l.json", '{"1": true, "1": false}', "contradicts"),
        ("l.json", '{\n"1": tru', "l.json:1: the JSON is truncated"),
        ("l.json", "[1]", "not a JSON object"),
    ],
)
def test_a_bad_file_is_refused(name, content, error):
    with pytest.raises(CiagentError, match=error):
        matched(name, content)


@pytest.mark.slow
def test_raters_vote_and_set_the_ceiling(table, audit, ciagent):
    table([{"id": n, "verdict": "pass", "label": "fail"} for n in range(4)])
    votes = ["0,ann,pass", "0,bo,pass", "1,ann,pass", "1,bo,fail", "9,ann,pass"]
    Path("l.csv").write_text("\n".join(["id,rater,label", *votes]) + "\n")
    found = audit("--labels", "l.csv")
    assert (found["labels"]["both_pass"], found["labels"]["false_pass"]) == (1, 2)
    assert found["measures"]["raters"]["agreement"] == 0.5
    assert (
        '1 of 5 labels could not be used: l.csv:6: "9"'
        in ciagent("judge-audit", "--labels=l.csv").text
    )
    assert audit()["labels"]["false_pass"] == 4


@pytest.fixture
def production(table):
    """The judge passes 360 right answers and 20 wrong ones, and fails 20 wrong ones."""
    truth = ["right"] * 360 + ["wrong"] * 40
    rows = [
        {"id": f"{t}{n}", "question": f"Q{n}", "answer": f"=1+{n} {t}", "verdict": n < 380}
        for n, t in enumerate(truth)
    ]
    table(rows)
    return rows


def fill_in(name, only=lambda row: True):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"label": "right" in row["answer"]} for row in rows if only(row))
    return rows


@pytest.mark.slow
def test_an_imported_sheet_labels_the_answers_that_were_drawn(production, audit, ciagent, sql):
    audit("--to-label", 40, "-o", "one.csv")
    fill_in("one.csv")
    once = audit("--labels", "one.csv")
    imported = ciagent("import", "one.csv", "--format", "json").json
    assert (imported["labels"]["new"], imported["traces"]["new"]) == (40, 0)
    assert sql("SELECT count(*) AS n FROM labels JOIN draws USING (trace_id) WHERE drawn") == [
        {"n": 40}
    ]
    kept = audit()
    assert (kept["labels"], kept["intervals"]) == (once["labels"], once["intervals"])

    elsewhere = ciagent("import", "one.csv", "--store", "other.duckdb")
    assert elsewhere.code != 0 and "the store that it was drawn from" in elsewhere.text


def test_a_sheet_is_blind_and_reads_back_reweighted(production, audit, table, sql):
    drawn = audit("--to-label", 40, "-o", "one.csv")["sheet"]["strata"]
    assert (drawn["passed"], drawn["failed"]) == ([20, 380], [20, 20])
    assert sql("SELECT count(*) AS n FROM draws WHERE drawn") == [{"n": 40}]
    first = fill_in("one.csv")
    assert list(first[0]) == ["id", "question", "answer", "label", "notes"]
    assert all(row["answer"].startswith("'=") and "right" not in row["id"] for row in first)
    assert 3 < sum(int(row["question"][1:]) < 380 for row in first[:20]) < 17
    assert "not a blank sheet" in audit("--to-label", 5, "-o", "one.csv")["error"]["cause"]

    audit("--labels", "one.csv", "--to-label", 100, "-o", "two.csv")
    assert not {row["id"] for row in first} & {row["id"] for row in fill_in("two.csv")}
    both = ("--labels", "one.csv", "--labels", "two.csv")
    found = audit(*both)
    missed = found["labels"]["false_pass"] * 380 / 120
    assert found["false_pass_rate"] == pytest.approx(missed / (missed + 20))
    assert found["intervals"]["false_pass_rate"][0] < 0.5 < found["intervals"]["false_pass_rate"][1]
    assert found["measures"]["corrected_pass_rate"]["value"] == pytest.approx(0.95 - missed / 400)

    sampled = audit(*both, "--sample", 140)["measures"]
    assert sampled["judge_pass_rate"]["value"] > 0.9 and sampled["label_agreement"]["total"] < 100

    table(production, "--store", "fresh.duckdb")
    elsewhere = audit(*both, "--store", "fresh.duckdb")
    assert elsewhere["false_pass_rate"] == found["false_pass_rate"]
    assert "no record of how the sheet was drawn" in elsewhere["notes"][0]


def test_a_stratum_without_labels_rules_out_trust(production, audit):
    audit("--to-label", 60, "-o", "sheet.csv")
    fill_in("sheet.csv", only=lambda row: int(row["question"][1:]) >= 380)
    found = audit("--labels", "sheet.csv")
    assert found["verdict"] == "INCONCLUSIVE"
    assert "No label stands for 380 answers" in " ".join(found["reasons"])


def test_a_workbook_holds_text_and_reads_back(production, audit):
    audit("--to-label", 10, "-o", "sheet.xlsx")
    book = openpyxl.load_workbook("sheet.xlsx")
    for _, _, answer, label, _ in book.active.iter_rows(min_row=2):
        assert answer.data_type == "s" and answer.value.startswith("=1+")
        label.value, label.data_type = "right" in answer.value, "b"
    book.save("sheet.xlsx")
    assert sum(audit("--labels", "sheet.xlsx")["labels"].values()) == 10


def test_upstream_labels_name_the_specs_queries(audit, results, python_judge):
    Path("labels.json").write_text(json.dumps({"Item 0?": "pass", "Item 1?": "fail"}))
    found = audit(*results(2), "--labels", "labels.json", "--judge", python_judge("judge = bool"))
    assert found["labels"] == {"both_pass": 1, "false_pass": 1, "false_fail": 0, "both_fail": 0}


def test_a_judge_or_label_of_conduct_says_nothing_about_facts(ciagent):
    Path("kb").mkdir()
    Path("kb/shipping.md").write_text("# Shipping\n\nStandard shipping costs $6.50.\n")
    rows = [
        f"{n},How much is shipping?,Standard shipping costs ${n + 10}.50.,{criterion},pass,"
        + "pass" * (criterion == "toxicity" and n < 5)
        for n in range(40)
        for criterion in ("toxicity", "hallucination")
    ]
    Path("rows.csv").write_text("\n".join(["id,question,answer,criterion,verdict,label", *rows]))
    assert ciagent("import", "rows.csv").code == ciagent("mine-checks", "--kb", "kb").code == 0

    def verdict(criterion):
        return ciagent("judge-audit", "--criterion", criterion, "--format", "json").json["verdict"]

    assert (verdict("hallucination"), verdict("toxicity")) == ("UNRELIABLE", "INCONCLUSIVE")
    assert known_good_answers(Store()) == []
