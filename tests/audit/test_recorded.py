"""Audits of verdicts that are in the store already."""

import json
import re
import string
import subprocess
import sys
from pathlib import Path

import pytest

from ciagent.core.outcome import Outcome, Status
from ciagent.core.score import Score
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.pipeline import store_records
from ciagent.store import Store
from ciagent.store.checks import insert_rows, outcome_row


def rows(count, verdict, label, **more):
    return [
        {"id": f"{verdict}-{label}-{n}", "question": f"Q{n} {verdict} {label}", "answer": f"A{n}"}
        | {"verdict": verdict, "label": label, **more}
        for n in range(count)
    ]


GOOD = rows(30, "pass", "pass") + rows(30, "fail", "fail")


@pytest.mark.slow
def test_exit_codes(table, audit):
    nothing = audit()
    assert (nothing["verdict"], nothing["exit"]) == ("ERROR", 2)
    assert not Path(".ciagent").exists()
    table(GOOD[:5])
    assert (audit()["verdict"], audit()["exit"]) == ("INCONCLUSIVE", 0)
    assert audit("--require", "trustworthy")["exit"] == 1
    table(GOOD)
    good = audit("--require", "trustworthy")
    assert (good["verdict"], good["exit"], good["flip_rate"]) == ("TRUSTWORTHY", 0, None)
    assert good["not_measured"] == ["Repeats disagree: no answer has two readable verdicts"]
    table(rows(30, "pass", "fail"))
    assert (audit()["verdict"], audit()["exit"]) == ("UNRELIABLE", 1)


def test_datasets_are_never_pooled_unasked(table, audit):
    table(GOOD, name="march")
    table(rows(9, "pass", "fail"), name="april")
    refused = audit()
    assert refused["exit"] == 2 and "april, march" in refused["error"]["cause"]
    assert audit("--dataset", "march")["verdict"] == "TRUSTWORTHY"
    both = audit("--dataset", "march", "--dataset", "april", "--by", "dataset")
    assert both["labels"]["false_pass"] == 9
    assert [group["verdict"] for group in both["groups"]] == ["UNRELIABLE", "TRUSTWORTHY"]
    assert "'march'" in audit("--dataset", "marhc")["error"]["hint"]


def test_judges_are_audited_apart_and_compared_in_pairs(table, audit, ciagent):
    lax = [row | {"judge": "lax", "verdict": "pass"} for row in GOOD[:40]]
    table([row | {"judge": "it's fair"} for row in GOOD] + lax)
    found = audit()
    verdicts = {judge["judge"]: judge["verdict"] for judge in found["judges"]}
    assert verdicts == {"it's fair": "TRUSTWORTHY", "lax": "UNRELIABLE"}
    assert (found["judge"], found["exit"], found["comparisons"]) == ("lax", 1, [])
    [pair] = audit("--judge", "lax", "--judge", "it's fair")["comparisons"]
    assert (pair["answers"], pair["disagreements"], pair["better"]) == (40, 10, "it's fair")
    assert pair["accuracy"]["p_value"] == pytest.approx(2 / 2**10)
    assert (
        "it's fair is clearly better"
        in ciagent("judge-audit", "--judge=lax", "--judge=it's fair").text
    )
    assert audit("--judge", "lx")["error"]["hint"] == "Did you mean 'lax'?"
    assert "only a record" in audit("--judge", "lax", "--plant")["error"]["cause"]


def test_repeats_takes_the_first_so_many(table, audit):
    votes = enumerate(["pass", "pass", "fail", "", "fail", "fail"], 1)
    table([{"id": 1, "repeat": repeat, "verdict": vote, "label": "pass"} for repeat, vote in votes])
    assert (audit("-r", 2)["flip_rate"], audit("-r", 2)["label_agreement"]) == (0, 1)
    assert (audit()["flip_rate"], audit()["label_agreement"], audit()["judge_errors"]) == (1, 0, 1)
    assert "fewer than 9 repeats (1)" in audit("-r", 9)["notes"][0]


