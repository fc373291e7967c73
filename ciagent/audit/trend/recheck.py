"""Asks a judge again about a fixed set of labelled answers, to catch a silent change of its model.

The set is chosen on the first day. Each later day's verdicts are compared with that day's. They
are stored under ids that no trace has, so an audit never counts them as repeats.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from itertools import product

import numpy as np

from ciagent.audit.answers import Answer
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.live_verdicts import judge_input, judge_service, rubrics_for
from ciagent.audit.options import AuditOptions
from ciagent.audit.trend.result import Recheck
from ciagent.core.digest import digest
from ciagent.core.outcome import Status
from ciagent.core.stats.change import sign_test
from ciagent.core.stats.rates import Design, rate
from ciagent.judge.base import JudgeCall, Judgment, judge_id_of
from ciagent.judge.vote import every_rubric, majority
from ciagent.store import Store
from ciagent.store.rechecks import RECHECK_SUFFIX, past_rechecks

SET_SIZE = 100
MIN_ANSWERS = 20
_MIN_READABLE = 0.9
# Two tests a day for a year then raise a false alarm with a probability of at most 1%.
_LEVEL = 0.01 / (2 * 365)


@dataclass(frozen=True)
class Rechecks:
    days: list[Recheck] = field(default_factory=list)
    """The oldest first."""
    notes: list[str] = field(default_factory=list)
    failed: bool = False
    """Whether today's calls were tried, and too few brought a verdict."""


def recheck(store: Store, found: JudgeEvidence, options: AuditOptions) -> Rechecks:
    """Makes today's calls, unless `options.offline`, and compares every day with the first."""
    e = found.evidence
    labelled: list[int] = np.flatnonzero(e.labelled & e.real).tolist()
    rows = {found.details[row].answer.trace_id: row for row in labelled}
    answers = [found.details[row].answer for row in rows.values()]
    calls = _calls_by_answer(found, options, [each for each in answers if each.text is not None])
    judge_ids = {judge_id_of(c.judge, c.case.criterion) for own in calls.values() for c in own}
    days, first_set = past_rechecks(store, judge_ids)
    is_right = {trace_id: bool(e.labelled_right[row]) for trace_id, row in rows.items()}
    chosen = [key for key in first_set if key in calls] or _choose(list(calls), is_right)
    if len(chosen) < MIN_ANSWERS:
        note = f"The judge was not asked again: that needs {MIN_ANSWERS} labelled answers"
        return Rechecks(notes=[f"{note}, and there are {len(chosen)}."])
    service = judge_service(options)
    today = _today().toordinal()
    verdicts = {}
    for day in sorted({*days, *([] if options.offline else [today])}):
        asked = [replace(call, repeat=day) for key in chosen for call in calls[key]]
        judgments = service.ask(store, asked, offline=options.offline or day != today)
        verdicts[day] = _passes(asked, judgments, found)
    notes = [f"Asking the judge again stopped: {why}" for why in service.counts.stopped.values()]
    usable = {day: own for day, own in verdicts.items() if len(own) >= _MIN_READABLE * len(chosen)}
    failed = today in verdicts and today not in usable
    if failed:
        notes.append(f"Today only {len(verdicts[today])} of {len(chosen)} verdicts were readable.")
    first = next(iter(usable.values()), {})
    compared = [_compared(day, own, first, is_right) for day, own in usable.items()]
    return Rechecks(compared, notes, failed)


def _today() -> date:
    return datetime.now(UTC).date()


def _calls_by_answer(
    found: JudgeEvidence, options: AuditOptions, answers: Sequence[Answer]
) -> dict[str, list[JudgeCall]]:
    e = found.evidence
    categories = tuple(sorted({*e.label_ratings.categories, *e.scale.pass_values}))
    calls = defaultdict(list)
    for answer, rubrics in zip(answers, rubrics_for(found.judge, options, answers)[0], strict=True):
        for rubric, member in product(rubrics, found.judge.members):
            case = judge_input(answer, replace(rubric, rating_scale=e.scale, categories=categories))
            subject = answer.trace_id + RECHECK_SUFFIX
            calls[answer.trace_id].append(JudgeCall(subject, member, case, repeat=0))
    return calls


def _choose(trace_ids: Sequence[str], is_right: Mapping[str, bool]) -> list[str]:
    """Up to half are wrong answers, because a judge that grows lenient shows it only on those."""
    shuffled = sorted(trace_ids, key=digest)
    wrong = [key for key in shuffled if not is_right[key]]
    right = [key for key in shuffled if is_right[key]]
    return [*wrong[: SET_SIZE // 2], *right, *wrong[SET_SIZE // 2 :]][:SET_SIZE]


def _passes(
    calls: Sequence[JudgeCall], judgments: Sequence[Judgment], found: JudgeEvidence
) -> dict[str, bool]:
    """Whether the judge passed each answer. Answers without a readable verdict are left out."""
    votes: dict[str, dict[object, list[Status]]] = defaultdict(lambda: defaultdict(list))
    for call, judgment in zip(calls, judgments, strict=True):
        on_scale = found.evidence.scale.verdict(judgment.score, judgment.category)
        verdict = judgment.verdict if judgment.verdict is Status.ERROR else on_scale
        votes[call.trace_id][call.case.criterion].append(verdict or judgment.verdict)
    verdicts = {key: every_rubric(map(majority, own.values())) for key, own in votes.items()}
    return {
        key.removesuffix(RECHECK_SUFFIX): verdict is Status.PASS
        for key, verdict in verdicts.items()
        if verdict is not Status.ERROR
    }


def _compared(
    day: int, passed: Mapping[str, bool], first: Mapping[str, bool], is_right: Mapping[str, bool]
) -> Recheck:
    """McNemar's exact test, once for leniency and once for accuracy."""
    flips = [key for key in passed if key in first and passed[key] != first[key]]
    now_passed = sum(passed[key] for key in flips)
    now_right = sum(passed[key] == is_right[key] for key in flips)
    p_value = min(sign_test(some, len(flips) - some) for some in (now_passed, now_right))
    agrees = np.array([verdict == is_right[key] for key, verdict in passed.items()])
    return Recheck(
        day=date.fromordinal(day),
        agreement=rate(agrees, np.ones_like(agrees), Design.independent(len(agrees))),
        now_passed=now_passed,
        now_failed=len(flips) - now_passed,
        changed=p_value < _LEVEL,
    )
