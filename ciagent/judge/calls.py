"""Making many calls to judges: only the missing ones, within a budget, each saved as it ends."""

import asyncio
import json
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any

from ciagent.core.consent import refuse_without_consent
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.secrets import without_secrets
from ciagent.judge.base import (
    CallFailure,
    Judge,
    JudgeInput,
    Judgment,
    digest,
    identity_of,
    judge_id_of,
)
from ciagent.judge.llm import ModelRefused, run_to_end
from ciagent.store import Store
from ciagent.store.journal import Journal, fold_journals
from ciagent.store.judgments import ContentKey, stored_calls

_LOST_CALLS_IN_A_ROW = 20
_STAGGER_S = 0.006
_MOST_STAGGERED = 64


@dataclass(frozen=True, slots=True)
class JudgeCall:
    trace_id: str
    judge: Judge
    case: JudgeInput
    repeat: int


@dataclass(frozen=True, slots=True)
class CostEstimate:
    """What is about to be asked."""

    calls: int
    cost_usd: float | None
    """An estimate; None if a judge's price is unknown."""
    judges: tuple[str, ...]


@dataclass
class CallCounts:
    """What came of it."""

    calls: int = 0
    replayed: int = 0
    """Verdicts that were not paid for again."""
    asked_again: int = 0
    """Calls that had failed in an earlier run."""
    cost_usd: float | None = 0.0
    stopped: dict[str, str] = field(default_factory=dict)
    """Why a judge, by name, was not asked everything."""
    warnings: list[str] = field(default_factory=list)
    """What the SDKs had to say, such as that a model took no temperature."""
    changed_answers: int = 0
    """Answers whose text is no longer what their stored verdicts were about."""


@dataclass
class _Job:
    """One paid call, for all the answers that would be shown alike."""

    call: JudgeCall
    key: ContentKey
    trace_ids: list[str]
    failed_before: bool
    estimate_usd: float | None = None


