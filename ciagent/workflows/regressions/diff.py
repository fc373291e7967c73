"""Two versions of an agent on the same queries: answers, tools, cost, and whether it is noise."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from statistics import fmean

from ciagent.checks.layers import check_layers
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import PASSING, Outcome, Status
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.core.stats.change import change_in_passes, sign_test
from ciagent.core.upstream.goldens import Golden, all_goldens
from ciagent.run import stored
from ciagent.run.result import AttemptResult, CaseResult, GradedTurn
from ciagent.store import Store
from ciagent.workflows.regressions.golden_writer import needs_judge

_MEASURES = {
    "cost_usd": "cost_usd",
    "total_tokens": "total_tokens",
    "llm_calls": "llm_calls",
    "latency_ms": "duration_ms",
}
_SIGNIFICANT = 0.05


class Shift(StrEnum):
    """What became of a query's correctness."""

    BROKE = "broke"
    """It always passed, and now never does."""
    WORSE = "worse"
    NOT_MEASURED = "not measured"
    """The later version was never scored, though it had passed or an attempt ended in an error."""
    BETTER = "better"
    FIXED = "fixed"
    SAME = "same"
    NOT_COMPARED = "not compared"


@dataclass(frozen=True, slots=True)
class Side:
    """One version's attempts at a query. The figures are means, and the rest is a typical one."""

    answer: str | None
    tools: list[str] | None
    passed: int
    scored: int
    attempted: int
    problem: str | None
    measures: dict[str, float | None]


@dataclass(frozen=True, slots=True)
class QueryDiff:
    query: str
    correctness: Shift
    answer_changed: bool
    """No answer of the one version was also given by the other."""
    tools_changed: bool | None
    baseline: Side
    compare: Side


@dataclass(frozen=True, slots=True)
class Paired:
    """A figure's mean over the queries that have it in both versions."""

    queries: int
    baseline: float
    compare: float
    rose: int
    fell: int
    p_value: float
    exceeds_noise: bool


@dataclass(frozen=True, slots=True)
class Diff:
    agent: str
    baseline: str
    compare: str
    status: Status
    """`fail` if a query broke or the pass rate fell by more than noise; `error` if the later side
    lacks a query of the spec that passed before, or if no correctness could be compared."""
    pass_rate: Paired | None
    measures: dict[str, Paired]
    queries: list[QueryDiff]
    only_in_baseline: list[str]
    only_in_compare: list[str]


def diff(
    names: tuple[str, str],
    folder: Path,
    agent: str | None,
    spec: Spec | None,
    store: Store,
    only: str | None = None,
) -> Diff:
    """Each name is a version of the goldens, or else a stored run."""
    goldens = all_goldens(folder, agent)
    (one, before), (other, after) = (_cases(name, goldens, spec, store, agent) for name in names)
    if one == other:
        hint = "Name two versions or runs. `latest` is the last run of `test`."
        raise CiagentError(f"both sides are {one}, so nothing would be compared", hint=hint)
    if only:
        before, after = (
            {key: case for key, case in cases.items() if question_key(only) in key}
            for cases in (before, after)
        )
    queries = [_query_diff(before[key], after[key]) for key in before if key in after]
    if not queries:
        which = f"that contains {only!r}" if only else "in common"
        raise CiagentError(
            f"{names[0]} and {names[1]} have no query {which}", hint="See `ciagent baselines`."
        )
    queries.sort(key=lambda query: list(Shift).index(query.correctness))
    pass_rate = _pass_rate(queries)
    measures = {name: paired for name in _MEASURES if (paired := _measure(queries, name))}
    # `record` leaves out an answer that fails, so a query that broke is simply absent.
    asked = {question_key(query.query) for query in spec.queries} if spec else before.keys()
    lost = any(case.tries[0] for key, case in before.items() if key in asked and key not in after)
    return Diff(
        agent or "",
        *names,
        _status(queries, pass_rate, lost=lost),
        pass_rate,
        measures,
        queries,
        [case.title for key, case in before.items() if key not in after],
        [case.title for key, case in after.items() if key not in before],
    )


def _cases(
    name: str, goldens: Sequence[Golden], spec: Spec | None, store: Store, agent: str | None
) -> tuple[str, dict[str, CaseResult]]:
    """With the version's name, or the run's whole id."""
    queries = {question_key(query.query): query for query in (spec.queries if spec else ())}
    if own := {question_key(golden.query): golden for golden in goldens if golden.version == name}:
        return name, {key: _graded(golden, queries.get(key)) for key, golden in own.items()}
    runs = [run for run in stored.stored_runs(store) if run.ended_at and not run.mock]
    if name == stored.LATEST:
        runs = [run for run in runs if run.command == "test" and agent in (None, run.name)]
    try:
        run = stored.find_run(runs, name)
    except CiagentError as error:
        versions = ", ".join(dict.fromkeys(golden.version for golden in goldens)) or "none"
        raise CiagentError(
            f"{name!r} is neither a version of the goldens nor one finished run of a real agent",
            hint=f"The versions are: {versions}. {error.hint if runs else ''}".strip(),
        ) from None
    cases: dict[str, CaseResult] = {}
    for case in stored.load_run(store, run).cases:
        key = question_key(case.title)
        cases[question_key(case.case_id) if key in cases else key] = case
    return run.run_id, cases


