"""Prepares a scenario: works out its changes, and checks that everything it names exists."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ciagent.core.errors import CiagentError, choices_hint
from ciagent.workflows.rehearse.changes import apply
from ciagent.workflows.rehearse.changes.draft import DraftCopy, Patch
from ciagent.workflows.rehearse.record import ChangedFact, PlannedChange
from ciagent.workflows.rehearse.scenario import RehearsalScenario, ScenarioFile

_FILE_NAME = re.compile(
    r"[^:]+\.(md|mdx|markdown|txt|rst|html?|pdf|docx|xlsx|csv|tsv|jsonl?|ya?ml|parquet)", re.I
)


@dataclass(frozen=True, kw_only=True)
class PreparedScenario:
    name: str
    file: str | None = None
    scenario: RehearsalScenario
    patch: Patch
    changes: list[PlannedChange]
    citations: dict[str, str] = field(default_factory=dict)
    """For each entry of `must_cite`, the words that a reply must have."""
    fact: ChangedFact | None = None
    problems: list[CiagentError] = field(default_factory=list)


def prepare_scenario(
    file: ScenarioFile, agents: Collection[str], new_draft: Callable[[], DraftCopy]
) -> PreparedScenario:
    """Mistakes are collected and not raised, so that one run shows those of every scenario."""
    scenario, draft = file.scenario, new_draft()
    planned, problems = [], []
    citations: dict[str, str] = {}
    for position, change in enumerate(scenario.changes):
        kind, action = change.chosen
        try:
            planned.append(PlannedChange(kind=kind, touches=apply.apply_change(action, draft)))
        except CiagentError as error:
            where = ":".join(str(part) for part in (error.file, error.line) if part)
            cause = ": ".join(filter(None, (kind, where, error.cause)))
            problems.append(
                file.error_at(CiagentError(cause, hint=error.hint), "changes", position)
            )
            break  # later changes may depend on this one
    for position, made in enumerate(() if problems else planned):
        made.leftovers = apply.leftovers_of(scenario.changes[position].chosen[1], draft)
        if left := _leftover_error(made):
            problems.append(file.error_at(left, "changes", position))
    if planned and not problems and not draft.is_changed():
        problems.append(file.error_at(CiagentError("the changes undo one another"), "changes"))
    for position, question in enumerate(scenario.questions):
        if question.agent and (unknown := unknown_agent(question.agent, agents)):
            problems.append(file.error_at(unknown, "questions", position, "agent"))
        try:
            citations |= {source: _citation(source, draft) for source in question.must_cite}
        except CiagentError as error:
            problems.append(file.error_at(error, "questions", position, "must_cite"))
    return PreparedScenario(
        name=file.name,
        file=str(file.path),
        scenario=scenario,
        patch=draft.patch,
        changes=planned,
        citations=citations,
        problems=problems,
    )


def unknown_agent(name: str, agents: Collection[str]) -> CiagentError | None:
    hint = choices_hint(name, agents)
    return None if name in agents else CiagentError(f"the profile has no agent {name!r}", hint=hint)


def _leftover_error(change: PlannedChange) -> CiagentError | None:
    if not (blocking := [each for each in change.leftovers if each.blocking]):
        return None
    places = [*{f"{each.file}:{each.line}" if each.line else each.file: None for each in blocking}]
    more = f" and {len(places) - 20:,} more places" if len(places) > 20 else ""
    return CiagentError(
        f"{change.kind}: {blocking[0].text!r} is still in {', '.join(places[:20])}{more}",
        hint="An agent may answer from those places. Change them too, list a cache under `derived` "
        "in the profile, or set `allow_leftovers: true`.",
    )


def _citation(source: str, draft: DraftCopy) -> str:
    """The text that cites a file: its name, or the shortest end of its path that is unique."""
    paths = [PurePosixPath(place) for place in (*draft.tree.files, *draft.tree.links)]
    parts = PurePosixPath(source).parts
    if not (meant := [path for path in paths if path.parts[-len(parts) :] == parts]):
        if _FILE_NAME.fullmatch(source):
            raise draft.missing(source)
        return source
    for size in range(1, len(parts)):
        if sum(path.parts[-size:] == parts[-size:] for path in paths) == len(meant):
            return "/".join(parts[-size:])
    return "/".join(parts)
