"""A run as JSON, in upstream CIAgent's shape and with every attempt kept."""

from collections import Counter
from datetime import datetime
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

from msgspec import Struct, structs

from ciagent.core.outcome import Fault, Layer, Outcome, Status, worst_status
from ciagent.core.stats.repeats import pass_at_k, pass_pow_k
from ciagent.run.figures import Figures, figures_of
from ciagent.run.flips import FIXES
from ciagent.run.result import AttemptResult, CaseResult, FlipSource, RunResult, Watched

_ESTIMATE_NOTE = (
    "pass@k and pass^k are unbiased estimates, not observations: the chance that at least one, or "
    "all, of k runs pass. Each is over the cases with at least k scored attempts."
)
_COMPARED_WORDS = 500


class LayerDocument(Struct, gc=False):
    status: Status
    messages: list[str]
    details: dict[str, list[Outcome]]
    """By check."""


class AttemptDocument(Struct, kw_only=True, gc=False):
    query: str
    answer: str | None
    run: str | None
    status: Status
    hard_fail: bool
    has_warnings: bool
    error: Fault | None
    correctness: LayerDocument
    path: LayerDocument
    retrieval: LayerDocument
    cost: LayerDocument
    trace_id: str | None
    tools: list[str] | None
    llm_calls: int | None
    total_tokens: int | None
    cost_usd: float | None
    latency_ms: float | None


class QueryDocument(AttemptDocument, kw_only=True, gc=False):
    """`status` and `hard_fail` are the gate's verdict, and the rest is an attempt that shows it."""

    id: str
    tags: list[str]
    attempts: list[AttemptDocument]


class History(Struct, kw_only=True, gc=False):
    query: str
    id: str
    verdicts: list[bool | None]
    """For each run; null where it was not measured."""
    runs: int
    expected_runs: int
    partial: bool
    pass_rate: float | None
    pass_at_k_estimate: float | None
    pass_pow_k_estimate: float | None
    """Both with k = `runs`."""
    flipped: bool
    flip_source: FlipSource | None
    flip_reason: str | None
    flip_confirmed: bool | None
    flip_fix: str | None
    answer_similarity: float | None
    cost_usd: list[float | None]
    latency_ms: list[float | None]


class StabilityDocument(Struct, kw_only=True):
    run_id: str
    mock: bool
    runs: int
    verdict: str
    """STABLE, FLAKY or NOT MEASURED."""
    per_run_scores: list[float | None]
    per_run_scored: list[int]
    per_run_attempted: list[int]
    flipped: int
    flip_sources: dict[FlipSource, int]
    gated_by: list[FlipSource]
    consistent_failures: int
    duplicate_queries: list[str]
    pass_at_k: dict[int, float | None]
    pass_pow_k: dict[int, float | None]
    estimate_note: str
    queries: list[History]
    notes: list[str]


class Summary(Struct, kw_only=True):
    """Counts of queries by their verdict, and then of attempts."""

    total: int
    passed: int
    failed: int
    errors: int
    skipped: int
    warnings: int
    xfailed: int
    xpassed: int
    """Known bugs that occurred, and that did not. They count as neither passed nor failed."""
    attempts: int
    attempts_scored: int
    attempts_passed: int
    pass_rate: float | None
    pass_rate_interval: tuple[float, float] | None


class RunDocument(Struct, kw_only=True, omit_defaults=True):
    run_id: str
    agent: str
    mock: bool
    started_at: datetime
    rescored_from: str | None
    status: Status
    summary: Summary
    quorum: int | None
    watchlist: list[Watched]
    notes: list[str]
    results: list[QueryDocument]
    stability: StabilityDocument | None = None
    """With several runs only."""


def run_document(result: RunResult) -> RunDocument:
    figures = figures_of(result)
    verdicts = figures.verdicts
    results = [_query(case) for case in result.cases]
    return RunDocument(
        run_id=result.run_id,
        agent=result.name,
        mock=result.mock,
        started_at=result.started_at,
        rescored_from=result.rescored_from,
        status=result.agent_status,
        summary=Summary(
            total=len(result.cases),
            passed=verdicts[Status.PASS] + verdicts[Status.WARN],
            failed=verdicts[Status.FAIL],
            errors=verdicts[Status.ERROR],
            skipped=verdicts[Status.SKIP],
            warnings=sum(query.has_warnings for query in results),
            xfailed=figures.expectations["XFAIL"],
            xpassed=figures.expectations["XPASS"],
            attempts=figures.attempted,
            attempts_scored=figures.pass_rate.total,
            attempts_passed=figures.pass_rate.count,
            pass_rate=figures.pass_rate.value,
            pass_rate_interval=figures.pass_rate.interval,
        ),
        quorum=result.gate.quorum,
        watchlist=result.watchlist,
        notes=result.notes,
        results=results,
        stability=stability_document(result, figures) if len(result.runs) > 1 else None,
    )