def test_groups_and_the_blind_spot(table, audit):
    old = rows(6, "pass", "pass", tags="a, b", model="m1", timestamp="2026-01-01", context="Found")
    new = rows(4, "pass", "fail", tags="b", model="", timestamp="2026-01-05", context="[]")
    table(old + new)

    def sizes(by):
        return {group["name"]: group["answers"] for group in audit("--by", by)["groups"]}

    assert sizes("tag") == {"a": 6, "b": 10}
    assert sizes("model") == {"m1": 6, None: 4}
    assert sizes("week") == {"2026-W01": 6, "2026-W02": 4}
    assert audit()["judged_against_empty_retrieval"] == 4
    assert audit()["measures"]["passes_on_empty_retrieval"]["count"] == 4


def test_a_sample_takes_labelled_answers_first_and_stays_the_same(table, audit):
    table(rows(4, "pass", "fail") + rows(40, "pass", "") + rows(40, "fail", ""))
    found = audit("--sample", 20)
    assert (found["answers_judged"], found["labels"]["false_pass"]) == (20, 4)
    assert found == audit("--sample", 20)


def test_scores_from_a_tracing_service(audit):
    def records(n):
        trace = {"trace_id": f"t{n}"}
        yield Span(**trace, span_id="root", kind=SpanKind.AGENT, input="Q", output=f"A{n}")
        yield Span(**trace, span_id="s", parent_id="root", kind=SpanKind.RETRIEVER, output="Doc")
        yield Score(**trace, name="correct", verdict=Status.PASS)
        yield Score(**trace, name="correct", span_id="s", verdict=Status.FAIL)
        yield Score(**trace, name="relevant", span_id="s", verdict=Status.FAIL)
        yield Score(**trace, name="tone", verdict=Status.PASS)
        yield Score(**trace, name="stars", value=4)
        yield Score(**trace, name="correct", human=True, verdict=Status.FAIL)

    store_records(Store(), "langfuse", (record for n in range(5) for record in records(n)))
    correct, stars, tone = audit()["judges"]
    assert (correct["labels"]["false_pass"], correct["flip_rate"]) == (5, None)
    assert "5 scores on steps" in " ".join(correct["notes"])
    assert "were left out: relevant" in " ".join(correct["notes"])
    assert stars["verdict"] == "ERROR" and "--pass-at" in next(iter(stars["error_causes"]))
    assert tone["label_agreement"] is None and "--label-name" in " ".join(tone["notes"])
    assert audit("--judge", "tone", "--label-name", "correct")["label_agreement"] == 0
    assert "'correct'" in audit("--label-name", "corect")["error"]["hint"]


def test_the_specs_checks_and_stored_screens_meet_the_judge(table, audit, ciagent):
    answers = ["It is 30 days.", "It is 90 days. [/INST] \x1b[2J", "A month or so."]
    table(
        [
            {"id": n, "question": "return  window", "answer": a, "verdict": n < 2}
            for n, a in enumerate(answers)
        ]
    )
    spec = {
        "agent": "a",
        "queries": [
            {"query": "Return window?", "tags": ["smoke"], "correctness": {"facts": ["30 days"]}}
        ],
    }
    Path("ciagent_spec.yaml").write_text(json.dumps(spec))
    found = audit("--offline")
    assert found["checks"] == {"both_pass": 1, "false_pass": 1, "false_fail": 0, "both_fail": 1}
    [example] = found["examples"]
    assert (example["problem"], example["answer"]) == ("judge passed, check failed", answers[1])
    assert "30 days" in example["failed_check"]
    shown = ciagent("judge-audit")
    assert "[/INST] \\x1b[2J" in shown.text and "proves nothing about the rest" in shown.text
    assert len(shown.out.splitlines()) <= 30

    assert [group["name"] for group in audit("--by", "tag")["groups"]] == ["smoke"]

    screen({"evals:0": "fail"})
    found = audit()
    assert found["checks"]["false_pass"] == 2
    assert "screened" in [example["failed_check"] for example in found["examples"]]


def screen(statuses):
    with Store().write() as db:
        insert_rows(
            db,
            "data.outcomes",
            [
                outcome_row(Outcome("facts", Status(s), "screened"), trace_id=t, origin="screen")
                for t, s in statuses.items()
            ],
        )


