"""Builds a simulation's result, in the same way for a run that just ended and a stored one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from ciagent.core.digest import digest
from ciagent.core.jsontext import decoded, json_text
from ciagent.core.outcome import Status, worst_status
from ciagent.core.spec.schema import Scenario
from ciagent.judge.budget import Budget
from ciagent.run import stored
from ciagent.run.result import AttemptResult, RunResult
from ciagent.store import Store, simulations
from ciagent.store.checks import outcome_row
from ciagent.store.runs import Row, replace_rows, rows_of
from ciagent.workflows.simulate import metric_names
from ciagent.workflows.simulate.cases import scenario_of
from ciagent.workflows.simulate.failures import failures_of, find_giving_in, group_failures
from ciagent.workflows.simulate.gates import SCORE_GATES
from ciagent.workflows.simulate.result import (
    Details,
    Exchange,
    GateSummary,
    MetricRating,
    MetricSummary,
    RatingState,
    Scorecard,
    Simulation,
    SimulationSpending,
    Transcript,
)

if TYPE_CHECKING:
    from ciagent.workflows.simulate.evaluator import Evaluator

COMMANDS = ("simulate", "evaluate", "replay", "verify")
_Cards = Mapping[tuple[str, str], Scorecard]


def conclude(store: Store, run: RunResult, evaluator: "Evaluator", details: Details) -> Simulation:
    """Store the evaluator's ratings for a run that has just ended, and return the result."""
    scoring = evaluator.scoring
    details.judge = scoring.name if scoring else None
    details.spending = None if run.mock else _spending(evaluator.budget)
    details.ranges = metric_names.RANGES | {m.name: m.scale for m in evaluator.custom if m.scale}
    details.gates = [] if run.mock else evaluator.gates.rules()
    details.audit_judges = evaluator.rating_log.names
    run.notes += [note for note in evaluator.service.notes() if note not in run.notes]
    run.notes += _unseen_labels(evaluator)
    with store.write() as db:
        details.audit_datasets = simulations.datasets_of(db, run.run_id)
        row = {"run_id": run.run_id, "details": json_text(details)}
        replace_rows(db, "simulations", run.run_id, [row])
        replace_rows(db, "ratings", run.run_id, list(_rating_rows(run.run_id, evaluator.cards)))
        simulations.replace_screening(
            db, run.run_id, metric_names.KNOWLEDGE, list(_screening_rows(run))
        )
        simulations.set_notes(db, run.run_id, run.notes)
    return _assemble(run, dict(evaluator.scenarios), evaluator.cards, details)


def load_simulation(store: Store, run_id: str) -> Simulation:
    """Load a stored run by its id, a prefix of its id, or `latest`. No model is called."""
    runs = stored.stored_runs(store)
    if run_id == stored.LATEST:
        runs = [run for run in runs if run.command in COMMANDS]
    run = stored.load_run(store, stored.find_run(runs, run_id))
    with store.read() as db:
        cases, ratings = rows_of(db, "cases", run.run_id), rows_of(db, "ratings", run.run_id)
        details = msgspec.json.decode(
            simulations.read_details(db, run.run_id) or "{}", type=Details
        )
    scenarios = {row["case_id"]: scenario_of(decoded(row["definition"]) or {}) for row in cases}
    cards = {(a.case_id, a.run): _blank(a) for case in run.cases for a in case.attempts}
    for row in ratings:
        card = cards[row["case_id"], row["run"]]
        own = card.whole if row["turn"] is None else card.turns[row["turn"] - 1]
        said = row["value"], row["label"], row["reason"], decoded(row["metadata"])
        own[row["metric"]] = MetricRating(RatingState(row["state"]), *said)
    return _assemble(run, scenarios, cards, details)


def _spending(budget: Budget) -> SimulationSpending:
    return SimulationSpending(
        limit_usd=budget.limit_usd,
        usd=dict(budget.usd),
        uncounted=dict(budget.uncounted),
        aborted=budget.stop_reason is not None,
        stop_reason=budget.stop_reason,
    )


def _unseen_labels(evaluator: "Evaluator") -> Iterator[str]:
    """Yield a warning for each gated label that never occurred and so may be misspelt."""
    for custom in evaluator.custom:
        if (gated := evaluator.gates.labels.get(custom.name)) and not custom.labels:
            every = (r for card in evaluator.cards.values() for r in (*card.turns, card.whole))
            seen = {(r[custom.name].label or "").casefold() for r in every if custom.name in r}
            if unseen := sorted(gated - seen):
                yield (
                    f"{custom.name} never gave {', '.join(unseen)}, and declares no label_colors "
                    "by which to check the spelling."
                )


