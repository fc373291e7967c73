from dataclasses import replace

import numpy as np
import pytest

from benchmarks.audit import simulate_scales
from benchmarks.audit.simulate import World, coverage, share
from ciagent.audit.advice import next_step, warnings
from ciagent.audit.answer_kinds import KINDS, AnswerKind
from ciagent.audit.assess import assess
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.evidence import Evidence
from ciagent.audit.judges import AuditedJudge
from ciagent.audit.measures import measure
from ciagent.audit.options import AuditOptions
from ciagent.audit.ratings import Votes
from ciagent.audit.verdict import Verdict, decide


def evidence(*groups):
    """Each group: how many answers, their verdicts such as "ppfe", and what else is known."""
    rows = [(votes, known) for count, votes, known in groups for _ in range(count)]

    def tally(read):
        return Votes(*(np.array([read(row).count(mark) for row in rows]) for mark in "pf"))

    return Evidence.of(
        tally(lambda row: row[0]),
        errors=np.array([votes.count("e") for votes, _ in rows]),
        labels=tally(lambda row: row[1].get("label", "")),
        checks=tally(lambda row: row[1].get("check", "")),
        kinds=np.array([KINDS.index(known.get("kind", AnswerKind.ANSWER)) for _, known in rows]),
        lengths=np.array([known.get("length", 10) for _, known in rows]),
    )


RIGHT, WRONG = {"label": "p"}, {"label": "f"}
CLEAN, ALARM = {"check": "p"}, {"check": "f"}
GOOD = [(40, "p", RIGHT), (40, "f", WRONG)]

CASES = {
    "right on both kinds": (GOOD, "TRUSTWORTHY"),
    "three passing labels": ([(3, "p", RIGHT)], "INCONCLUSIVE"),
    "never shown a wrong answer": ([(999, "ppp", RIGHT)], "INCONCLUSIVE"),
    "never shown a right answer": ([(999, "fff", WRONG)], "INCONCLUSIVE"),
    "passing a check is not being right": ([(99, "p", CLEAN), (99, "f", ALARM)], "INCONCLUSIVE"),
    "too few to tell": ([(22, "p", RIGHT), (22, "f", WRONG)], "INCONCLUSIVE"),
    "always passes": ([(40, "p", RIGHT), (5, "p", WRONG)], "UNRELIABLE"),
    "always fails": ([(5, "f", RIGHT), (40, "f", WRONG)], "UNRELIABLE"),
    "one slip in few": ([(9, "p", RIGHT), (4, "f", WRONG), (1, "p", WRONG)], "INCONCLUSIVE"),
    "exactly on the good line": (
        [(99, "p", RIGHT), (190, "f", WRONG), (10, "p", WRONG)],
        "TRUSTWORTHY",
    ),
    "between the lines": (
        [(999, "p", RIGHT), (900, "f", WRONG), (100, "p", WRONG)],
        "NEEDS CALIBRATION",
    ),
    "flips": ([*GOOD, (20, "ppf", RIGHT), (20, "ppp", RIGHT)], "UNRELIABLE"),
    "errors are not flips": ([*GOOD, (40, "ppppe", RIGHT)], "INCONCLUSIVE"),
    "95% readable": (
        [(38, "p", RIGHT), (38, "f", WRONG), (2, "e", RIGHT), (2, "e", WRONG)],
        "TRUSTWORTHY",
    ),
    "unreadable on the wrong ones": (
        [(1900, "p", RIGHT), (25, "f", WRONG), (75, "e", WRONG)],
        "INCONCLUSIVE",
    ),
    "silent on the wrong ones": (
        [(1900, "p", RIGHT), (25, "f", WRONG), (75, "", WRONG)],
        "INCONCLUSIVE",
    ),
    "run on a fair sample": ([*GOOD, (120, "", RIGHT), (110, "", WRONG)], "TRUSTWORTHY"),
    "80% readable": ([*GOOD, (20, "e", RIGHT)], "INCONCLUSIVE"),
    "less readable": ([*GOOD, (21, "e", RIGHT)], "ERROR"),
    "unreadable": ([(40, "eee", RIGHT)], "ERROR"),
    "a few alarms": ([(97, "p", CLEAN), (3, "p", ALARM)], "NEEDS CALIBRATION"),
    "many alarms": ([(80, "p", CLEAN), (20, "p", ALARM)], "UNRELIABLE"),
    "labels overrule alarms": ([*GOOD, (50, "p", ALARM | RIGHT)], "TRUSTWORTHY"),
    "labels confirm alarms": ([(97, "p", CLEAN), (3, "p", ALARM | WRONG)], "UNRELIABLE"),
    "κ is ignored on skewed labels": (
        [(920, "p", RIGHT), (60, "f", RIGHT), (30, "f", WRONG)],
        "TRUSTWORTHY",
    ),
    "no labels needed": (
        [(30, "p", {"kind": AnswerKind.REFERENCE}), (30, "f", {"kind": AnswerKind.EVASION})],
        "TRUSTWORTHY",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_rule(name):
    groups, verdict = CASES[name]
    decision = decide(measure(evidence(*groups)))
    assert decision.verdict == verdict, decision.reasons


def test_a_tie_fails_and_an_error_is_no_vote():
    found = measure(
        evidence((1, "pf", RIGHT), (1, "pee", RIGHT), (1, "ppe", RIGHT), (1, "e", RIGHT))
    )
    assert (found.false_fail_rate.count, found.false_fail_rate.total) == (1, 3)
    assert (found.flip_rate.count, found.flip_rate.total) == (1, 2)
    assert (found.true_positive_rate.count, found.verdicts_readable) == (2, 5)


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("a few alarms", "Label the answers that the judge passed and a check failed"),
        ("too few to tell", "about 23 independent known-wrong answers"),
        ("never shown a wrong answer", "Add --plant"),
    ],
)
def test_the_next_step(name, step):
    measures = measure(evidence(*CASES[name][0]))
    assert step in next_step(decide(measures), measures, can_ask=True).text