def _graded(golden: Golden, query: Query | None) -> CaseResult:
    """By the spec as it is now; rubrics and inner steps, by what was found when it was saved."""
    outcomes = check_layers(query, golden.turn) if query else []
    if query is None or query.span_assertions or needs_judge(query):
        if golden.passed_when_saved is not None:
            status = Status.PASS if golden.passed_when_saved else Status.FAIL
            outcomes.append(Outcome("precheck", status, "did not pass when it was saved"))
        elif query and needs_judge(query):  # it can still fail, but it cannot pass
            outcomes = [outcome for outcome in outcomes if outcome.status not in PASSING]
    attempt = AttemptResult(golden.query, "1", [GradedTurn(golden.turn, outcomes)])
    return CaseResult(golden.query, golden.query, [], [attempt])


def _query_diff(before: CaseResult, after: CaseResult) -> QueryDiff:
    def turns(case: CaseResult) -> list[tuple[str | None, list[str] | None]]:
        answered = (attempt.last for attempt in case.attempts if attempt.last and not attempt.fault)
        return [(turn.answer and turn.answer.strip(), turn.tool_names) for turn in answered]

    old, new = turns(before), turns(after)
    old_tools, new_tools = ({tuple(t) for _, t in side if t is not None} for side in (old, new))
    return QueryDiff(
        before.title,
        _shift(before, after),
        bool(old and new) and not {answer for answer, _ in old} & {answer for answer, _ in new},
        not old_tools & new_tools if old_tools and new_tools else None,
        _side(before),
        _side(after),
    )


def _shift(before: CaseResult, after: CaseResult) -> Shift:
    (passes, tries), (later_passes, later_tries) = before.tries, after.tries
    if not (tries and later_tries):
        went_blind = not later_tries and (passes or after.having(Status.ERROR))
        return Shift.NOT_MEASURED if went_blind else Shift.NOT_COMPARED
    gain = later_passes / later_tries - passes / tries
    whole = {-1.0: Shift.BROKE, 0.0: Shift.SAME, 1.0: Shift.FIXED}
    return whole.get(gain, Shift.BETTER if gain > 0 else Shift.WORSE)


def _side(case: CaseResult) -> Side:
    failed = case.having(Status.FAIL) or case.having(Status.ERROR)
    shown = next(iter(failed or case.having(*PASSING) or case.attempts), None)
    turn = shown.last if shown else None
    answered = [attempt.last for attempt in case.attempts if attempt.last and not attempt.fault]
    known = {
        name: [value for each in answered if (value := getattr(each, field)) is not None]
        for name, field in _MEASURES.items()
    }
    return Side(
        turn.answer if turn else None,
        turn.tool_names if turn else None,
        *case.tries,
        len(case.attempts),
        shown.problem if shown and failed else None,
        {name: fmean(values) if values else None for name, values in known.items()},
    )


def _paired(pairs: list[tuple[float, float]], p_value: float | None = None) -> Paired:
    rose, fell = sum(new > old for old, new in pairs), sum(new < old for old, new in pairs)
    p_value = sign_test(rose, fell) if p_value is None else p_value
    before, after = map(fmean, zip(*pairs, strict=True))
    return Paired(len(pairs), before, after, rose, fell, p_value, p_value < _SIGNIFICANT)


def _pass_rate(queries: Sequence[QueryDiff]) -> Paired | None:
    sides = [(q.baseline, q.compare) for q in queries if q.baseline.scored and q.compare.scored]
    p_value = change_in_passes([((a.passed, a.scored), (b.passed, b.scored)) for a, b in sides])
    shares = [(a.passed / a.scored, b.passed / b.scored) for a, b in sides]
    return _paired(shares, p_value) if sides else None


def _measure(queries: Sequence[QueryDiff], name: str) -> Paired | None:
    pairs = ((query.baseline.measures[name], query.compare.measures[name]) for query in queries)
    known = [(old, new) for old, new in pairs if old is not None and new is not None]
    return _paired(known) if known else None


def _status(queries: Sequence[QueryDiff], pass_rate: Paired | None, *, lost: bool) -> Status:
    shifts = Counter(query.correctness for query in queries)
    fell = pass_rate and pass_rate.exceeds_noise and pass_rate.compare < pass_rate.baseline
    if shifts[Shift.BROKE] or fell:
        return Status.FAIL
    return Status.ERROR if lost or shifts[Shift.NOT_MEASURED] or not pass_rate else Status.PASS
