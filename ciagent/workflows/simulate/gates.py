"""Validates `numeric_thresholds` and `qualitative_failure_labels`, and applies them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.load import SpecFile
from ciagent.run.result import AttemptResult
from ciagent.workflows.simulate import metric_names
from ciagent.workflows.simulate.assertions import UNKNOWN_TOOLS
from ciagent.workflows.simulate.custom_metrics import CustomMetric
from ciagent.workflows.simulate.failures import failures_of, measured_labels
from ciagent.workflows.simulate.metric_names import BEHAVIOUR, TOOL_BEHAVIOUR, Label
from ciagent.workflows.simulate.result import MetricRating, Ratings, RatingState, Scorecard

SCORE_GATES = frozenset((metric_names.THRESHOLDS, metric_names.FAILURE_LABELS))
_ALIASES = {"overall_agent_score": metric_names.OVERALL, "goal_completion_score": metric_names.GOAL}
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Gates:
    thresholds: dict[str, float]
    labels: dict[str, frozenset[str]]

    def rules(self) -> list[tuple[str, str]]:
        return [
            *((metric, f"at least {minimum:g}") for metric, minimum in self.thresholds.items()),
            *((metric, f"never {', '.join(sorted(own))}") for metric, own in self.labels.items()),
        ]

    def apply(
        self,
        attempt: AttemptResult,
        card: Scorecard,
        best: Ratings,
        checked: Collection[str],
        *,
        tools_known: bool,
    ) -> None:
        """Add an outcome for each gate to the attempt.

        `best` has the highest totals that any judge could have given. `checked` has the labels that
        the scenario's checks can give without a judge.
        """
        last = attempt.turns[-1].outcomes
        for metric, minimum in self.thresholds.items():
            last.append(_threshold(metric, minimum, card.mean(metric), best.get(metric)))
        for metric, gated in self.labels.items():
            found = list(_labelled(metric, gated, attempt, card))
            for place, outcome in found:
                attempt.turns[place].outcomes.append(outcome)
            if found:
                continue
            if metric == TOOL_BEHAVIOUR and not tools_known:
                unknown = f"{metric} is not known: {UNKNOWN_TOOLS}"
                last.append(Outcome(metric_names.FAILURE_LABELS, Status.ERROR, unknown, metric))
            else:
                last.append(_unlabelled(metric, gated, attempt, card, checked))


def _threshold(
    metric: str, minimum: float, rating: MetricRating, best: MetricRating | None
) -> Outcome:
    def outcome(status: Status, reason: str, *, by_judge: bool = False) -> Outcome:
        return Outcome(
            metric_names.THRESHOLDS, status, reason, metric, f"{minimum:g}", by_judge=by_judge
        )

    highest = None if best is None else best.value
    hopeless = highest is not None and highest + _ROUNDING < minimum
    if rating.value is None:
        applies = rating.reason not in metric_names.NOT_APPLICABLE
        if hopeless:
            return outcome(Status.FAIL, f"{metric} is at most {highest:.3g}, below {minimum:g}")
        return outcome(
            Status.ERROR if applies else Status.SKIP, f"{metric} is not scored: {rating.reason}"
        )
    if rating.value + _ROUNDING >= minimum:
        reason = f"{metric} is {rating.value:.3g}, at least {minimum:g}"
        return outcome(Status.PASS, reason, by_judge=True)
    reason = f"{metric} is {rating.value:.3g}, below {minimum:g}"
    return outcome(Status.FAIL, reason, by_judge=not hopeless)


def _labelled(
    metric: str, gated: frozenset[str], attempt: AttemptResult, card: Scorecard
) -> Iterator[tuple[int, Outcome]]:
    def failed(label: str, why: str | None, by_judge: bool) -> Outcome:
        reason = f'{metric} is "{label}"' + (f": {why}" if why else "")
        return Outcome(metric_names.FAILURE_LABELS, Status.FAIL, reason, metric, by_judge=by_judge)

    if metric not in (BEHAVIOUR, TOOL_BEHAVIOUR):
        for place, ratings in (*enumerate(card.turns), (len(card.turns) - 1, card.whole)):
            if (rating := ratings.get(metric)) and (rating.label or "").casefold() in gated:
                yield place, failed(rating.label or "", rating.reason, True)
        return
    for place, graded in enumerate(attempt.turns):
        for failure in failures_of(graded):
            about_tools = failure.check in (metric_names.ASSERTIONS, "forbidden_tools") or (
                failure.check == BEHAVIOUR and graded.turn.tools
            )
            if failure.label in gated and (metric == BEHAVIOUR or about_tools):
                yield place, failed(failure.label, failure.reason, failure.by_judge)
                break


def _unlabelled(
    metric: str,
    gated: frozenset[str],
    attempt: AttemptResult,
    card: Scorecard,
    checked: Collection[str],
) -> Outcome:
    """Return the outcome when no gated label occurred. It passes only if one was looked for."""

    def outcome(status: Status, reason: str, *, by_judge: bool = False) -> Outcome:
        return Outcome(metric_names.FAILURE_LABELS, status, reason, metric, by_judge=by_judge)

    rated = BEHAVIOUR if metric == TOOL_BEHAVIOUR else metric
    own = [ratings[rated] for ratings in (*card.turns, card.whole) if rated in ratings]
    if attempt.fault:
        return outcome(Status.ERROR, f"{metric} is not known: the conversation ended in an error")
    if lost := next((rating for rating in own if rating.state is RatingState.ERROR), None):
        return outcome(Status.ERROR, f"{metric} is not known: {lost.reason}")
    if own and all(rating.state is RatingState.SCORED for rating in own):
        return outcome(Status.PASS, f"{metric} is never {_either(gated)}", by_judge=True)
    unknown = f"{metric} is not known: no judge was asked, and no check"
    if not (sought := gated.intersection(checked)):
        return outcome(Status.SKIP, f"{unknown} looks for it")
    if unmeasured := sought - measured_labels(attempt.outcomes):
        return outcome(Status.ERROR, f"{unknown} could rule out {_either(unmeasured)}")
    held = f"{metric} is never {_either(sought)}, as far as checks can tell without a judge"
    return outcome(Status.PASS, held)


def _either(labels: Collection[str]) -> str:
    return " or ".join(sorted(labels))


def without_scores(spec_file: SpecFile) -> SpecFile:
    """Return the spec without its metrics and the gates on them."""
    unset: dict[str, object] = {gate: {} for gate in SCORE_GATES}
    unset |= {"metrics_to_run": [], "custom_metrics_file_paths": []}
    return replace(spec_file, spec=spec_file.spec.model_copy(update=unset))


def read_metrics(spec_file: SpecFile, custom: Sequence[CustomMetric]) -> tuple[str, ...]:
    """Return the built-in metrics that the judge is asked for."""
    chosen = spec_file.spec.metrics_to_run
    known = [*metric_names.CHOOSABLE, *(metric.name for metric in custom)]
    for place, name in enumerate(chosen):
        _require(spec_file, ("metrics_to_run", place), "metric", name, known)
    wanted = {
        BEHAVIOUR if name == TOOL_BEHAVIOUR else name for name in chosen or metric_names.CHOOSABLE
    }
    return tuple(name for name in metric_names.CHOOSABLE if name in wanted)


def read_gates(spec_file: SpecFile, custom: Sequence[CustomMetric]) -> Gates:
    spec = spec_file.spec
    scales = metric_names.RANGES | {metric.name: metric.scale for metric in custom if metric.scale}
    thresholds = {}
    for written, minimum in spec.numeric_thresholds.items():
        metric, place = _ALIASES.get(written, written), (metric_names.THRESHOLDS, written)
        _require(spec_file, place, "numeric metric", metric, scales)
        low, high = scales[metric]
        if not low <= minimum <= high:
            cause = (
                f"the threshold of {metric} is {minimum:g}, but it runs from {low:g} to {high:g}"
            )
            error = CiagentError(cause, hint="Give a threshold in that range.")
            raise spec_file.error_at(error, *place)
        thresholds[metric] = minimum
    declared = {metric.name: metric.labels for metric in custom if not metric.scale}
    declared |= {name: [str(label) for label in Label] for name in (BEHAVIOUR, TOOL_BEHAVIOUR)}
    labels = {}
    for metric, listed in spec.qualitative_failure_labels.items():
        place = (metric_names.FAILURE_LABELS, metric)
        _require(spec_file, place, "metric with labels", metric, declared)
        known = [label.casefold() for label in declared[metric]]
        for number, label in enumerate(listed if known else ()):
            _require(spec_file, (*place, number), f"label of {metric}", label.casefold(), known)
        if listed:
            labels[metric] = frozenset(label.casefold() for label in listed)
    return Gates(thresholds, labels)


def _require(
    spec_file: SpecFile, place: Sequence[str | int], kind: str, name: str, known: Collection[str]
) -> None:
    if name not in known:
        cause = f"{place[0]}: {name!r} is not a {kind}"
        raise spec_file.error_at(CiagentError(cause, hint=choices_hint(name, known)), *place)
