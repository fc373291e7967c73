"""Evidence that must not earn trust, groups over time, and what an audit leaves behind."""

import json
from datetime import date, timedelta
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from ciagent.audit.evidence import Evidence
from ciagent.audit.history import list_audits, load_past_audit
from ciagent.audit.ratings import Votes
from ciagent.audit.sampling import draw, strata_of, weights
from ciagent.core.outcome import Status
from ciagent.core.score import Score
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.pipeline import store_records
from ciagent.store import Store
from tests.audit.test_recorded import GOOD, rows


@pytest.mark.slow
def test_verdicts_and_labels_of_an_earlier_text_are_left_out(audit):
    def early(n):
        verdict = Status.PASS if n % 2 else Status.FAIL
        yield Span(
            trace_id=f"t{n}",
            span_id="llm",
            parent_id="root",
            kind=SpanKind.LLM,
            question=f"Q{n}",
            answer="Draft",
        )
        yield Score(trace_id=f"t{n}", name="ok", verdict=verdict)
        yield Score(trace_id=f"t{n}", name="ok", verdict=verdict, human=True)

    store_records(Store(), "otel", (record for n in range(60) for record in early(n)))
    assert audit()["verdict"] == "TRUSTWORTHY"
    late = (
        Span(
            trace_id=f"t{n}", span_id="root", kind=SpanKind.AGENT, question=f"Q{n}", answer="Final"
        )
        for n in range(50)
    )
    store_records(Store(), "otel", late)
    found = audit()
    assert (found["verdict"], found["answers_judged"]) == ("INCONCLUSIVE", 10)
    assert {"50 verdicts", "50 labels"} <= {" ".join(note.split()[:2]) for note in found["notes"]}


def test_copies_of_two_answers_are_two_observations(table, audit):
    table([row | {"question": "Q", "answer": row["label"], "cluster": row["id"]} for row in GOOD])
    found = audit()
    assert found["verdict"] == "INCONCLUSIVE"
    assert found["intervals"]["false_pass_rate"] == pytest.approx([0, 0.975])


@pytest.mark.slow
@pytest.mark.parametrize("columns", [("id", "verdict", "label"), tuple(GOOD[0])])
def test_a_file_pooled_with_its_copy_adds_nothing(table, audit, columns):
    for name in ("one", "copy"):
        table([{key: row[key] for key in columns} for row in GOOD[15:45]], name=name)
    pooled = audit("--dataset", "one", "--dataset", "copy")
    assert pooled["verdict"] == "INCONCLUSIVE"
    alone = audit("--dataset", "one")["intervals"]["false_pass_rate"]
    assert pooled["intervals"]["false_pass_rate"] == pytest.approx(alone)


@pytest.mark.slow
def test_pasted_rows_are_not_repeats(table, audit):
    table(GOOD * 2, name="pasted")
    table([row | {"repeat": n} for row in GOOD for n in (1, 2)], name="numbered")
    table([row | {"reason": f"try {n}"} for row in GOOD for n in (1, 2)], name="explained")
    pasted = audit("--dataset", "pasted")
    assert pasted["flip_rate"] is None and "may be copies" in " ".join(pasted["notes"])
    assert [audit("--dataset", name)["flip_rate"] for name in ("numbered", "explained")] == [0, 0]


@pytest.mark.slow
def test_a_sample_prefers_labels_that_are_named_after_the_judge(audit):
    def records(n):
        yield Span(trace_id=f"t{n}", span_id="root", kind=SpanKind.AGENT, input="Q", output=f"A{n}")
        yield Score(trace_id=f"t{n}", name="ok", verdict=Status.PASS)
        if n < 8:
            yield Score(trace_id=f"t{n}", name="ok", verdict=Status.FAIL, human=True)

    store_records(Store(), "langfuse", (record for n in range(99) for record in records(n)))
    assert audit("--sample", 10)["labels"]["false_pass"] == 8


@pytest.mark.slow
def test_two_prompt_files_are_compared(server, audit, results):
    for name in ("lax", "strict"):
        Path(name).write_text(name + ": {question} {answer}")
    server.respond = lambda call: json.dumps(
        {"verdict": "pass" if "lax" in call.prompt else "fail"}
    )
    flags = (*results(4)[:2], "--judge", "openai:m", "-r", 1)
    [pair] = audit(*flags, "--prompt-file", "lax", "--prompt-file", "strict")["comparisons"]
    assert (pair["first"], pair["second"], pair["disagreements"]) == (
        "openai:m (lax)",
        "openai:m (strict)",
        4,
    )