LONG = {"length": 99}
WARNINGS = {
    "circular": [(9, "p", CLEAN | {"kind": AnswerKind.GOLDEN})],
    "Length bias: among wrong answers, it passes 100%": [(20, "f", WRONG), (20, "p", WRONG | LONG)],
    "labelled at different rates": [(5, "p", RIGHT), (95, "p", {}), (30, "f", WRONG)],
    "raters tie": [*GOOD, (1, "p", {"label": "pf"})],
}


@pytest.mark.parametrize("words", WARNINGS)
def test_warnings(words):
    e, sound = evidence(*WARNINGS[words]), evidence(*GOOD)
    [warning] = warnings(e, measure(e))
    assert words in warning
    assert not list(warnings(sound, measure(sound)))


def test_easy_planted_answers_cannot_earn_trust_for_a_judge_that_misses_real_errors():
    e = evidence((200, "p", RIGHT), (4, "p", WRONG), (400, "f", {"kind": AnswerKind.EVASION}))
    assert decide(measure(e)).verdict == "TRUSTWORTHY"
    found = assess(JudgeEvidence(AuditedJudge("j"), e), AuditOptions())
    assert found.verdict == "INCONCLUSIVE" and "pooled figure hides" in found.reasons[0]


@pytest.mark.slow
@pytest.mark.parametrize("design", [{}, {"cluster_correlation": 0.5}, {"labels": "by verdict"}])
def test_intervals_cover_the_truth(design):
    covered = coverage(World(300, 0.8, 0.15, 0.1, 0.1, **design), audits=100)
    assert len(covered) == 6 and min(covered.values()) >= 0.9


def test_labels_drawn_by_verdict_do_not_flatter_a_bad_judge():
    assert share(World(1000, 0.9, 0.3, labels="by verdict"), Verdict.TRUSTWORTHY, 100) == 0


@pytest.mark.parametrize("world", simulate_scales.GOOD, ids=lambda world: world.rule)
def test_a_good_judge_earns_trust_on_each_scale_and_a_constant_one_does_not(world):
    assert simulate_scales.share(world, Verdict.TRUSTWORTHY, 3) == 1
    assert simulate_scales.share(replace(world, constant=True), Verdict.TRUSTWORTHY, 3) == 0


@pytest.mark.parametrize("name", simulate_scales.AT_A_LIMIT)
def test_a_judge_at_a_limit_is_not_trusted(name):
    world = replace(simulate_scales.AT_A_LIMIT[name], answers=100, clustered=True)
    assert simulate_scales.share(world, Verdict.TRUSTWORTHY, 10) == 0
