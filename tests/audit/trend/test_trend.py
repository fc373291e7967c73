import csv
from datetime import date, timedelta
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import ciagent as package
from benchmarks.trend import simulate
from ciagent.audit.trend import recheck
from ciagent.cli.schemas import schemas
from ciagent.core.stats.drift import Cause, Series, latest_change

JSON = ("--format", "json")
MONDAY = date(2026, 1, 5)
GOOD = (0.68, 0.2, 0.05)


@pytest.fixture
def weeks(ciagent):
    """Imports a week for each true pass rate, false-pass rate and false-fail rate."""

    def write(*rates, answers=400, labels=100):
        rng = np.random.default_rng(1)
        with Path("weeks.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["timestamp", "release", "question", "answer", "verdict", "label"])
            for week, (right, false_pass, false_fail) in enumerate(rates):
                for n in range(answers):
                    is_right = rng.random() < right
                    passed = rng.random() < (1 - false_fail if is_right else false_pass)
                    day = MONDAY + timedelta(weeks=week, days=n % 7)
                    answer = f"{'right' if is_right else 'wrong'} {week}-{n}"
                    label = is_right if n < labels else ""
                    table.writerow([day, f"<b>v{week}", f"q{week}-{n}", answer, passed, label])
        assert ciagent("import", "weeks.csv").code == 0

    return write


@pytest.mark.slow
def test_a_judge_that_hides_a_worse_agent(ciagent, weeks):
    weeks(*[GOOD] * 4, *[(0.5, 0.5, 0.04)] * 3)
    run = ciagent("trend", *JSON)
    jsonschema.validate(run.json, schemas()["trend.schema.json"])
    drift = run.json["drift"]
    assert (run.code, drift["cause"], drift["since"]) == (0, "both", "2026-W06")
    figures = [
        drift[side][name]["value"]
        for name in ("corrected_pass_rate", "judge_pass_rate")
        for side in ("before", "after")
    ]
    assert figures == pytest.approx([0.68, 0.5, 0.71, 0.73], abs=0.05)
    assert [period["period"] for period in run.json["periods"]][:2] == ["2026-W02", "2026-W03"]
    page = ciagent("trend", "--by", "release", "--format", "html").out
    assert ("&lt;b&gt;v4" in page, "<b>v" in page) == (True, False)
    assert list(package.trend().to_frame().labels) == [100] * 7


@pytest.mark.slow
def test_a_judge_that_passes_everything_in_the_newest_week(ciagent, weeks):
    weeks(*[GOOD] * 20, (0.68, 1, 0.05), answers=150, labels=60)
    run = ciagent("trend", "--fail-on-drift")
    assert (run.code, "THE JUDGE CHANGED" in run.out, "2026-W22" in run.out) == (1, True, True)
    with pytest.raises(package.CiagentError, match="judge"):
        package.trend(fail_on_drift=True)
    alone = ciagent("trend", "--fail-on-drift", "--since", "2026-05-25", *JSON)
    assert (alone.code, alone.json["drift"], alone.json["measured"]) == (2, None, False)


def test_without_labels_the_cause_is_undetermined(ciagent, weeks):
    weeks(GOOD, GOOD, (0.4, 0.2, 0.05), labels=0)
    found = ciagent("trend", *JSON).json
    assert (found["drift"]["cause"], 50 < found["drift"]["labels_needed"] < 400) == (
        "undetermined",
        True,
    )
    assert found["periods"][0]["corrected_pass_rate"]["value"] is None


@pytest.mark.slow
def test_a_silent_change_of_the_judge_shows_on_the_fixed_set(ciagent, weeks, sql, monkeypatch):
    weeks(GOOD, GOOD, answers=80, labels=80)
    Path("silent_judge.py").write_text(
        "import os\ndef judge(case): return 'right' in case.answer or os.path.exists('lenient')"
    )

    def on(day):
        monkeypatch.setattr(recheck, "_today", lambda: date(2026, 2, day))
        return ciagent("trend", "--fail-on-drift", "--judge", "python:silent_judge:judge", *JSON)

    assert [on(day).code for day in (2, 2, 3)] == [2, 2, 0]
    assert sql("SELECT count(*) AS n FROM judgments WHERE trace_id LIKE '%#recheck'") == [
        {"n": 200}
    ]
    Path("lenient").touch()
    run = on(10)
    assert (run.code, run.json["drift"]["cause"], run.json["drift"]["since"]) == (
        1,
        "judge",
        "2026-W07",
    )
    assert [each["changed"] for each in run.json["rechecks"]] == [False, False, True]


def test_answers_without_a_time_are_explained(ciagent):
    Path("a.csv").write_text("question,answer,verdict\nq,a,pass\n")
    ciagent("import", "a.csv")
    run = ciagent("trend", *JSON)
    assert (run.code, run.json["error"]["cause"]) == (2, "no answer has a timestamp")


def test_stable_years_are_quiet_and_changes_get_their_cause():
    rng = np.random.default_rng(7)
    assert sum(simulate.false_alarm(rng, 52, 500, 100) for _ in range(10)) <= 1
    for name in ("the true pass rate falls", "the judge's pass rate rises"):
        cause, change = simulate.CHANGES[name]
        assert sum(simulate.cause_after_two_weeks(rng, change) is cause for _ in range(5)) >= 4


def test_checks_name_the_cause_where_no_one_labels():
    totals = np.tile([500.0, 0, 0, 500, 100], (4, 1))
    steady, more_failures, more_passed = (totals * 0.2 for _ in range(3))
    more_failures[2:, 3], more_passed[2:, 4] = 200, 70
    found = [
        latest_change(Series(hits, totals), 52) for hits in (steady, more_failures, more_passed)
    ]
    assert [each and (each.start, each.cause) for each in found] == [
        None,
        (2, Cause.AGENT),
        (2, Cause.JUDGE),
    ]
