"""Builds a rehearsal's report from the run and its records, with pure functions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from ciagent.checks.facts import Stance, Statement
from ciagent.core.outcome import PASSING, FaultKind, Outcome, Status, worst_status
from ciagent.core.stats.rates import Design, rate
from ciagent.core.turn import Turn
from ciagent.run.figures import figures_of
from ciagent.run.result import AttemptResult, CaseResult, GradedTurn, RunResult
from ciagent.workflows.rehearse.record import (
    CallSummary,
    ModelRole,
    PlannedAgent,
    PlannedQuestion,
    PlannedScenario,
    ProviderIncident,
    SweepRecord,
)
from ciagent.workflows.rehearse.result import (
    AttemptReport,
    FactReport,
    FactResult,
    FactsReport,
    FailoverReport,
    IncidentReport,
    LiveReport,
    QuestionReport,
    Rehearsal,
    RehearsalReport,
    RehearsalSummary,
    ScenarioReport,
    SweepSpending,
)

CallSummaries = Mapping[tuple[str, str], CallSummary]
"""The key is the case's id and the run."""


def summarise(run: RunResult, record: SweepRecord, summaries: CallSummaries) -> Rehearsal:
    plan, builder = record.plan, _ReportBuilder(run, record, summaries)
    scenarios = [builder.scenario(planned) for planned in plan.scenarios]
    failover = [builder.failover(s, q) for s in plan.scenarios for q in s.questions if q.failure]
    asked = [
        builder.cases[question.id] for scenario in scenarios for question in scenario.questions
    ]
    incidents = builder.incidents()
    live = LiveReport(
        files=plan.files,
        checksum_before=record.live.before,
        checksum_after=record.live.after,
        changed=record.live.changed,
        refused_writes=sorted({place for w in summaries.values() for place in w.refused_writes}),
    )
    warnings = [*plan.warnings, *_warnings(scenarios), *builder.without_models()]
    statuses = [each.status for each in scenarios] + [each.status for each in failover]
    status = worst_status(Status.ERROR if s is Status.SKIP else s for s in statuses)
    status = worst_status([status, *([Status.WARN] if warnings or incidents else [])])
    cases = [*asked, *(builder.cases[each.id] for each in failover), *builder.unmeasured_controls()]
    if status is Status.WARN and record.choices.strict:
        status = Status.FAIL
        cases.append(_extra_case("--strict", status, " ".join(warnings) or "there are warnings"))
    if problem := live_files_problem(live):  # no verdict can be relied on then
        status = Status.ERROR
        cases.append(_extra_case("live files", status, problem))
    untried = builder.untried_fallbacks()
    notes = [*run.notes, *(_untried_note(agent, record) for agent in untried)]
    report = RehearsalReport(
        run_id=run.run_id,
        profile=plan.profile,
        started_at=run.started_at,
        complete=run.ended_at is not None,
        status=status,
        runs=plan.runs,
        quorum=plan.quorum,
        summary=_summary(scenarios, replace(run, cases=asked)),
        spending=builder.spending(),
        live=live,
        agents=plan.agents,
        incidents=incidents,
        scenarios=scenarios,
        failover=failover,
        untried_fallbacks=[agent.name for agent in untried],
        facts=_facts(record, scenarios),
        watchlist=run.watchlist,
        warnings=warnings,
        notes=notes,
    )
    return Rehearsal(report, replace(run, cases=cases, notes=[*notes, *warnings]))


def live_files_problem(live: LiveReport) -> str | None:
    def listed(places: Sequence[str]) -> str:
        more = f" and {len(places) - 10:,} more" if len(places) > 10 else ""
        return ", ".join(places[:10]) + more

    if live.changed:
        return (
            f"The live files changed during the sweep: {listed(live.changed)}. An agent wrote to "
            "them by an absolute path, or another program did; list such files under `ignore`."
        )
    if live.refused_writes:
        return f"An agent was stopped from writing to the live {listed(live.refused_writes)}."
    return None if live.checksum_after else "The live files were not checked after the sweep."


def _extra_case(name: str, status: Status, reason: str) -> CaseResult:
    graded = GradedTurn(Turn("", None, None), [Outcome(name, status, reason)])
    return CaseResult(name, name, [], [AttemptResult(name, "1", [graded])], verdict=status)


