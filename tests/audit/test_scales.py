"""Audits of graded, categorical and pairwise judges, and of steps and sessions."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from ciagent.audit.evidence import Evidence
from ciagent.audit.pass_rates import pass_rates
from ciagent.audit.ratings import Votes
from ciagent.core.outcome import Status
from ciagent.core.score import Score
from ciagent.core.stats.rates import rate
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.pipeline import store_records
from ciagent.store import Store


def rows(pairs, **more):
    return [
        {
            "id": n,
            "question": f"Q{n}",
            "answer": f"A{n}",
            "verdict": verdict,
            "label": label,
            **more,
        }
        for n, (verdict, label) in enumerate(pairs)
    ]


def values(found, *keys):
    return [found["measures"][key]["value"] for key in keys]


@pytest.mark.slow
def test_a_graded_judge_at_any_cut_off(table, audit, ciagent):
    table(rows([(n, n) for n in range(1, 6)] * 20 + [(4, 3)] * 10), "--scale", "1-5")
    found = audit()
    assert (found["scale"], found["verdict"], found["false_pass_rate"]) == (
        "graded",
        "TRUSTWORTHY",
        None,
    )
    assert values(found, "mae", "bias", "label_agreement") == pytest.approx(
        [1 / 11, 1 / 11, 10 / 11]
    )
    assert found["confusion"]["counts"][3] == [0, 0, 10, 20, 0]
    cut = audit("--pass-at", 4)
    assert (cut["judge_scale"]["pass_at"], cut["false_pass_rate"]) == (4, pytest.approx(1 / 7))
    assert [c["false_pass_rate"]["count"] for c in cut["measures"]["cutoffs"]] == [50, 30, 10, 0]
    assert [c["share_right"]["count"] for c in cut["measures"]["calibration"]] == [0, 0, 0, 20, 20]
    shown = ciagent("judge-audit", "--pass-at", 4).out
    assert "scores of 4 or more pass" in shown and len(shown.splitlines()) <= 40
    assert "data-calibration" in ciagent("judge-audit", "--pass-at=4", "--format=html").out
    assert "outside the scale" in audit("--pass-at", 7)["error"]["cause"]
    assert "outside the scale" in audit("--scale", "1-4")["error"]["cause"]
    assert "'verdict'" in audit("--pass-at", "verdcit=4")["error"]["hint"]


def test_a_sheet_is_read_on_the_judges_scale(table, audit):
    table(rows([(n % 5 + 1, "") for n in range(50)]), "--scale", "1-5")
    drawn = audit("--to-label", 30, "-o", "s.csv")["sheet"]["strata"]
    assert drawn == {"low scores": [10, 20], "middling scores": [10, 10], "high scores": [10, 20]}
    with Path("s.csv").open(encoding="utf-8-sig") as file:
        lines = [f"{r['id']},{int(r['answer'][1:]) % 5 // 2 * 2 + 1}" for r in csv.DictReader(file)]
    Path("l.csv").write_text("\n".join(["id,label", *lines, ""]))
    found = audit("--labels", "l.csv")
    assert (
        found["measures"]["large_error_rate"]["total"] == 30 and "reweighted" in found["notes"][0]
    )
    Path("l.csv").write_text("id,label\n1,5\n2,6\n")
    error = audit("--labels", "l.csv")["error"]
    assert (error["line"], "'6' is not on the scale 1-5" in error["cause"]) == (3, True)


def test_categories(table, audit):
    pairs = [("good", "good"), ("bad", "bad")] * 150 + [("good", "partial")] * 12
    table(rows(pairs), "--scale", "categories")
    found = audit()
    recall = {name: r["value"] for name, r in found["measures"]["recall"].items()}
    assert recall == {"bad": 1, "good": 1, "partial": 0}
    assert found["label_agreement"] > 0.95 and found["verdict"] == "UNRELIABLE"
    assert audit("--pass-values", "good,partial")["verdict"] == "TRUSTWORTHY"


@pytest.mark.slow
def test_a_live_judge_of_pairs_is_asked_in_both_orders(table, audit, python_judge):
    pair = {"answer_a": "short", "answer_b": "the longer"}
    table(
        [{"id": n, "question": f"Q{n}", **pair, "label": "B"} for n in range(40)],
        "--scale=pairwise",
    )
    keys = "label_agreement", "position_consistency", "first_shown_wins", "longer_wins", "flip_rate"
    first = audit("--judge", python_judge("judge = lambda case: 'A'"), "-r", 2)
    assert (values(first, *keys), first["verdict"]) == ([0.5, 0, 1, 0.5, 0], "UNRELIABLE")
    longer = python_judge("judge = lambda case: 'AB'[len(case.answer_b) > len(case.answer)]")
    found = audit("--judge", longer, "-r", 1)
    assert (values(found, *keys), found["verdict"]) == ([1, 1, 0.5, 1, None], "TRUSTWORTHY")
    assert [judge["scale"] for judge in audit()["judges"]] == ["pairwise", "pairwise"]


def test_always_choosing_the_first_earns_no_trust_if_the_better_is_always_first(table, audit):
    table([{"id": n, "verdict": "A", "label": "A"} for n in range(99)], "--scale", "pairwise")
    assert audit()["verdict"] == "INCONCLUSIVE"


@pytest.mark.slow
def test_a_live_graded_judge(table, audit, python_judge):
    table([{"question": "Q", "answer": n, "label": n % 5 + 1} for n in range(40)], "--scale=1-5")
    flags = "--judge", python_judge("judge = lambda case: int(case.answer) % 5 + 1"), "-r", 2
    found = audit(*flags, "--scale", "1-5")
    assert values(found, "weighted_kappa", "retest_spread") == pytest.approx([1, 0])
    cut = audit(*flags, "--scale", "1-5", "--pass-at", 4)
    assert (cut["spending"]["calls"], cut["labels"]["both_pass"]) == (0, 16)


def test_an_assumed_direction_is_shown_and_checked_against_the_labels(table, audit):
    scores = rows([(0.9, "fail"), (0.1, "pass")] * 30)
    table([{k: row[k] for k in ("id", "question", "answer", "label")} for row in scores])
    records = (
        Score(trace_id=f"evals:{r['id']}", name="quality", value=r["verdict"]) for r in scores
    )
    store_records(Store(), "langfuse", records)
    found = audit()
    assert found["judge_scale"]["assumed"] and "assumes" in " ".join(found["notes"])
    assert "point the other way" in found["reasons"][0]
    assert "--pass-below quality=0.5" in found["next_step"]
    assert audit("--pass-below", "quality=0.5")["verdict"] == "TRUSTWORTHY"


def test_steps_and_sessions_meet_the_labels_on_the_same_thing(audit, table):
    def records(n):
        trace = {"trace_id": f"t{n}"}
        yield Span(
            **trace,
            span_id="r",
            kind=SpanKind.AGENT,
            input="Q",
            output=f"A{n}",
            session_id=f"s{n // 2}",
        )
        yield Score(**trace, name="ok", verdict=Status.PASS)
        for step, label in (("a", Status.PASS), ("b", Status.FAIL)):
            yield Span(
                **trace, span_id=step, parent_id="r", kind=SpanKind.TOOL, output=f"{step}{n}"
            )
            yield Score(**trace, name="ok", span_id=step, verdict=Status.PASS)
            yield Score(**trace, name="ok", span_id=step, human=True, verdict=label)

    store_records(Store(), "langfuse", (record for n in range(6) for record in records(n)))
    table([{"session_id": f"s{n}", "judge": "done", "verdict": 0, "label": 1} for n in range(3)])
    found = {(judge["judge"], judge["level"]): judge for judge in audit()["judges"]}
    assert sum(found["ok", "answer"]["labels"].values()) == 0
    assert list(found["ok", "step"]["labels"].values()) == [6, 6, 0, 0]
    assert found["ok", "step"]["examples"][0]["answer"].startswith("b")
    assert list(found["done", "session"]["labels"].values()) == [0, 0, 3, 0]


@pytest.fixture
def published(corpus, ciagent):
    def load(name, *flags):
        done = ciagent("import", corpus / "judged" / name, *flags)
        assert done.code == 0, done.text
        return json.loads((corpus / "judged/expected_scales.json").read_text())

    return load


def assert_matches(found, expected):
    keys = [key for key in expected if key in found["measures"]]
    assert len(keys) >= len(expected) - 2
    assert values(found, *keys) == pytest.approx([expected[key] for key in keys], abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("judge", ["judge_argmax", "judge_expected"])
def test_llm_rubric(published, audit, judge):
    expected = published(
        "llm_rubric.csv", f"--column=verdict={judge}", "--column=label=human", "--scale=1-4"
    )
    by_criterion = {found["criterion"]: found for found in audit()["judges"]}
    assert len(by_criterion) == 9
    assert_matches(by_criterion["Q0"], expected["llm_rubric_Q0"][judge])


def test_llmbar_as_pairs(corpus, table, audit):
    lines = (corpus / "judged/llmbar_verdicts.jsonl").read_text().splitlines()
    table(
        [
            {k: r[k] for k in ("id", "judge", "swapped")}
            | {"verdict": r["judge_winner"], "label": r["human_winner"]}
            for r in map(json.loads, lines)
            if (r["subset"], r["prompt"]) == ("Natural", "vanilla")
        ],
        "--scale=pairwise",
    )
    expected = json.loads((corpus / "judged/expected_scales.json").read_text())
    found = {judge["judge"]: judge for judge in audit()["judges"]}
    for judge, figures in expected["llmbar_natural_vanilla"].items():
        assert_matches(found[judge], figures)
        assert found[judge]["flip_rate"] is None


def test_mtrag_auc(published, audit):
    flags = "--column=verdict=ragas_faithfulness", "--column=label=human", "--scale=0-1"
    expected = published("mtrag_answers.jsonl", *flags)
    assert_matches(audit(), expected["mtrag_ragas"])


@pytest.fixture
def nq301(corpus):
    return list(map(json.loads, (corpus / "judged/nq301_answers.jsonl").read_text().splitlines()))


@pytest.mark.slow
def test_the_annotator_test_on_nq301(corpus, nq301, table, audit):
    table(
        [
            {"id": r["id"], "verdict": r["judge_gpt4"], "rater": rater, "label": r[rater]}
            for r in nq301
            for rater in ("annotator1", "annotator2")
        ]
    )
    expected = json.loads((corpus / "judged/expected_scales.json").read_text())
    for epsilon in ("0.0", "0.1", "0.2"):
        figures = expected["nq301_alt_test_gpt4_annotators_1_and_2"][f"epsilon_{epsilon}"]
        found = audit("--epsilon", epsilon)["measures"]["alt_test"]
        assert {key: found[key] for key in figures} == pytest.approx(figures, abs=1e-6)


@pytest.mark.parametrize("useless", [False, True])
def test_the_corrected_pass_rate_on_nq301_with_100_labels(nq301, useless):
    random = np.random.default_rng(0)
    right, passed = (np.array([r[key] == "pass" for r in nq301]) for key in ("human", "judge_gpt4"))
    passed = random.permutation(passed) if useless else passed
    intervals, alone = [], []
    for _ in range(150):
        labelled = random.permutation(len(right)) < 100
        labels = Votes(1 * (labelled & right), 1 * (labelled & ~right))
        e = Evidence.of(Votes(1 * passed, 1 * ~passed), labels=labels)
        intervals.append(pass_rates(e).corrected.estimate.interval)
        alone.append(np.ptp(rate(right, labelled, e.design).interval))
    low, high = np.transpose(intervals)
    assert np.mean((low <= right.mean()) & (right.mean() <= high)) >= 0.93
    assert np.mean(high - low) <= (np.mean(alone) if useless else 0.16)