def ask(
    store: Store,
    calls: Iterable[JudgeCall],
    *,
    workers: int = 4,
    max_cost_usd: float | None = None,
    approve: Callable[[CostEstimate], None] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> CallCounts:
    """Store a judgment for each call that has none. `approve` may raise to prevent all calls."""
    fold_journals(store)
    journal, asked = Journal(store), CallCounts()
    try:
        jobs = _missing(store, list(calls), journal, asked)
        if jobs:
            quote = _quote(jobs)
            refuse_without_consent(" and ".join(quote.judges))
            _check_budget(quote, max_cost_usd)
            for judge in dict.fromkeys(job.call.judge for job in jobs):
                judge.prepare()
            if approve:
                approve(quote)
            _register_judges(jobs, journal)
            with warnings.catch_warnings(record=True) as raised:
                warnings.simplefilter("default", UserWarning)
                run_to_end(_Session(jobs, journal, asked, max_cost_usd, progress).run(workers))
            said = (
                str(found.message) for found in raised if issubclass(found.category, UserWarning)
            )
            # After a semicolon comes advice for those who call the SDK themselves.
            asked.warnings = [
                without_secrets(text.partition("; ")[0]) for text in dict.fromkeys(said)
            ]
    finally:
        journal.close()
    return asked


def _missing(
    store: Store, calls: list[JudgeCall], journal: Journal, asked: CallCounts
) -> list[_Job]:
    ids = {pair: judge_id_of(*pair) for pair in {(c.judge, c.case.criterion) for c in calls}}
    stored = stored_calls(store, set(ids.values()))
    content_of = cache(lambda judge, case: digest(judge.shown(case)))
    jobs: dict[ContentKey, _Job] = {}
    seen, changed = set(), set()
    for call in calls:
        pair = (call.judge, call.case.criterion)
        key = (call.trace_id, ids[pair], call.repeat)
        if key in seen:
            continue
        seen.add(key)
        content = (content_of(call.judge, call.case), ids[pair], call.repeat)
        if key in stored.answered:
            asked.replayed += 1
            if stored.answered[key] != content[0]:
                changed.add(call.trace_id)
            continue
        if content in stored.by_content:
            asked.replayed += 1
            journal.append("judgments", _row(call.trace_id, content, stored.by_content[content]))
        elif content in jobs:
            asked.replayed += 1
            jobs[content].trace_ids.append(call.trace_id)
        else:
            jobs[content] = _Job(call, content, [call.trace_id], key in stored.failed)
    asked.changed_answers = len(changed)
    # Ordered by hash, a run that stops early has judged a fair sample. An answer's repeats stay
    # together, for the server's prompt cache.
    return sorted(jobs.values(), key=lambda job: (job.failed_before, job.key))


def _register_judges(jobs: list[_Job], journal: Journal) -> None:
    for judge_id, call in {job.key[1]: job.call for job in jobs}.items():
        identity = json.dumps(identity_of(call.judge, call.case.criterion))
        journal.append(
            "judges", {"judge_id": judge_id, "name": call.judge.name, "identity": identity}
        )


def _quote(jobs: list[_Job]) -> CostEstimate:
    for job in jobs:
        job.estimate_usd = job.call.judge.estimate_usd(job.call.case)
    known = [job.estimate_usd for job in jobs if job.estimate_usd is not None]
    names = tuple(sorted({job.call.judge.name for job in jobs}))
    return CostEstimate(len(jobs), sum(known) if len(known) == len(jobs) else None, names)


def _check_budget(quote: CostEstimate, max_cost_usd: float | None) -> None:
    if max_cost_usd is None:
        return
    if quote.cost_usd is None:
        raise CiagentError(
            f"--max-cost cannot be kept: no price is known for {' or '.join(quote.judges)}",
            hint="Limit the calls with --sample and --repeats instead.",
        )
    if quote.cost_usd > max_cost_usd:
        raise CiagentError(
            f"{quote.calls:,} calls would cost about ${quote.cost_usd:.4f}, "
            f"more than --max-cost {max_cost_usd:g}; none was made",
            hint="Raise it, or ask less with --sample or --repeats.",
        )


class _Session:
    def __init__(
        self,
        jobs: list[_Job],
        journal: Journal,
        asked: CallCounts,
        max_cost_usd: float | None,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        self._waiting = deque(jobs)
        self._total = len(jobs)
        self._journal = journal
        self._asked = asked
        self._max_cost_usd = max_cost_usd
        self._progress = progress
        self._lost_in_a_row: Counter[str] = Counter()
        self._spent_usd = self._estimated_usd = self._in_flight_usd = 0.0

    async def run(self, workers: int) -> None:
        async with AsyncExitStack() as opened:
            for judge in dict.fromkeys(job.call.judge for job in self._waiting):
                await opened.enter_async_context(judge)
            if self._max_cost_usd is not None:
                await self._make(self._waiting.popleft())  # to learn what a call really costs
            await asyncio.gather(*map(self._work, range(min(workers, self._total))))

    async def _work(self, number: int) -> None:
        # Workers that start together stay in step, and each call then waits for all the others.
        await asyncio.sleep(number % _MOST_STAGGERED * _STAGGER_S)
        while self._waiting:
            job = self._waiting.popleft()
            name = job.call.judge.name
            if name in self._asked.stopped:
                continue
            if self._lost_in_a_row[name] >= _LOST_CALLS_IN_A_ROW:
                if not job.failed_before:  # else it has its error on record
                    self._asked.stopped[name] = f"{_LOST_CALLS_IN_A_ROW} calls in a row failed."
            elif self._would_overspend(job):
                self._asked.stopped[name] = (
                    f"--max-cost was reached after ${self._spent_usd:.4f}. "
                    "The same command goes on from here."
                )
            else:
                await self._make(job)

    def _would_overspend(self, job: _Job) -> bool:
        if self._max_cost_usd is None:
            return False
        # Thinking can make calls far dearer than their estimate.
        dearer = max(1.0, self._spent_usd / self._estimated_usd) if self._estimated_usd else 1.0
        coming = (self._in_flight_usd + (job.estimate_usd or 0)) * dearer
        return self._spent_usd + coming > self._max_cost_usd

    async def _make(self, job: _Job) -> None:
        name, estimate = job.call.judge.name, job.estimate_usd or 0
        self._in_flight_usd += estimate
        try:
            judgment = await job.call.judge.grade(job.call.case)
        except ModelRefused as refusal:
            self._asked.stopped[name] = str(refusal)
            judgment = Judgment(Status.ERROR, refusal.cause, failure=CallFailure.NO_REPLY)
        self._in_flight_usd -= estimate
        self._save(job, judgment)
        lost = judgment.failure is CallFailure.NO_REPLY
        self._lost_in_a_row[name] = self._lost_in_a_row[name] + 1 if lost else 0
        self._asked.calls += 1
        self._asked.asked_again += job.failed_before
        if not lost:
            self._estimated_usd += estimate
            self._spent_usd += estimate if judgment.cost_usd is None else judgment.cost_usd
            known = judgment.cost_usd is not None and self._asked.cost_usd is not None
            self._asked.cost_usd = self._spent_usd if known else None
        if self._progress:
            self._progress(self._asked.calls, self._total)

    def _save(self, job: _Job, judgment: Judgment) -> None:
        if judgment.failure:
            _, judge_id, repeat = job.key
            failure = {"judge_id": judge_id, "repeat": repeat, "reason": judgment.reason}
            for trace_id in job.trace_ids:
                self._journal.append(
                    "failed_calls", failure | {"trace_id": trace_id, "failed_at": _now()}
                )
            return
        said = {
            "verdict": judgment.verdict,
            "score": judgment.score,
            "reason": judgment.reason,
            "reply": judgment.reply,
            "attributes": '{"contradictory": true}' if judgment.contradictory else None,
        }
        paid = {
            "input_tokens": judgment.input_tokens,
            "output_tokens": judgment.output_tokens,
            "cost_usd": judgment.cost_usd,
        }
        for position, trace_id in enumerate(job.trace_ids):
            self._journal.append(
                "judgments", _row(trace_id, job.key, said if position else said | paid)
            )


def _row(trace_id: str, key: ContentKey, columns: dict[str, Any]) -> dict[str, Any]:
    content_hash, judge_id, repeat = key
    return {
        "trace_id": trace_id,
        "judge_id": judge_id,
        "repeat": repeat,
        "content_hash": content_hash,
        "judged_at": _now(),
        **dict.fromkeys(("input_tokens", "output_tokens", "cost_usd")),
        **columns,
    }


def _now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
