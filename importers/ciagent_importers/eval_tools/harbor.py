"""Harbor: the rewards in a job's folder. Each trial is an attempt at its task.

The merge joins a trial to its ATIF trajectory if both files are imported together.
"""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from ciagent.core.score import Attempt
from ciagent.importer import (
    Importer,
    Origin,
    Score,
    Span,
    SpanKind,
    Status,
    Translated,
    translate_each,
)
from ciagent.ingest.inputs import stem
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import listed, mapping, text
from ciagent_importers.eval_tools.shared import keep_verdict, reward_status

# The other files of a job. They hold settings, or repeat what `result.json` says.
_VERIFIER_FILES = ("verifier/reward.json", "verifier/ctrf.json", "artifacts/manifest.json")
_SETTINGS_FILES = ("config.json", "lock.json")
_SETTINGS_KEYS = ("job_name", "jobs_dir", "trial_name", "trials_dir", "harbor", "task", "trials")


def _is_trial(record: dict[str, Any]) -> bool:
    return "trial_name" in record and "task_name" in record and "agent_info" in record


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    if _is_trial(record) or "n_total_trials" in record:
        return True
    if origin.file.endswith(_SETTINGS_FILES):
        return not record.keys().isdisjoint(_SETTINGS_KEYS)
    return origin.file.replace("\\", "/").endswith(_VERIFIER_FILES)


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    trials = [record] if _is_trial(record) else listed(record.get("trial_results"))
    return translate_each(trials, lambda trial: _trial(trial, origin), "a Harbor trial")


def _trial(trial: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    trace_id, agent = f"harbor:{trial['trial_name']}", mapping(trial["agent_info"])
    dataset = origin.dataset
    if dataset == stem(origin.file):  # every trial's file has the same name, so the job's is used
        dataset = PurePath(str(trial.get("trial_uri"))).parent.name or dataset
    model = text(mapping(agent.get("model_info")).get("name"))
    failure = mapping(trial.get("exception_info"))
    yield Span(
        trace_id=trace_id,
        span_id="trial",
        kind=SpanKind.TRACE,
        name=text(trial["task_name"]),
        started_us=fields.microseconds(trial.get("started_at")),
        error=f"{failure.get('exception_type')}: {failure.get('exception_message')}"
        if failure
        else None,
        model=model,
        dataset=dataset,
        cluster=text(trial["task_name"]),
        attributes=fields.without(trial, "config"),  # the settings may hold API keys
    )
    rewards = mapping(mapping(trial.get("verifier_result")).get("rewards"))
    scores = {name: _reward(trace_id, name, value, origin) for name, value in rewards.items()}
    status = Status.ERROR
    if scores and trial.get("reward_valid") is not False:
        yield from scores.values()
        status = reward_status(scores.get("reward") or next(iter(scores.values())), origin)
    case_id = f"{trial['task_name']} ({', '.join(filter(None, (text(agent.get('name')), model)))})"
    yield Attempt(trace_id=trace_id, dataset=dataset, case_id=case_id, run=None, status=status)


def _reward(trace_id: str, name: str, value: Any, origin: Origin) -> Score:
    score = Score(trace_id=trace_id, name=name)
    score.set_value(value)
    if name == "reward" and score.value is not None and 0 <= score.value <= 1:
        keep_verdict(score, score.value == 1, origin)
    return score


importer = Importer(_recognises, _translate)
