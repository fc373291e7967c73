"""The one service through which every command asks judges.

It replays the verdicts that the store has, makes the other calls within the budget, and saves each
result as it arrives.
"""

import asyncio
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace

from ciagent.core.consent import refuse_without_consent
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.scale import Winner
from ciagent.core.secrets import without_secrets
from ciagent.judge import records
from ciagent.judge.base import CallFailure, JudgeCall, Judgment
from ciagent.judge.budget import JUDGE, Budget, CostEstimate
from ciagent.judge.llm import ModelRefused, run_to_end
from ciagent.judge.replay import KeyedCall, plan_calls, with_keys
from ciagent.judge.reservation import reserved
from ciagent.store import Store
from ciagent.store.journal import Journal, fold_journals
from ciagent.store.judgments import CallKey, set_aside, stored_calls

_MAX_LOST_CALLS_IN_A_ROW = 20
_STAGGER_S = 0.006
_MAX_STAGGERED_WORKERS = 64
_OTHER_ANSWER: dict[str | None, str] = {Winner.A: Winner.B.value, Winner.B: Winner.A.value}


@dataclass
class CallCounts:
    """Counts of the judge calls that were made or replayed."""

    calls: int = 0
    replayed: int = 0
    retried: int = 0
    """Calls that had failed in an earlier command and were made again."""
    cost_usd: float | None = 0.0
    """None if the cost of any call is unknown."""
    stopped: dict[str, str] = field(default_factory=dict)
    """For each judge that was not asked everything, by name, the reason."""
    warnings: list[str] = field(default_factory=list)
    """The SDKs' warnings, such as that a model takes no temperature."""
    changed: set[str] = field(default_factory=set)
    """The ids of answers whose stored verdicts were given to an earlier text."""


@dataclass
class _PaidCall:
    """One call to a judge, which serves every answer that the judge would see as the same."""

    users: list[KeyedCall]
    failed_before: bool
    estimate_usd: float | None

    @property
    def call(self) -> JudgeCall:
        return self.users[0].call


