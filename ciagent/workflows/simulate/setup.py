"""Builds the evaluator for a spec. An invalid setting is reported before any call is made."""

from collections.abc import Sequence
from dataclasses import replace

from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Scenario
from ciagent.judge.aligned_file import is_aligned_file
from ciagent.judge.llm import full_name
from ciagent.judge.rubrics import judge_names_of, settings_of
from ciagent.mine.kb import KnowledgeBase
from ciagent.run.case import Case
from ciagent.run.result import AttemptResult
from ciagent.run.setup import RunSetup, judge_service, set_up_run
from ciagent.store import Store
from ciagent.workflows.simulate import metric_names
from ciagent.workflows.simulate.arksim.metrics import LLM
from ciagent.workflows.simulate.cases import played, scenario_of
from ciagent.workflows.simulate.custom_metrics import load_metrics
from ciagent.workflows.simulate.evaluator import Evaluator
from ciagent.workflows.simulate.failures import checked_labels
from ciagent.workflows.simulate.gates import Gates, read_gates, read_metrics
from ciagent.workflows.simulate.metric_names import BEHAVIOUR, TOOL_BEHAVIOUR
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.scoring import RatingLog, Scoring
from ciagent.workflows.simulate.totals import goal_checks

NAME_A_JUDGE = "Set judge_config.model, or give --judge provider:model."
_SCRIPTED = "a plain script is scored only with --judge or metrics_to_run"


def judge_model(spec_file: SpecFile, options: SimulateOptions) -> str | None:
    """Return the first judge that is a model. Other judges grade rubrics but give no scores."""
    named = options.judges or judge_names_of(spec_file)
    models = (name for name in named if not (name.startswith("python:") or is_aligned_file(name)))
    return next(filter(None, map(full_name, models)), None)


def make_evaluator(
    store: Store,
    spec_file: SpecFile,
    cases: Sequence[Case],
    options: SimulateOptions,
    *,
    scripts_too: bool = False,
    kb: KnowledgeBase | None = None,
) -> Evaluator:
    spec = spec_file.spec
    service = judge_service(options)
    model = None if options.no_scores or options.mock else judge_model(spec_file, options)
    llm = LLM(model, timeout_s=spec.timeout_s) if model else None
    custom = load_metrics(spec.custom_metrics_file_paths, spec_file.path.parent, llm)
    metrics, gates = read_metrics(spec_file, custom), read_gates(spec_file, custom)
    if BEHAVIOUR not in metrics and gates.thresholds.keys() & {
        metric_names.SUCCESS_RATIO,
        metric_names.OVERALL,
    }:
        metrics = (*metrics, BEHAVIOUR)  # both count the turns that have no failure
    scenarios = {case.case_id: scenario_of(case.definition) for case in cases}
    if not options.mock:
        _refuse_what_cannot_be_gated(spec_file, gates, metrics, list(scenarios.values()), model, kb)

    # judge_config may be meant for the queries' rubrics, so a plain script is not judged by
    # default.
    gated = (gates.thresholds.keys() | gates.labels.keys()) - {metric.name for metric in custom}
    scripts_too = bool(scripts_too or options.judges or spec.metrics_to_run or gated)
    why = "--no-scores is given" if options.no_scores else "no judge is named"
    unjudged = {
        case.case_id: _SCRIPTED if model else why
        for case in cases
        if not model or not (scripts_too or scenarios[case.case_id].knowledge or played(case))
    }
    scoring = None
    if model and metrics and len(unjudged) < len(cases):
        scoring = Scoring(model, settings_of(spec_file), service)
    return Evaluator(
        scenarios=scenarios,
        metrics=metrics,
        custom=custom,
        gates=gates,
        scoring=scoring,
        unjudged=unjudged,
        rating_log=RatingLog(store),
        service=service,
        timeout_s=spec.timeout_s,
        kb=kb,
        contradictions_fail=options.contradictions_fail,
        must_report_tools=options.must_report_tools,
    )


def simulation_setup(
    spec_file: SpecFile, options: SimulateOptions, evaluator: Evaluator
) -> RunSetup:
    """Return the runner's setup. Without a quorum, a scenario must pass in every run."""

    def grade(attempts: Sequence[AttemptResult]) -> None:
        evaluator.grade(attempts)
        if options.more_grading:
            options.more_grading(attempts)

    gate = replace(options.gate, every_run=options.gate.quorum is None)
    graded = replace(options, gate=gate, more_grading=None if options.mock else grade)
    setup = set_up_run(spec_file, graded, evaluator.service)
    setup.judge_again = None if options.mock else evaluator.judge_again
    return setup


def _refuse_what_cannot_be_gated(
    spec_file: SpecFile,
    gates: Gates,
    metrics: Sequence[str],
    scenarios: Sequence[Scenario],
    model: str | None,
    kb: KnowledgeBase | None,
) -> None:
    def refusal(place: tuple[str, str], why: str, hint: str) -> CiagentError:
        return spec_file.error_at(
            CiagentError(f"{place[1]} is gated, but {why}", hint=hint), *place
        )

    checked_goal = any(goal_checks(s, "any answer") for s in scenarios)
    for metric in gates.thresholds:
        place = (metric_names.THRESHOLDS, metric)
        if metric == metric_names.FAITHFULNESS and not any(s.knowledge for s in scenarios):
            raise refusal(place, "no scenario has knowledge", "Add `knowledge`, or drop the gate.")
        if metric not in metric_names.CHOOSABLE or (metric == metric_names.GOAL and checked_goal):
            continue
        if metric == metric_names.GOAL and not any(s.goal for s in scenarios):
            raise refusal(place, "no scenario has a goal", "Add a `goal`, or drop the gate.")
        if model is None:
            raise refusal(place, "no judge is asked", NAME_A_JUDGE)
        if metric not in metrics:
            raise refusal(place, metric_names.NOT_CHOSEN, "Add it there.")
    for metric, labels in gates.labels.items():
        if metric not in (BEHAVIOUR, TOOL_BEHAVIOUR) or (model and BEHAVIOUR in metrics):
            continue
        if beyond := sorted(labels.difference(*(checked_labels(s, kb) for s in scenarios))):
            hint = f"Add {BEHAVIOUR} to metrics_to_run." if model else NAME_A_JUDGE
            why = f'neither a judge nor a check looks for "{beyond[0]}"'
            raise refusal((metric_names.FAILURE_LABELS, metric), why, hint)