def _query(case: CaseResult) -> QueryDocument:
    attempts = [attempt_document(case.title, attempt) for attempt in case.attempts]
    typical = case.typical
    shown = next((d for a, d in zip(case.attempts, attempts, strict=True) if a is typical), None)
    fields: dict[str, Any] = structs.asdict(
        shown or attempt_document(case.title, AttemptResult(case.case_id, "", []))
    )
    fields |= {"status": case.verdict, "hard_fail": case.verdict is Status.FAIL}
    fields["has_warnings"] = any(attempt.has_warnings for attempt in attempts)
    return QueryDocument(**fields, id=case.case_id, tags=case.tags, attempts=attempts)


def attempt_document(query: str, attempt: AttemptResult) -> AttemptDocument:
    turn, outcomes, status = attempt.last, attempt.outcomes, attempt.status
    layers = {layer: _layer([o for o in outcomes if o.layer is layer]) for layer in Layer}
    if attempt.fault and layers[Layer.CORRECTNESS].status is not Status.FAIL:
        layers[Layer.CORRECTNESS] = LayerDocument(Status.ERROR, [attempt.fault.message], {})
    return AttemptDocument(
        query=query,
        answer=None if turn is None or attempt.fault else turn.answer,
        run=attempt.run or None,
        status=status,
        hard_fail=status is Status.FAIL,
        has_warnings=any(outcome.status is Status.WARN for outcome in outcomes),
        error=attempt.fault,
        correctness=layers[Layer.CORRECTNESS],
        path=layers[Layer.PATH],
        retrieval=layers[Layer.RETRIEVAL],
        cost=layers[Layer.COST],
        trace_id=turn.trace_id if turn else None,
        tools=turn.tool_names if turn else None,
        llm_calls=turn.llm_calls if turn else None,
        total_tokens=turn.total_tokens if turn else None,
        cost_usd=turn.cost_usd if turn else None,
        latency_ms=turn.duration_ms if turn else None,
    )


_UNCHECKED = LayerDocument(Status.SKIP, ["nothing to check"], {})


def _layer(outcomes: list[Outcome]) -> LayerDocument:
    if not outcomes:
        return _UNCHECKED
    details: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        details.setdefault(outcome.check, []).append(outcome)
    return LayerDocument(
        worst_status(o.status for o in outcomes), [o.reason for o in outcomes], details
    )


def stability_document(result: RunResult, figures: Figures) -> StabilityDocument:
    titles = Counter(case.title for case in result.cases)
    return StabilityDocument(
        run_id=result.run_id,
        mock=result.mock,
        runs=len(result.runs),
        verdict=figures.stability,
        per_run_scores=[score.share for score in figures.scores],
        per_run_scored=[score.scored for score in figures.scores],
        per_run_attempted=[score.attempted for score in figures.scores],
        flipped=figures.flips.total(),
        flip_sources=dict(figures.flips),
        gated_by=[source for source in figures.flips if source in result.gate.flaky_sources],
        consistent_failures=figures.consistent_failures,
        duplicate_queries=[title for title, times in titles.items() if times > 1],
        pass_at_k=figures.pass_at_k,
        pass_pow_k=figures.pass_pow_k,
        estimate_note=_ESTIMATE_NOTE,
        queries=[_history(case, result.runs) for case in result.cases],
        notes=result.notes,
    )


def _history(case: CaseResult, runs: list[str]) -> History:
    passes, scored = case.tries
    by_run = {attempt.run: attempt.last for attempt in case.attempts}
    turns = [by_run.get(run) for run in runs]
    flip = case.flip
    return History(
        query=case.title,
        id=case.case_id,
        verdicts=case.verdicts(runs),
        runs=scored,
        expected_runs=len(runs),
        partial=scored < len(runs),
        pass_rate=passes / scored if scored else None,
        pass_at_k_estimate=pass_at_k(passes, scored, scored or 1),
        pass_pow_k_estimate=pass_pow_k(passes, scored, scored or 1),
        flipped=flip is not None,
        flip_source=flip.source if flip else None,
        flip_reason=flip.reason if flip else None,
        flip_confirmed=flip.confirmed if flip else None,
        flip_fix=FIXES[flip.source] if flip else None,
        answer_similarity=_similarity([t.answer for t in turns if t and t.answer is not None]),
        cost_usd=[turn.cost_usd if turn else None for turn in turns],
        latency_ms=[turn.duration_ms if turn else None for turn in turns],
    )


def _similarity(answers: list[str]) -> float | None:
    """The least overlap in words between one run's answer and the next's."""
    words = [answer.casefold().split()[:_COMPARED_WORDS] for answer in answers]
    ratios = (1.0 if a == b else SequenceMatcher(None, a, b).ratio() for a, b in pairwise(words))
    return min(ratios, default=None)
