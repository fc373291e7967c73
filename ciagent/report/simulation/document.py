"""A simulation as JSON, in upstream CIAgent's shape and with every conversation kept."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, structs

from ciagent.core.outcome import PASSING, Fault, FaultKind, Status
from ciagent.report.run.document import AttemptDocument, attempt_document
from ciagent.report.simulation.console import spending_notes
from ciagent.run.figures import figures_of
from ciagent.run.result import AttemptResult, CaseResult, FlipSource, Watched
from ciagent.workflows.simulate.result import (
    Exchange,
    FailureGroup,
    GateSummary,
    GaveIn,
    MetricSummary,
    Ratings,
    Simulation,
    SimulationSpending,
    Transcript,
    TurnFailure,
)

_MAX_EXAMPLES = 5


class ToolDocument(Struct, gc=False):
    name: str
    arguments: Any
    result: Any
    error: str | None


class TurnDocument(Struct, kw_only=True, gc=False):
    turn_index: int
    """From 0. Every `turn` elsewhere counts from 1."""
    user_message: str | None
    answer: str | None
    tool_calls: list[ToolDocument] | None
    scores: Ratings
    failures: list[TurnFailure]
    checks: AttemptDocument


class ConversationDocument(Struct, kw_only=True, gc=False):
    conversation_id: str | None
    run: str | None
    status: Status
    hard_fail: bool
    partial: bool
    termination: str | None
    error: Fault | None
    cost_usd: float | None
    """The cost of the agent's own model calls."""
    scores: Ratings
    gave_in: GaveIn | None
    turns: list[TurnDocument]
    outcome: AttemptDocument | None
    """The checks of the last turn."""


class ScenarioDocument(ConversationDocument, kw_only=True, gc=False):
    """`status` and `hard_fail` are the scenario's verdict. The rest is one conversation with it."""

    name: str
    mode: str
    """scripted, simulated, replay or stored."""
    tags: list[str]
    lifecycle: Literal["gate", "xfail"]
    xfail: bool
    xpass: bool
    """`xfail` means that a known bug occurred, and `xpass` that it did not."""
    world_misses: int
    """The conversations that made a call for which their world had no fixture."""
    conversations: list[ConversationDocument]


class ScenarioHistory(Struct, kw_only=True, gc=False):
    scenario: str
    verdicts: list[bool | None]
    flipped: bool
    flip_source: FlipSource | None
    flip_reason: str | None
    flip_confirmed: bool | None


class SimulationSummary(Struct, kw_only=True):
    """Counts of scenarios by their verdict, and then of conversations."""

    total: int
    passed: int
    failed: int
    errors: int
    skipped: int
    xfailed: int
    xpassed: int
    infra_errors: int
    cost_aborted: int
    conversations: int
    conversations_scored: int
    conversations_passed: int
    gave_in: int
    pass_rate: float | None
    pass_rate_interval: tuple[float, float] | None


class SimulationDocument(Struct, kw_only=True):
    run_id: str
    agent: str
    mock: bool
    started_at: datetime
    status: Status
    mode: str
    runs: int
    quorum: int | None
    user_model: str | None
    judge: str | None
    summary: SimulationSummary
    metrics: list[MetricSummary]
    gates: list[GateSummary]
    failures: list[FailureGroup]
    """Each group lists only its first occurrences. The turns list every failure."""
    stability: list[ScenarioHistory]
    watchlist: list[Watched]
    cost_aborted: bool
    spent_usd: float | None
    """The total of the costs that are known, or null if none is."""
    spending: SimulationSpending | None
    audit_judges: dict[str, str]
    """For each metric, the name that `ciagent judge-audit --judge` takes."""
    notes: list[str]
    scenarios: list[ScenarioDocument]


def simulation_document(simulation: Simulation) -> SimulationDocument:
    run, details = simulation.run, simulation.details
    talks = {(talk.scenario, talk.run): talk for talk in simulation.conversations}
    scenarios = [
        _scenario(case, _mode(simulation, case), [talks[a.case_id, a.run] for a in case.attempts])
        for case in run.cases
    ]
    modes = {scenario.mode for scenario in scenarios}
    spending = details.spending
    return SimulationDocument(
        run_id=run.run_id,
        agent=run.name,
        mock=run.mock,
        started_at=run.started_at,
        status=run.agent_status,
        mode=modes.pop() if len(modes) == 1 else "mixed",
        runs=len(run.runs),
        quorum=run.gate.quorum,
        user_model=details.user_model,
        judge=details.judge,
        summary=_summary(simulation),
        metrics=simulation.metrics,
        gates=simulation.gates,
        failures=[
            structs.replace(group, occurrences=group.occurrences[:_MAX_EXAMPLES])
            for group in simulation.failures
        ],
        stability=[_history(case, run.runs) for case in run.cases],
        watchlist=run.watchlist,
        cost_aborted=bool(spending and spending.aborted),
        spent_usd=sum(spending.usd.values()) if spending and spending.usd else None,
        spending=spending,
        audit_judges=details.audit_judges,
        notes=[*run.notes, *spending_notes(spending)],
        scenarios=scenarios,
    )