@dataclass(kw_only=True)
class JudgeService:
    workers: int = 4
    budget: Budget = field(default_factory=Budget)
    require_estimate: bool = False
    """If true, no call is made unless the estimate for all of them is known and within budget."""
    approve: Callable[[CostEstimate], None] | None = None
    """Called before any call is paid for. It may raise to prevent them all."""
    progress: Callable[[int, int], None] | None = None
    counts: CallCounts = field(default_factory=CallCounts)

    def ask(
        self, store: Store, calls: Sequence[JudgeCall], *, offline: bool = False
    ) -> list[Judgment]:
        """Return a judgment for each call. With `offline`, nothing is called or written."""
        keyed = with_keys(calls)
        if offline or not keyed:
            results = self._replay_only(store, keyed)
        else:
            with reserved(store, {each.content_key for each in keyed}):
                fold_journals(store)
                journal = Journal(store)
                try:
                    results = self._replay_and_call(store, keyed, journal)
                finally:
                    journal.close()
        return [results.get(each.key) or self._not_asked(each.call) for each in keyed]

    def notes(self) -> list[str]:
        """Return sentences for a report about what was paid for and what was replayed."""
        counts, notes = self.counts, list(self.counts.warnings)
        if counts.calls and counts.cost_usd:
            notes.append(f"Made {counts.calls:,} judge calls, for ${counts.cost_usd:.4f}.")
        if counts.replayed:
            notes.append(
                f"Verdicts replayed from the store for the same text: {counts.replayed:,}."
            )
        return notes

    def _not_asked(self, call: JudgeCall) -> Judgment:
        reason = self.counts.stopped.get(call.judge.name, "the judge was not asked")
        return Judgment(Status.ERROR, reason, failure=CallFailure.NOT_ASKED)

    def _replay_only(self, store: Store, calls: list[KeyedCall]) -> dict[CallKey, Judgment]:
        stored = stored_calls(store, {each.key.judge_id for each in calls})
        plan = plan_calls(calls, stored)
        self.counts.changed.update(key.trace_id for key in plan.outdated)
        return _failures(stored.failed) | plan.stored

    def _replay_and_call(
        self, store: Store, calls: list[KeyedCall], journal: Journal
    ) -> dict[CallKey, Judgment]:
        stored = stored_calls(store, {each.key.judge_id for each in calls})
        plan = plan_calls(calls, stored)
        incomplete = self._without_needed_input(calls, plan.to_pay)
        paid = [
            _PaidCall(group, group[0].key in stored.failed, _estimate_usd(group[0].call))
            for group in plan.to_pay
            if group[0].key not in incomplete
        ]
        if paid:
            self._check_before_paying(paid)
        if plan.outdated:
            set_aside(store, plan.outdated)
            self.counts.changed.update(key.trace_id for key in plan.outdated)

        new = {group[0].key.judge_id: group[0].call for group in plan.to_pay}
        for judge_id, call in new.items():
            journal.append("judges", records.judge_row(judge_id, call))
        for key, reason in incomplete.items():
            journal.append("failed_calls", records.failure_row(key, reason))
        results = _failures(stored.failed | incomplete) | plan.stored
        for each, judgment in plan.copies:
            row = records.judgment_row(each.key, each.content_hash, each.call, judgment)
            journal.append("judgments", row)
            results[each.key] = judgment
        shared = sum(len(job.users) - 1 for job in paid)
        self.counts.replayed += len(plan.stored) + len(plan.copies) + shared
        if paid:
            self._make_calls(_CallPool(self, paid, journal, results))
        return results

    def _without_needed_input(
        self, calls: list[KeyedCall], to_pay: list[list[KeyedCall]]
    ) -> dict[CallKey, str]:
        """Return why calls cannot be made: a blank in the prompt would test another judge."""
        reasons = {}
        for each in (each for group in to_pay for each in group):
            if name := each.call.judge.missing_input(each.call.case):
                reasons[each.key] = f"the judge's prompt needs the {name}, which was not recorded"
        if self.require_estimate and reasons.keys() >= {each.key for each in calls}:
            raise CiagentError(
                f"{next(iter(reasons.values()))} for any of these answers; no call was made",
                hint="Import traces or a table that include it, or use a prompt without it.",
            )
        return reasons

    def _check_before_paying(self, paid: list[_PaidCall]) -> None:
        judges = list(dict.fromkeys(job.call.judge for job in paid))
        costs = [job.estimate_usd for job in paid if job.estimate_usd is not None]
        names = tuple(sorted({judge.name for judge in judges}))
        estimate = CostEstimate(len(paid), sum(costs) if len(costs) == len(paid) else None, names)
        refuse_without_consent(" and ".join(names))
        if self.require_estimate:
            self.budget.require_estimate_within_limit(estimate)
        for judge in judges:
            if judge.model:
                self.budget.require_price(judge.model)
            judge.prepare()
        if self.approve:
            self.approve(estimate)

    def _make_calls(self, pool: "_CallPool") -> None:
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("default", UserWarning)
            run_to_end(pool.run())
        # The text after a semicolon is advice for programs that call the SDK themselves.
        texts = [
            without_secrets(str(found.message).partition("; ")[0])
            for found in raised
            if issubclass(found.category, UserWarning)
        ]
        self.counts.warnings = list(dict.fromkeys([*self.counts.warnings, *texts]))


def _estimate_usd(call: JudgeCall) -> float | None:
    return call.judge.estimate_usd(call.case)


def _failures(reasons: dict[CallKey, str]) -> dict[CallKey, Judgment]:
    return {
        key: Judgment(Status.ERROR, reason, failure=CallFailure.NO_REPLY)
        for key, reason in reasons.items()
    }


