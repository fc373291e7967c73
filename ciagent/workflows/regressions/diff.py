"""Two versions of an agent on the same queries: answers, tools, cost, and whether it is noise."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import zip_longest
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
    """How a query's correctness changed."""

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
    """One version's attempts at a query. `answer` and `tools` come from one of them."""

    answer: str | None
    """In a conversation, the first answer that differs between the versions."""
    tools: list[str] | None
    passed: int
    scored: int
    attempted: int
    errors: int
    problem: str | None
    measures: dict[str, float | None]


@dataclass(frozen=True, slots=True)
class QueryDiff:
    query: str
    correctness: Shift
    answer_changed: bool
    """The later version gave an answer, in any turn, that the earlier one never gave."""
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
    """`fail` if a query broke or the pass rate fell by more than noise; `error` if an attempt
    ended in an error, a query that passed before is missing, or nothing could be compared."""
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
    """Returns the version's name or the run's full id, and the cases by their question."""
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
    """Grades with the current spec. Rubrics and span checks keep their saved result."""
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
    old, new = _finished(before), _finished(after)
    old_answers = set(map(_answers, old))
    changed = [attempt for attempt in new if old and _answers(attempt) not in old_answers]
    old_tools, new_tools = ({t for t in map(_tools, side) if t is not None} for side in (old, new))
    # Show a pair of attempts that differ if the answer changed, and a pair that match if not.
    later = _worst(changed or after.attempts)
    same = [attempt for attempt in old if later and _answers(attempt) == _answers(later)]
    earlier = _worst(same or (old if changed else before.attempts))
    turn = _first_changed_turn(earlier, later)
    return QueryDiff(
        before.title,
        _shift(before, after),
        bool(changed),
        not old_tools & new_tools if old_tools and new_tools else None,
        _side(before, earlier, turn),
        _side(after, later, turn),
    )


def _finished(case: CaseResult) -> list[AttemptResult]:
    return [attempt for attempt in case.attempts if attempt.turns and not attempt.fault]


def _answers(attempt: AttemptResult) -> tuple[str, ...]:
    return tuple((graded.turn.answer or "").strip() for graded in attempt.turns)


def _tools(attempt: AttemptResult) -> tuple[tuple[str, ...], ...] | None:
    """The tools of each turn. None if those of any turn are unknown."""
    names = [graded.turn.tool_names for graded in attempt.turns]
    return None if None in names else tuple(tuple(each or ()) for each in names)


def _worst(attempts: Sequence[AttemptResult]) -> AttemptResult | None:
    order = (Status.FAIL, Status.WARN, Status.PASS, Status.SKIP, Status.ERROR)
    return min(attempts, key=lambda attempt: order.index(attempt.status), default=None)


def _first_changed_turn(earlier: AttemptResult | None, later: AttemptResult | None) -> int:
    """The index of the first turn whose answers differ, or -1 for the last turn."""
    pairs = zip_longest(_answers(earlier), _answers(later)) if earlier and later else ()
    return next((index for index, (old, new) in enumerate(pairs) if old != new), -1)


def _shift(before: CaseResult, after: CaseResult) -> Shift:
    (passes, tries), (later_passes, later_tries) = before.tries, after.tries
    if not (tries and later_tries):
        is_lost = not later_tries and (passes or after.having(Status.ERROR))
        return Shift.NOT_MEASURED if is_lost else Shift.NOT_COMPARED
    gain = later_passes / later_tries - passes / tries
    whole = {-1.0: Shift.BROKE, 0.0: Shift.SAME, 1.0: Shift.FIXED}
    return whole.get(gain, Shift.BETTER if gain > 0 else Shift.WORSE)


def _side(case: CaseResult, shown: AttemptResult | None, turn: int) -> Side:
    turns = shown.turns if shown else []
    tools = _tools(shown) if shown and turns else None
    problems = case.having(Status.FAIL) or case.having(Status.ERROR)
    return Side(
        turns[turn].turn.answer if turns and turn < len(turns) else None,
        None if tools is None else [name for names in tools for name in names],
        *case.tries,
        len(case.attempts),
        len(case.having(Status.ERROR)),
        problems[0].problem if problems else None,
        {name: _mean_total(case, field) for name, field in _MEASURES.items()},
    )


def _mean_total(case: CaseResult, field: str) -> float | None:
    """The mean, over the attempts that have it for every turn, of a figure's total."""
    values = ([getattr(g.turn, field) for g in attempt.turns] for attempt in _finished(case))
    totals = [sum(each) for each in values if None not in each]
    return fmean(totals) if totals else None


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
    # An earlier attempt that crashed matters only if the query fails now.
    has_errors = any(
        q.compare.errors or (q.baseline.errors and q.compare.passed < q.compare.scored)
        for q in queries
    )
    unmeasured = lost or has_errors or shifts[Shift.NOT_MEASURED] or not pass_rate
    return Status.ERROR if unmeasured else Status.PASS
