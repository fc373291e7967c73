"""Writes a simulation as ArkSim's output files, which have -1 for a score that is missing."""

import re
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC
from pathlib import Path
from typing import Any

from ciagent.core.files.atomic import write_atomically
from ciagent.core.messages import result_text
from ciagent.report.json import to_json_text
from ciagent.workflows.simulate import metric_names
from ciagent.workflows.simulate.arksim.config import ArkSimProject
from ciagent.workflows.simulate.arksim.simulation_file import STOP
from ciagent.workflows.simulate.result import (
    Exchange,
    MetricRating,
    Ratings,
    RatingState,
    Simulation,
    Transcript,
)
from ciagent.workflows.simulate.user import USER_STOPPED

_Json = dict[str, Any]
_NOT_COMPUTED = -1.0
_PARTIAL_FROM = 0.6
_VERSIONS = {"schema_version": "v1.1"}
_BUILT_IN = {*metric_names.RANGES, metric_names.BEHAVIOUR}
_FOCUS_FILE = re.compile(r"(error_\d+|all_failures)\.json")


def write_simulation(simulation: Simulation, project: ArkSimProject) -> Path:
    document = {
        **_VERSIONS,
        "simulator_version": "v1",
        "simulation_id": _uuid(simulation.run.run_id),
        "generated_at": f"{simulation.run.started_at:%Y-%m-%dT%H:%M:%SZ}",
        "conversations": [_said(simulation, talk) for talk in simulation.conversations],
    }
    write_atomically(project.config.output_file_path, to_json_text(document))
    return project.config.output_file_path


def write_evaluation(
    simulation: Simulation, project: ArkSimProject, simulation_id: str | None = None
) -> Path:
    """Write evaluation.json, and write the scenarios that failed to focus/ for another run."""
    run, folder = simulation.run, project.config.output_dir
    errors_of = defaultdict(list)
    for group in simulation.failures:
        for where in group.occurrences:
            errors_of[where.conversation_id, where.turn].append(group.id)
    document = {
        **_VERSIONS,
        "generated_at": (run.ended_at or run.started_at).replace(tzinfo=UTC).isoformat(),
        "evaluator_version": "v1",
        "evaluation_id": _uuid(f"evaluation {run.run_id}"),
        "simulation_id": simulation_id or _uuid(run.run_id),
        "conversations": [_scored(talk, errors_of) for talk in simulation.conversations],
        "unique_errors": [
            {
                "unique_error_id": group.id,
                "behavior_failure_category": group.label,
                "unique_error_description": group.description,
                "severity": group.severity,
                "occurrences": [
                    {"conversation_id": where.conversation_id, "turn_id": where.turn - 1}
                    for where in group.occurrences
                ],
            }
            for group in simulation.failures
        ],
        "error_scenario_mappings": [
            {
                "error_index": number,
                "unique_error_id": group.id,
                "error_description": group.description,
                "severity": group.severity,
                "scenario_ids": group.scenarios,
            }
            for number, group in enumerate(simulation.failures, 1)
        ],
    }
    write_atomically(folder / "evaluation.json", to_json_text(document))
    _write_focus(simulation, project.scenarios, folder / "focus")
    return folder / "evaluation.json"


def _write_focus(simulation: Simulation, scenarios: Mapping[str, _Json], folder: Path) -> None:
    files = {f"error_{n}.json": group.scenarios for n, group in enumerate(simulation.failures, 1)}
    files["all_failures.json"] = [*dict.fromkeys(name for own in files.values() for name in own)]
    for old in folder.glob("*.json"):
        if _FOCUS_FILE.fullmatch(old.name):
            old.unlink()
    for name, failed in files.items():
        if listed := [scenarios[key] for key in failed if key in scenarios]:
            document = {"schema_version": "v1", "scenarios": listed}
            write_atomically(folder / name, to_json_text(document))