class _CallPool:
    """Makes paid calls, several at a time, and adds their judgments to `results`."""

    def __init__(
        self,
        service: JudgeService,
        jobs: list[_PaidCall],
        journal: Journal,
        results: dict[CallKey, Judgment],
    ) -> None:
        self._service, self._journal, self._results = service, journal, results
        self._waiting, self._total, self._done = deque(jobs), len(jobs), 0
        self._lost_in_a_row: Counter[str] = Counter()
        self._spent_usd = self._estimated_usd = self._in_flight_usd = 0.0

    async def run(self) -> None:
        async with AsyncExitStack() as opened:
            for judge in dict.fromkeys(job.call.judge for job in self._waiting):
                await opened.enter_async_context(judge)
            if self._service.budget.limit_usd is not None:
                await self._start_next()  # one call alone, to learn what a call really costs
            workers = min(self._service.workers, self._total)
            await asyncio.gather(*map(self._work, range(workers)))

    async def _work(self, number: int) -> None:
        # Workers that start together stay in step, and each call then waits for all the others.
        await asyncio.sleep(number % _MAX_STAGGERED_WORKERS * _STAGGER_S)
        while self._waiting:
            await self._start_next()

    async def _start_next(self) -> None:
        job, stopped = self._waiting.popleft(), self._service.counts.stopped
        name = job.call.judge.name
        if name in stopped:
            return
        if self._lost_in_a_row[name] >= _MAX_LOST_CALLS_IN_A_ROW:
            if not job.failed_before:  # otherwise its own error is already stored
                stopped[name] = f"{_MAX_LOST_CALLS_IN_A_ROW} calls in a row failed."
        elif refusal := self._service.budget.refusal(self._upcoming_usd(job)):
            stopped[name] = f"{refusal}."
        else:
            await self._make(job)

    def _upcoming_usd(self, job: _PaidCall) -> float:
        # Thinking can make calls cost far more than their estimate.
        ratio = max(1.0, self._spent_usd / self._estimated_usd) if self._estimated_usd else 1.0
        return (self._in_flight_usd + (job.estimate_usd or 0)) * ratio

    async def _make(self, job: _PaidCall) -> None:
        call, counts = job.call, self._service.counts
        self._in_flight_usd += job.estimate_usd or 0
        try:
            judgment = await call.judge.grade(call.shown_case)
        except ModelRefused as refusal:
            counts.stopped[call.judge.name] = str(refusal)
            judgment = Judgment(Status.ERROR, refusal.cause, failure=CallFailure.NO_REPLY)
        self._in_flight_usd -= job.estimate_usd or 0
        if call.swapped and judgment.category in _OTHER_ANSWER:
            judgment = replace(judgment, category=_OTHER_ANSWER[judgment.category])
        self._save(job, judgment)
        counts.calls += 1
        counts.retried += job.failed_before
        if judgment.failure is CallFailure.NO_REPLY:
            self._lost_in_a_row[call.judge.name] += 1
        else:
            self._lost_in_a_row[call.judge.name] = 0
            self._pay(job.estimate_usd, judgment.cost_usd)
        self._done += 1
        if self._service.progress:
            self._service.progress(self._done, self._total)

    def _pay(self, estimate_usd: float | None, cost_usd: float | None) -> None:
        counts, usd = self._service.counts, estimate_usd if cost_usd is None else cost_usd
        self._service.budget.pay(JUDGE, usd)
        self._estimated_usd += estimate_usd or 0
        self._spent_usd += usd or 0
        if cost_usd is None or counts.cost_usd is None:
            counts.cost_usd = None
        else:
            counts.cost_usd += cost_usd

    def _save(self, job: _PaidCall, judgment: Judgment) -> None:
        for each in job.users:
            self._results[each.key] = judgment
            if judgment.failure:
                self._journal.append("failed_calls", records.failure_row(each.key, judgment.reason))
            else:
                row = records.judgment_row(each.key, each.content_hash, each.call, judgment)
                self._journal.append("judgments", row)
            # Only the first answer's row carries the cost.
            judgment = replace(judgment, input_tokens=None, output_tokens=None, cost_usd=None)