@dataclass
class _ReportBuilder:
    run: RunResult
    record: SweepRecord
    summaries: CallSummaries

    def __post_init__(self) -> None:
        self.cases = {case.case_id: case for case in self.run.cases}
        questions = [q for scenario in self.record.plan.scenarios for q in scenario.questions]
        self._controls = [q.control_id for q in questions if q.control_id]
        self._agent_of = {key: q.agent for q in questions for key in (q.id, q.control_id)}

    def _calls_of(self, attempt: AttemptResult) -> CallSummary:
        return self.summaries.get((attempt.case_id, attempt.run)) or CallSummary()

    def _cost(self, attempt: AttemptResult) -> float | None:
        calls_made, cost = self._calls_of(attempt), attempt.last.cost_usd if attempt.last else None
        if (
            cost is None
            and calls_made.calls
            and not (calls_made.answered_by or calls_made.other_models)
        ):
            # A call that was refused cost nothing, but one that timed out may have.
            cost = None if any(i.kind is FaultKind.TIMEOUT for i in calls_made.incidents) else 0
        if cost is None or calls_made.setup_cost_usd is None:
            return None
        return cost + calls_made.setup_cost_usd

    def _attempts(self, case_id: str) -> list[AttemptReport]:
        return [
            AttemptReport(
                run=attempt.run,
                status=attempt.status,
                answer=attempt.last.answer if attempt.last and not attempt.fault else None,
                error=attempt.fault,
                outcomes=attempt.outcomes,
                answered_by=self._calls_of(attempt).answered_by,
                trace_id=attempt.last.trace_id if attempt.last else None,
                cost_usd=self._cost(attempt),
                latency_ms=attempt.last.duration_ms if attempt.last else None,
            )
            for attempt in self.cases[case_id].attempts
        ]

    def _question(self, planned: PlannedQuestion) -> QuestionReport:
        case = self.cases[planned.id]
        report = QuestionReport(
            id=planned.id,
            agent=planned.agent,
            question=planned.question,
            status=case.verdict,
            flip=case.flip,
            attempts=self._attempts(planned.id),
        )
        if planned.control_id:
            report.control = self._attempts(planned.control_id)
            report.passes_unchanged = self._passes(planned.control_id)
        return report

    def _passes(self, control_id: str) -> bool | None:
        plan, case = self.record.plan, self.cases[control_id]
        if len(case.having(Status.WARN)) >= plan.quorum:
            return True
        return False if len(case.having(Status.PASS)) > plan.runs - plan.quorum else None

    def unmeasured_controls(self) -> Iterator[CaseResult]:
        unknown = (key for key in self._controls if self._passes(key) is None)
        return (replace(self.cases[key], verdict=Status.ERROR) for key in unknown)

    def scenario(self, planned: PlannedScenario) -> ScenarioReport:
        questions = [self._question(each) for each in planned.questions if not each.failure]
        status, either_way = worst_status(each.status for each in questions), None
        if unchanged := [q.passes_unchanged for q in questions if q.control is not None]:
            if None in unchanged:
                status = worst_status([status, Status.ERROR])
            elif either_way := status in PASSING and all(unchanged):
                status = Status.WARN
        attempts = [a for each in questions for a in (*each.attempts, *(each.control or ()))]
        costs = [attempt.cost_usd for attempt in attempts]
        plan = self.record.plan
        runs = [_status_of_run(questions, run) for run in self.run.runs]
        passed = sum(each in PASSING for each in runs)
        is_decided = passed >= plan.quorum or runs.count(Status.FAIL) > plan.runs - plan.quorum
        return ScenarioReport(
            name=planned.name,
            file=planned.file,
            description=planned.description,
            status=status,
            run_statuses=runs,
            runs_passed=passed,
            meets_quorum=passed >= plan.quorum if is_decided else None,
            passes_either_way=either_way,
            changes=planned.changes,
            questions=questions,
            cost_usd=None if None in costs or not costs else sum(filter(None, costs)),
            latency_ms=sum(attempt.latency_ms or 0 for attempt in attempts),
        )

    def failover(self, scenario: PlannedScenario, planned: PlannedQuestion) -> FailoverReport:
        assert planned.failure
        case = self.cases[planned.id]
        failed = [calls for calls in map(self._calls_of, case.attempts) if calls.failed_on_purpose]
        return FailoverReport(
            **structs.asdict(self._question(planned)),
            scenario=scenario.name,
            failure=planned.failure,
            primary_failed=len(failed),
            fallback_answered=sum(ModelRole.FALLBACK in calls.answered_by for calls in failed),
            passed=len(case.having(*PASSING)),
        )

    def incidents(self) -> list[IncidentReport]:
        """Groups incidents that differ only in their message, which may hold a request's id."""
        times: Counter[tuple[str, ProviderIncident]] = Counter()
        first: dict[tuple[str, ProviderIncident], ProviderIncident] = {}
        for (case_id, _), calls_made in sorted(self.summaries.items()):
            agent = self._agent_of[case_id]
            own = {(agent, structs.replace(i, message="")): i for i in calls_made.incidents}
            first = own | first
            times.update(own.keys())
        return [
            IncidentReport(
                **structs.asdict(incident),
                agent=key[0],
                profile=self.record.plan.profile,
                attempts=times[key],
            )
            for key, incident in first.items()
        ]

    def without_models(self) -> Iterator[str]:
        for agent in self.record.plan.agents:
            cases = (case for case in self.run.cases if self._agent_of[case.case_id] == agent.name)
            answers = [a for case in cases for a in case.attempts if not a.fault]
            if (
                agent.primary
                and answers
                and not any(self._calls_of(attempt).calls for attempt in answers)
            ):
                yield (
                    f"No call of {agent.name} to a model was seen, so {agent.primary} and its key "
                    "may not have been tested."
                )

    def untried_fallbacks(self) -> list[PlannedAgent]:
        tried = {
            self._agent_of[case_id]
            for (case_id, _), calls in self.summaries.items()
            if ModelRole.FALLBACK in (*calls.answered_by, *(each.role for each in calls.incidents))
        }
        return [a for a in self.record.plan.agents if a.fallback and a.name not in tried]

    def spending(self) -> SweepSpending:
        costs = [self._cost(attempt) for case in self.run.cases for attempt in case.attempts]
        known = float(sum(filter(None, costs)))
        return SweepSpending(
            duration_s=self.record.seconds,
            attempts=len(costs),
            model_calls=sum(
                w.calls + w.setup_calls - w.failed_on_purpose for w in self.summaries.values()
            ),
            cost_usd=None if None in costs or not costs else known,
            known_cost_usd=known,
            unpriced_attempts=costs.count(None),
        )


