"""Staged failures, and their promotion to goldens."""

import shlex

from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields
from ciagent.core.files.env import load_env
from ciagent.report.html.page import Page
from ciagent.workflows.regressions import promote as promoting
from ciagent.workflows.regressions.staging import (
    CLASSES,
    DEFAULT_FOLDER,
    POINT_AT_THE_AGENT,
    StagingArea,
    group_by_bug,
)

_CLASSES = {"CLASSES": CLASSES, "POINT_AT_THE_AGENT": POINT_AT_THE_AGENT}


def listing(project: UiProject, fields: Fields) -> Page:
    area = _area(project)
    groups = group_by_bug(area.entries())
    context = {"groups": groups, "unreadable": list(map(str, area.unreadable))}
    return Page("Staged failures", "staged.html", context | _CLASSES)


def show(project: UiProject, fields: Fields) -> Page:
    entry, envelope = _area(project).show(fields.get("id", ""))
    context = {"entry": entry, "turns": envelope.recorded_turns()}
    return Page("Staged failure", "failure.html", context | _CLASSES)


def promote(project: UiProject, fields: Fields) -> Page:
    spec_file, area = project.confined(project.require_spec()), _area(project)
    # `promote` would also take the path of any file, so it gets only an id that is staged.
    entry = area.find(fields.get("id", ""))
    promotion = promoting.Promotion(
        xfail="xfail" in fields,
        freeze="freeze" in fields,
        force="force" in fields,
        baseline_dir=project.inside(spec_file.resolve(spec_file.spec.baseline_dir)),
    )
    load_env(spec_file.path.parent)  # the proof may need the judge
    promoted = promoting.promote(area, entry.id, promotion)
    command = f"{promoted.next_command} {shlex.join(project.flags())}".strip()
    return Page(
        "Promoted", "promoted.html", {"promoted": promoted, "entry": entry, "command": command}
    )


def _area(project: UiProject) -> StagingArea:
    return StagingArea(project.store, project.spec_file(), project.inside(DEFAULT_FOLDER))
