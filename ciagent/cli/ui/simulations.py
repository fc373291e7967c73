"""The spec's scenarios, and starting and watching a simulation."""

import math
import shlex

import msgspec
from starlette.responses import JSONResponse, Response

from ciagent.cli.ui.launch import Launch, Settings
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields, go_to, key_of, pick, whole_number
from ciagent.core.errors import CiagentError, RefusedError
from ciagent.judge.llm import full_name
from ciagent.report.html.page import Page
from ciagent.run.gate import MAX_RUNS
from ciagent.workflows.simulate.cases import identified

_MAX_WORKERS = 1000


def scenarios(project: UiProject, fields: Fields) -> Page:
    spec, launch = project.require_spec().spec, project.launch
    context = {
        "spec": spec,
        "scenarios": [(key_of(name), name, scenario) for name, scenario in identified(spec)],
        "settings": launch.settings if launch else Settings(),
        "running": bool(launch and launch.running),
    }
    return Page("Simulate", "scenarios.html", context)


def start(project: UiProject, fields: Fields) -> Response:
    if project.launch and project.launch.running:
        raise RefusedError("a simulation is running already", hint="Wait for it, or stop it.")
    spec_file = project.confined(project.require_spec(), with_agent=True)
    names = {key_of(name): name for name, _ in identified(spec_file.spec)}
    chosen = [pick(names, key, "scenario") for key in dict.fromkeys(fields.getlist("scenario"))]
    if not chosen:
        raise CiagentError("no scenario is chosen", hint="Tick at least one.")
    runs = whole_number(fields, "runs", 1, MAX_RUNS)
    settings = Settings(
        spec=str(spec_file.path),
        store=str(project.store),
        resume_command=shlex.join(["ciagent", "simulate", *project.flags()]),
        scenarios=chosen,
        unticked=[name for name in names.values() if name not in chosen],
        runs=runs,
        quorum=str(whole_number(fields, "quorum", runs, runs)) if fields.get("quorum") else None,
        workers=whole_number(fields, "workers", 4, _MAX_WORKERS),
        user_model=_model(fields, "user_model"),
        judge=_model(fields, "judge"),
        max_cost_usd=_dollars(fields.get("max_cost", "").strip()),
        no_scores="no_scores" in fields,
        mock="mock" in fields,
    )
    project.launch = Launch(settings)
    return go_to("/simulation")


def watch(project: UiProject, fields: Fields) -> Page | Response:
    launch = project.launch
    if launch is None:
        return go_to("/simulate")
    if launch.state.finished:
        return go_to("/run", id=launch.state.run_id)
    context = {"launch": launch, "running": launch.running}
    return Page("Simulation", "watch.html", context)


def progress(project: UiProject) -> Response:
    """It needs no store, and so waits for no other request."""
    launch = project.launch
    state = msgspec.to_builtins(launch.state) if launch else {}
    return JSONResponse(state | {"running": bool(launch and launch.running)})


def stop(project: UiProject, fields: Fields) -> Response:
    if project.launch and project.launch.running:
        project.launch.stop()
    return go_to("/simulation")


def _model(fields: Fields, field: str) -> str | None:
    """A form may name a model, but no code to run: that is for the spec."""
    name = fields.get(field, "").strip()
    if name and (name.lower().startswith("python:") or not full_name(name)):
        hint = "Write provider:model. A function can be named only in the spec."
        raise CiagentError(f"{name!r} names no model", hint=hint)
    return name or None


def _dollars(text: str) -> float | None:
    try:
        amount = float(text) if text else None
    except ValueError:
        amount = math.nan
    if amount is not None and not 0 < amount < math.inf:
        raise CiagentError(f"the cost limit is {text!r}", hint="Give a sum above 0, or none.")
    return amount