def _mode(simulation: Simulation, case: CaseResult) -> str:
    if simulation.run.command == "evaluate":
        return "stored"
    if simulation.run.command == "replay":
        return "replay"
    return "scripted" if simulation.scenarios[case.case_id].turns else "simulated"


def _summary(simulation: Simulation) -> SimulationSummary:
    figures = figures_of(simulation.run)
    faults = [{a.fault.kind for a in case.attempts if a.fault} for case in simulation.run.cases]
    return SimulationSummary(
        total=len(simulation.run.cases),
        passed=sum(figures.verdicts[status] for status in PASSING),
        failed=figures.verdicts[Status.FAIL],
        errors=figures.verdicts[Status.ERROR],
        skipped=figures.verdicts[Status.SKIP],
        xfailed=figures.expectations["XFAIL"],
        xpassed=figures.expectations["XPASS"],
        infra_errors=sum(
            bool(kinds - {FaultKind.MAX_COST, FaultKind.WORLD_MISS}) for kinds in faults
        ),
        cost_aborted=sum(FaultKind.MAX_COST in kinds for kinds in faults),
        conversations=figures.attempted,
        conversations_scored=figures.pass_rate.total,
        conversations_passed=figures.pass_rate.count,
        gave_in=sum(talk.gave_in is not None for talk in simulation.conversations),
        pass_rate=figures.pass_rate.value,
        pass_rate_interval=figures.pass_rate.interval,
    )


def _scenario(case: CaseResult, mode: str, talks: list[Transcript]) -> ScenarioDocument:
    every = [_conversation(*pair) for pair in zip(case.attempts, talks, strict=True)]
    typical = case.typical
    shown = next((d for a, d in zip(case.attempts, every, strict=True) if a is typical), None)
    fields = structs.asdict(shown or _conversation(AttemptResult(case.case_id, "", []), None))
    fields |= {"status": case.verdict, "hard_fail": case.verdict is Status.FAIL}
    return ScenarioDocument(
        **fields,
        name=case.case_id,
        mode=mode,
        tags=case.tags,
        lifecycle="xfail" if case.xfail else "gate",
        xfail=case.expectation == "XFAIL",
        xpass=case.expectation == "XPASS",
        world_misses=sum(attempt.missed_world for attempt in case.attempts),
        conversations=every,
    )


def _conversation(attempt: AttemptResult, talk: Transcript | None) -> ConversationDocument:
    turns = [_turn(attempt, exchange) for exchange in (talk.turns if talk else ())]
    costs = [g.turn.cost_usd for g in attempt.turns if g.turn.cost_usd is not None]
    return ConversationDocument(
        conversation_id=talk.conversation_id if talk else None,
        run=attempt.run or None,
        status=attempt.status,
        hard_fail=attempt.status is Status.FAIL,
        partial=attempt.fault is not None,
        termination=attempt.ended_by,
        error=attempt.fault,
        cost_usd=sum(costs) if costs and len(costs) == len(turns) else None,
        scores=talk.ratings if talk else {},
        gave_in=talk.gave_in if talk else None,
        turns=turns,
        outcome=turns[-1].checks if turns and not attempt.fault else None,
    )


def _turn(attempt: AttemptResult, exchange: Exchange) -> TurnDocument:
    graded = attempt.turns[exchange.number - 1]
    fault = attempt.fault if exchange.answer is None else None
    alone = AttemptResult(attempt.case_id, attempt.run, [graded], fault)
    calls = [ToolDocument(u.name, u.arguments, u.result, u.error) for u in exchange.tools or ()]
    return TurnDocument(
        turn_index=exchange.number - 1,
        user_message=exchange.user,
        answer=exchange.answer,
        tool_calls=None if exchange.tools is None else calls,
        scores=exchange.ratings,
        failures=exchange.failures,
        checks=attempt_document(exchange.user or "", alone),
    )


def _history(case: CaseResult, runs: list[str]) -> ScenarioHistory:
    flip = case.flip
    return ScenarioHistory(
        scenario=case.case_id,
        verdicts=case.verdicts(runs),
        flipped=flip is not None,
        flip_source=flip.source if flip else None,
        flip_reason=flip.reason if flip else None,
        flip_confirmed=flip.confirmed if flip else None,
    )
