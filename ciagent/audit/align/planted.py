"""Checks that a candidate catches planted errors no worse than the original judge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ciagent.audit.align.fit import AlignCandidate
from ciagent.audit.align.inputs import AlignInputs
from ciagent.audit.align.live_ratings import MAX_PLANTED
from ciagent.audit.align.result import PlantedComparison
from ciagent.audit.align.split import LabelledSet
from ciagent.audit.answer_kinds import WRONG_PLANTS
from ciagent.audit.answers import Answer
from ciagent.audit.plant import plant
from ciagent.core.stats.rates import Numbers
from ciagent.judge.base import JudgeInput
from ciagent.mine.kb import KnowledgeBase


def compare_on_planted(
    inputs: AlignInputs,
    winner: AlignCandidate,
    passed_by_both: LabelledSet,
    kb: KnowledgeBase | None,
) -> PlantedComparison | None:
    """Plant errors in right answers that both judges pass, and count those that each one fails.

    Other answers are left out, because a judge that fails everything would catch every error.
    Returns None if nothing could be planted or judged.
    """
    rows = passed_by_both.rows[np.argsort(passed_by_both.groups, kind="stable")].tolist()
    copies: list[tuple[Answer, JudgeInput]] = []
    for row in rows:
        case = inputs.cases[row][1]
        copies += [
            (copy.checked(), replace(case, answer=copy.text or ""))
            for copy in plant(inputs.answers[row], kb)
            if copy.kind in WRONG_PLANTS
        ]
        if len(copies) >= MAX_PLANTED:
            break
    copies = copies[:MAX_PLANTED]
    if not copies:
        return None
    original = replace(winner, rule=inputs.original, rubric=None)
    before, after = (_decisions(inputs, each, copies) for each in (original, winner))
    judged = ~np.isnan(before)
    if not judged.any():
        return None
    return PlantedComparison(
        int(judged.sum()), int(np.sum(before == 0)), int(np.sum(after[judged] == 0))
    )


def _decisions(
    inputs: AlignInputs, candidate: AlignCandidate, copies: Sequence[tuple[Answer, JudgeInput]]
) -> Numbers:
    assert inputs.live is not None
    cases = [(copy.trace_id, case) for copy, case in copies]
    check_failed = np.array([copy.fails_a_check for copy, _ in copies])
    return inputs.live.decisions(candidate.rule, cases, candidate.rubric, check_failed)