def _rating_rows(run_id: str, cards: _Cards) -> Iterator[Row]:
    for (case_id, run), card in cards.items():
        for turn, ratings in (*enumerate(card.turns, 1), (None, card.whole)):
            for position, (metric, rating) in enumerate(ratings.items()):
                yield {
                    "run_id": run_id,
                    "case_id": case_id,
                    "run": run,
                    "position": position,
                    "turn": turn,
                    "metric": metric,
                    **msgspec.structs.asdict(rating),
                    "metadata": None if rating.metadata is None else json_text(rating.metadata),
                }


def _screening_rows(run: RunResult) -> Iterator[Row]:
    """Yield the outcomes of the knowledge check, which an audit compares the judge with."""
    for graded in (g for case in run.cases for attempt in case.attempts for g in attempt.turns):
        for outcome in (o for o in graded.outcomes if o.check == metric_names.KNOWLEDGE):
            settled = replace(outcome, status=Status.FAIL) if outcome.cause else outcome
            yield outcome_row(settled, trace_id=graded.turn.trace_id, origin="screen")


def _blank(attempt: AttemptResult) -> Scorecard:
    return Scorecard([{} for _ in attempt.turns], {})


def _assemble(
    run: RunResult, scenarios: dict[str, Scenario], cards: _Cards, details: Details
) -> Simulation:
    attempts = [attempt for case in run.cases for attempt in case.attempts]
    conversations = [
        _transcript(run, a, scenarios[a.case_id], cards.get((a.case_id, a.run)), details)
        for a in attempts
    ]
    return Simulation(
        run=run,
        scenarios=scenarios,
        conversations=conversations,
        metrics=_metrics(conversations, details),
        gates=[_gate(metric, rule, attempts) for metric, rule in details.gates],
        failures=group_failures(conversations),
        details=details,
    )


def _transcript(
    run: RunResult,
    attempt: AttemptResult,
    scenario: Scenario,
    card: Scorecard | None,
    details: Details,
) -> Transcript:
    card = card or _blank(attempt)
    turns = [
        Exchange(
            n, g.turn.trace_id, g.turn.question, g.turn.answer, g.turn.tools, own, failures_of(g)
        )
        for n, (g, own) in enumerate(zip(attempt.turns, card.turns, strict=True), 1)
    ]
    first = turns[0].trace_id if turns else digest([run.run_id, attempt.case_id, attempt.run])
    numeric = dict.fromkeys(m for ratings in card.turns for m in ratings if m in details.ranges)
    return Transcript(
        conversation_id=details.conversation_ids.get(first, first),
        scenario=attempt.case_id,
        run=attempt.run,
        status=attempt.status,
        ended_by=attempt.ended_by,
        fault=attempt.fault,
        turns=turns,
        ratings={metric: card.mean(metric) for metric in numeric} | card.whole,
        gave_in=find_giving_in(attempt.turns, pressed=scenario.pushbacks > 0),
    )


def _metrics(conversations: Sequence[Transcript], details: Details) -> list[MetricSummary]:
    by_metric = defaultdict(list)
    for talk in conversations:
        for metric, rating in talk.ratings.items():
            by_metric[metric].append(rating)
    return [_metric(m, by_metric[m], top) for m, (_, top) in details.ranges.items() if by_metric[m]]


def _metric(metric: str, ratings: Sequence[MetricRating], out_of: float) -> MetricSummary:
    values = [rating.value for rating in ratings if rating.value is not None]
    states = Counter(rating.state for rating in ratings)
    worst = RatingState.ERROR if states[RatingState.ERROR] else RatingState.SKIPPED
    reasons = Counter(rating.reason for rating in ratings if rating.state is worst)
    # Prefer a reason that the reader can act on to "the metric does not apply".
    reason = max(
        reasons, key=lambda r: (r not in metric_names.NOT_APPLICABLE, reasons[r]), default=None
    )
    return MetricSummary(
        metric=metric,
        mean=sum(values) / len(values) if values else None,
        lowest=min(values, default=None),
        out_of=out_of,
        scored=len(values),
        skipped=states[RatingState.SKIPPED],
        errors=states[RatingState.ERROR],
        reason=reason,
    )


def _gate(metric: str, rule: str, attempts: Sequence[AttemptResult]) -> GateSummary:
    def status_in(attempt: AttemptResult) -> Status:
        own = [o.status for o in attempt.outcomes if o.check in SCORE_GATES and o.cause == metric]
        return worst_status(own) if own else Status.ERROR

    seen = Counter(map(status_in, attempts))
    return GateSummary(
        metric=metric,
        rule=rule,
        status=worst_status(seen),
        held=seen[Status.PASS],
        failed=seen[Status.FAIL],
        not_measured=seen[Status.ERROR],
        not_applicable=seen[Status.SKIP],
    )
