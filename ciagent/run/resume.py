"""Finishing an interrupted run with the settings and the cases that it was started with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ciagent.core.errors import CiagentError
from ciagent.core.spec.schema import question_key
from ciagent.run import stored
from ciagent.run.case import Case
from ciagent.run.options import RunOptions
from ciagent.run.result import RunResult
from ciagent.store import Store
from ciagent.store.runs import rows_of

_Options = TypeVar("_Options", bound=RunOptions)


def settings_to_store(options: RunOptions) -> dict[str, Any]:
    """The options that the user changed from their defaults."""
    defaults = type(options)()
    return {
        name: value
        for name in options.STORED
        if (value := _as_json(getattr(options, name))) != _as_json(getattr(defaults, name))
    }


def _as_json(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value


def resumed(
    store: Store, options: _Options, agent: str, cases: Sequence[Case]
) -> tuple[RunResult | None, _Options, list[Case]]:
    """The run that `options.resume` names, with its options and its cases.

    Without `options.resume`, the options and the cases come back unchanged.
    """
    if not options.resume:
        return None, options, list(cases)
    run = stored.find_interrupted(store, options.resume, options.command, agent)
    same, lost = cases_of_run(store, run, cases)
    if lost:
        raise CiagentError(
            f"the run {run.run_id} includes {lost[0]!r}, which is no longer selected",
            hint="Put it back, or start a new run.",
        )
    restored: dict[str, Any] = {"runs": len(run.runs), "gate": run.gate, "mock": run.mock}
    return run, replace(options, **restored, **_settings(run, options)), same


def _settings(run: RunResult, options: RunOptions) -> dict[str, Any]:
    """A new cost limit replaces the stored one. Any other change would mix two kinds of attempt."""
    given = settings_to_store(options)
    if run.settings is None:  # the run was stored in format version 1
        return given
    for name, value in given.items():
        if name != "max_cost_usd" and value != run.settings.get(name):
            raise CiagentError(
                f"the run {run.run_id} was started with other settings ({name.replace('_', ' ')})",
                hint="Leave that option out: --resume restores the run's own settings.",
            )
    return run.settings | given


def cases_of_run(
    store: Store, run: RunResult, cases: Sequence[Case]
) -> tuple[list[Case], list[str]]:
    """The cases that the run included, and the titles of its cases that are not among `cases`."""
    with store.read() as db:
        titles = {row["case_id"]: row["title"] for row in rows_of(db, "cases", run.run_id)}
    same = [
        case
        for case in cases
        if case.case_id in titles
        and (
            run.command == stored.IMPORTED
            or question_key(titles[case.case_id]) == question_key(case.title)
        )
    ]
    kept = {case.case_id for case in same}
    return same, [title for case_id, title in titles.items() if case_id not in kept]