def _status_of_run(questions: Sequence[QuestionReport], run: str) -> Status:
    """One failed question fails the run. Otherwise a missing or unchecked one leaves it open."""
    found = [next((a.status for a in q.attempts if a.run == run), None) for q in questions]
    statuses = [status if status in (*PASSING, Status.FAIL) else Status.ERROR for status in found]
    return Status.FAIL if Status.FAIL in statuses else worst_status(filter(None, statuses))


def _untried_note(agent: PlannedAgent, record: SweepRecord) -> str:
    note = f"The fallback of {agent.name}, {agent.fallback}, was never tried, so it may not work."
    return note if record.choices.failures else f"{note} Use --failover to try it."


def _warnings(scenarios: Sequence[ScenarioReport]) -> Iterator[str]:
    for scenario in scenarios:
        if scenario.passes_either_way:
            yield f"{scenario.name} passes either way: no check depends on its changes."
        if scenario.status in PASSING and scenario.meets_quorum is False:
            yield (
                f"Each question of {scenario.name} met its quorum, but all of them passed together "
                f"in only {scenario.runs_passed} of {len(scenario.run_statuses)} runs."
            )


def _summary(scenarios: Sequence[ScenarioReport], asked: RunResult) -> RehearsalSummary:
    figures, seen = figures_of(asked), Counter(scenario.status for scenario in scenarios)
    return RehearsalSummary(
        total=len(scenarios),
        passed=seen[Status.PASS] + seen[Status.WARN],
        failed=seen[Status.FAIL],
        errors=seen[Status.ERROR] + seen[Status.SKIP],
        attempts=figures.attempted,
        attempts_scored=figures.pass_rate.total,
        attempts_passed=figures.pass_rate.count,
        pass_rate=figures.pass_rate.value,
        pass_rate_interval=figures.pass_rate.interval,
    )


def _facts(record: SweepRecord, scenarios: Sequence[ScenarioReport]) -> FactsReport | None:
    if record.plan.skipped_facts is None:
        return None
    facts = [
        FactReport(
            **structs.asdict(fact),
            scenario=planned.name,
            result=_fact_result(scenario.questions[0], fact.old, fact.about),
        )
        for planned, scenario in zip(record.plan.scenarios, scenarios, strict=True)
        if (fact := planned.fact)
    ]
    clusters = np.unique([f"{fact.source} {fact.new}" for fact in facts], return_inverse=True)[1]
    share = rate(
        np.array([fact.result is FactResult.FOLLOWED for fact in facts]),
        np.array([fact.result is not FactResult.NOT_MEASURED for fact in facts]),
        Design(clusters, np.ones(len(facts))),
    )
    return FactsReport(
        followed=share.count,
        scored=share.total,
        attempted=len(facts),
        share=share.value,
        interval=share.interval,
        facts=facts,
        skipped=record.plan.skipped_facts,
    )


def _fact_result(question: QuestionReport, old: str, about: str | None) -> FactResult:
    if question.status is not Status.FAIL:
        return FactResult.FOLLOWED if question.status in PASSING else FactResult.NOT_MEASURED
    answers = [a.answer or "" for a in question.attempts if a.status is Status.FAIL]
    stale = sum(Statement(answer).find(old, about).stance is Stance.STATED for answer in answers)
    return FactResult.STALE if 2 * stale >= len(answers) else FactResult.WRONG