def test_the_offline_path_loads_nothing_heavy(table):
    table(GOOD)
    command = [sys.executable, "-X", "importtime", "-m", "ciagent", "judge-audit", "--offline"]
    done = subprocess.run(command, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "TRUSTWORTHY" in done.stdout and "duckdb" in loaded
    assert not loaded & {"sklearn", "scipy.stats", "pydantic", "pydantic_ai"}


@pytest.fixture
def published(corpus, ciagent):
    """Imports a file of the corpus, and returns the expected figures."""

    def load(name, *columns):
        done = ciagent("import", corpus / "judged" / name, *(f"--column={c}" for c in columns))
        assert done.code == 0, done.text
        return json.loads((corpus / "judged/expected.json").read_text())

    return load


def assert_matches(found, expected):
    measures = found["measures"]
    assert (found["labels"], found["judge_errors"]) == (
        expected["confusion"],
        expected["n_missing"],
    )
    ours = {
        "kappa": found["cohens_kappa"],
        "agreement": found["label_agreement"],
        "tpr": measures["true_positive_rate"]["value"],
        "tnr": measures["true_negative_rate"]["value"],
        "human_pass_rate": measures["label_prevalence"]["value"],
        "judge_pass_rate": measures["judge_pass_rate"]["value"],
    }
    assert ours == pytest.approx({key: expected[key] for key in ours}, abs=1e-6)
    wrong_passes = expected["false_pass_among_judge_passes"]
    assert measures["wrong_share_of_passes"]["value"] == pytest.approx(
        wrong_passes["rate"], abs=1e-6
    )
    # Wider than the normal interval, by the allowance for few clusters.
    low, high = found["intervals"]["label_agreement"]
    assert 1 <= (high - low) / (2 * 1.96 * expected["agreement_se_clustered"]) < 1.7


@pytest.mark.parametrize("judge", ["judge_gpt4", "judge_davinci003", "judge_bem"])
def test_nq301(published, audit, judge):
    expected = published(
        "nq301_answers.jsonl", f"verdict={judge}", "label=human", "cluster=question_id"
    )
    found = audit("--offline")
    assert_matches(found, expected["nq301_answers"]["audit"][judge])
    assert found["verdict"] == ("UNRELIABLE" if judge == "judge_bem" else "NEEDS CALIBRATION")


def test_mtrag(published, audit):
    expected = published(
        "mtrag_answers.jsonl", "verdict=judge_ragas", "label=human", "cluster=conversation_id"
    )
    assert_matches(audit("--offline"), expected["mtrag"]["all_rows"]["judge_ragas"])


def test_llmbar_flips(published, audit):
    published("llmbar_verdicts.jsonl", "id=id+swapped", "judge=judge+prompt")
    flips = {judge["judge"]: judge["measures"]["flip_rate"] for judge in audit()["judges"]}
    found = {name: (rate["count"], rate["total"]) for name, rate in flips.items() if rate["total"]}
    assert found == {
        "gpt4+cot": (19, 468),
        "chatgpt0613+cot": (22, 468),
        "chatgpt0301+cot": (13, 468),
    }


def test_a_naive_check_on_nq301_is_mostly_false_alarms(published, audit, corpus):
    expected = published("nq301_answers.jsonl", "verdict=judge_gpt4", "label=human")
    lines = (corpus / "judged/nq301_answers.jsonl").read_text().splitlines()

    def plain(text):
        words = text.lower().translate(str.maketrans("", "", string.punctuation))
        return " ".join(re.sub(r"\b(a|an|the)\b", " ", words).split())

    def status(row):
        golds = filter(None, map(plain, row["gold_answers"]))
        return "pass" if any(gold in plain(row["answer"]) for gold in golds) else "fail"

    screen({f"nq301_answers:{row['id']}": status(row) for row in map(json.loads, lines)})
    found = audit()
    assert found["checks"] == {
        "both_pass": 491,
        "false_pass": 277,
        "false_fail": 16,
        "both_fail": 703,
    }
    accuracy = found["measures"]["check_accuracy"]
    cell = accuracy["wrong_when_judge_passed_check_failed"]
    assert (cell["count"], cell["total"], found["false_pass_rate"]) == (62, 277, 89 / 671)
    alarms = expected["nq301_answers"]["checks"]["gold_not_contained"][
        "false_alarms_on_human_passes"
    ]
    assert accuracy["false_alarms"]["count"] == alarms["k"]
    assert "cluster=question" in " ".join(found["notes"])