def _uuid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def _said(simulation: Simulation, talk: Transcript) -> _Json:
    def message(turn: int, role: str, content: str | None, calls: list[_Json] | None) -> _Json:
        own_id = _uuid(f"{talk.conversation_id} {turn} {role}")
        head = {"turn_id": turn, "message_id": own_id, "role": role}
        return head | {"content": content or "", "tool_calls": calls}

    history = []
    for turn in talk.turns:
        history.append(message(turn.number - 1, "simulated_user", turn.user, None))
        if turn.answer is not None:
            calls = None if turn.tools is None else _calls(turn)
            history.append(message(turn.number - 1, "assistant", turn.answer, calls))
    if talk.ended_by == USER_STOPPED:
        history.append(message(len(talk.turns), "simulated_user", STOP, None))
    scenario = simulation.scenarios[talk.scenario]
    return {
        "conversation_id": talk.conversation_id,
        "scenario_id": talk.scenario,
        "conversation_history": history,
        "simulated_user_prompt": {
            "simulated_user_prompt_template": simulation.details.prompt_template or "",
            "variables": {
                "scenario.agent_context": scenario.agent_context or "",
                "scenario.goal": scenario.goal or "",
                "scenario.knowledge": scenario.knowledge,
                "scenario.user_profile": scenario.persona or "",
            },
        },
        # This keeps `evaluate` from taking half a conversation for a whole one.
        **({"error": talk.fault} if talk.fault else {}),
    }


def _calls(turn: Exchange) -> list[_Json]:
    return [
        {
            "id": str(number),
            "name": use.name,
            "arguments": use.arguments if isinstance(use.arguments, dict) else {},
            "result": None if use.result is None else result_text(use.result),
            "error": use.error,
            "source": None,
        }
        for number, use in enumerate(turn.tools or (), 1)
    ]


def _scored(talk: Transcript, errors_of: Mapping[tuple[str, int], Sequence[str]]) -> _Json:
    unknown = MetricRating.error("it was not scored")
    goal, ratio, overall = (
        talk.ratings.get(name, unknown)
        for name in (metric_names.GOAL, metric_names.SUCCESS_RATIO, metric_names.OVERALL)
    )
    of_turns = {metric for turn in talk.turns for metric in turn.ratings}
    own = {m: rating for m, rating in talk.ratings.items() if m not in _BUILT_IN | of_turns}
    return {
        "conversation_id": talk.conversation_id,
        "goal_completion_score": _number(goal),
        "goal_completion_reason": goal.reason or "",
        "turn_success_ratio": _number(ratio),
        "overall_agent_score": _number(overall),
        "evaluation_status": _status(overall.value),
        "turn_scores": [
            _turn(turn, errors_of.get((talk.conversation_id, turn.number), ()))
            for turn in talk.turns
            if turn.answer is not None
        ],
        "convo_scores": _listed(own, "value", "conversation"),
        "convo_qual_scores": _listed(own, "label", "conversation"),
    }


def _number(rating: MetricRating) -> float:
    return _NOT_COMPUTED if rating.value is None else float(rating.value)


def _status(overall: float | None) -> str:
    if overall is None:
        return "Evaluation Failed"
    return "Done" if overall == 1 else "Partial Failure" if overall >= _PARTIAL_FROM else "Failed"


def _turn(turn: Exchange, error_ids: Sequence[str]) -> _Json:
    judged = turn.ratings.get(metric_names.BEHAVIOUR) or MetricRating.skipped(
        metric_names.NOT_CHOSEN
    )
    label, reason = judged.label or "evaluation_run_failed", judged.reason
    if turn.failures:
        label, reason = turn.failures[0].label, turn.failures[0].reason
    elif judged.state is RatingState.SKIPPED:
        label = "not evaluated"
    ratings = turn.ratings
    if turn.failures:
        ratings = ratings | {
            metric_names.BEHAVIOUR: MetricRating(RatingState.SCORED, label=label, reason=reason)
        }
    scores = _listed(ratings, "value", "turn")
    complete = scores and all(
        rating.state is not RatingState.ERROR for rating in turn.ratings.values()
    )
    return {
        "turn_id": turn.number - 1,
        "scores": scores,
        "turn_score": sum(s["value"] for s in scores) / len(scores) if complete else _NOT_COMPUTED,
        "turn_behavior_failure": label,
        "turn_behavior_failure_reason": reason or "",
        "qual_scores": _listed(ratings, "label", "turn"),
        "unique_error_ids": list(error_ids),
    }


def _listed(ratings: Ratings, field: str, scope: str) -> list[_Json]:
    return [
        {"name": name, "value": value, "reason": r.reason, "metadata": r.metadata, "scope": scope}
        for name, r in ratings.items()
        if (value := getattr(r, field)) is not None
    ]