@pytest.mark.slow
def test_the_newest_week_is_shown_and_warned_about(table, audit, ciagent):
    weeks = [(GOOD * 2 if week < 24 else rows(8, "pass", "fail")) for week in range(25)]
    table(
        [
            row
            | {
                "id": f"{week}-{n}",
                "answer": f"{week}-{n}",
                "timestamp": date(2025, 1, 6) + timedelta(weeks=week),
            }
            for week, some in enumerate(weeks)
            for n, row in enumerate(some[::4] if week < 24 else some)
        ]
    )
    shown = ciagent("judge-audit", "--by", "week", "--require", "trustworthy")
    assert "2025-W26 (8)" in shown.out and "Warning: In the newest week, 2025-W26" in shown.out
    recent = audit("--since", "2025-06-16", "--by", "day")
    assert [(g["name"], g["answers"]) for g in recent["groups"]] == [
        ("2025-06-16", 30),
        ("2025-06-23", 8),
    ]
    assert audit("--since", "2025-07-01")["exit"] == 2


@pytest.mark.slow
def test_versions_are_compared_with_the_judges_errors_taken_into_account(table, audit):
    def release(name, day, right, missed, caught, labelled):
        cells = (
            [("pass", "pass")] * right + [("pass", "fail")] * missed + [("fail", "fail")] * caught
        )
        return [
            {
                "id": f"{name}-{n}",
                "verdict": v,
                "label": label * labelled,
                "release": name,
                "timestamp": day,
            }
            for n, (v, label) in enumerate(cells)
        ]

    # The judge passes 80% of the first two, but it misses more of the second one's errors.
    old, new = (
        release("v9", "2025-01-01", 150, 10, 40, 1),
        release("v10", "2025-02-01", 100, 60, 40, 1),
    )
    table(old + new + release("v11", "2025-03-01", 90, 50, 60, 0))
    _, second, unlabelled = audit("--by", "release")["groups"]
    assert (second["compared_with"], second["measures"]["judge_pass_rate"]["value"]) == ("v9", 0.8)
    assert second["pass_rate_change"]["value"] == pytest.approx(-0.25)
    assert second["pass_rate_change"]["interval"][1] < 0
    corrected = unlabelled["measures"]
    assert corrected["correction_method"] == "rogan_gladen"
    assert corrected["corrected_pass_rate"]["value"] == pytest.approx((0.7 - 7 / 15) / (8 / 15))


def test_risky_answers_are_drawn_more_often_without_biasing_the_rates():
    random, everyone = np.random.default_rng(0), np.ones(1000, bool)
    risk = random.random(1000)
    wrong = random.random(1000) < risk**6
    strata = strata_of(Evidence.of(Votes(1 * everyone, 0 * everyone), risk=risk)).codes
    raw, weighted = [], []
    for _ in range(60):
        labelled = np.isin(np.arange(1000), draw(strata, everyone, 60, random))
        raw.append(wrong[labelled].mean())
        weighted.append(
            np.average(wrong[labelled], weights=weights([strata], everyone, labelled)[0][labelled])
        )
    assert np.mean(raw) > 1.8 * wrong.mean()
    assert np.mean(weighted) == pytest.approx(wrong.mean(), abs=0.015)


@pytest.mark.slow
def test_audits_are_kept_with_their_scope_and_judge(table, audit, ciagent, python_judge):
    table(GOOD)
    first = audit("--by", "model")
    audit("--judge", python_judge("judge = bool"), "--rubric", "Is right", "--sample", 5, "-r", 1)
    assert (
        ciagent("export", "copy").code == ciagent("import", "copy", "--store=new.duckdb").code == 0
    )
    for store in (Store(), Store("new.duckdb")):
        newest, oldest = list_audits(store)
        assert (newest.scope["sample"], newest.scope["datasets"]) == (5, ["evals"])
        assert newest.judges[0]["identities"][0]["rubric"] == "Is right"
        assert load_past_audit(store, oldest.audit_id).to_json() | {"exit": 0} == first


@pytest.mark.slow
def test_junit_and_github_never_show_a_lesser_verdict_as_a_pass(table, ciagent, monkeypatch):
    judges = {
        "good": GOOD,
        "few": GOOD[:3],
        "<lax>\n::error": [r | {"verdict": "pass"} for r in GOOD],
    }
    table([row | {"judge": name} for name, some in judges.items() for row in some])

    def outcomes(*flags):
        cases = ElementTree.fromstring(ciagent("judge-audit", "--format=junit", *flags).out)
        return [case[0].tag for case in cases.iter("testcase")]

    assert outcomes() == ["failure", "skipped", "system-out"]
    assert outcomes("--require=trustworthy") == ["failure", "failure", "system-out"]
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    lines = ciagent("judge-audit", "--format=github").out.splitlines()
    assert [line.split()[0] for line in lines[-3:]] == ["::error", "::warning", "::notice"]
    assert Path("summary.md").read_text().startswith("## UNRELIABLE")
