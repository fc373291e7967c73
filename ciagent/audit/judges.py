"""Which judges an audit is about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ciagent.audit.options import AuditOptions
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.store.audit import StoredJudge

if TYPE_CHECKING:
    from ciagent.judge.base import Judge, JudgeSettings

NAME_A_JUDGE = (
    "Import verdicts (`ciagent import FILE --column verdict=NAME`), "
    "or name a judge with --judge provider:model or python:module:function."
)
_SHORT_ID = 8
_MOST_LISTED = 12


class NothingToAudit(CiagentError):
    """Becomes the verdict ERROR."""


@dataclass(frozen=True)
class AuditedJudge:
    """A judge known only by its stored verdicts, or one that can be asked."""

    name: str
    stored: StoredJudge | None = None
    members: "tuple[Judge, ...]" = ()
    """Several make an ensemble."""
    rubric: str | None = None
    """One of several --rubric, which takes the place of the spec's."""
    template: str | None = None


def find_contenders(options: AuditOptions, stored: Sequence[StoredJudge]) -> list[AuditedJudge]:
    """The judges that the user named, else the spec's, else every one that has stored verdicts."""
    panels = [[judge] for judge in options.judges]
    if not panels and options.spec_file:
        from ciagent.judge.rubrics import judge_names_of

        panels = [[*names]] if (names := judge_names_of(options.spec_file)) else []
    if not panels:
        return [_recorded(judge, stored) for judge in stored if judge.datasets]
    found: list[AuditedJudge] = []
    for panel in panels:
        for contender in _named(panel, options, stored):
            if any(other.name == contender.name for other in found):
                if not callable(panel[0]):
                    raise CiagentError(f"the judge {contender.name} is named twice")
                contender = replace(contender, name=f"{contender.name} ({len(found) + 1})")
            found.append(contender)
    return found


def _named(
    panel: Sequence[str | Callable[[Any], object]],
    options: AuditOptions,
    stored: Sequence[StoredJudge],
) -> list[AuditedJudge]:
    name = panel[0] if len(panel) == 1 else None
    for judge in stored:
        if name == (judge.name if judge.imported else _versioned(judge)):
            return [_recorded(judge, stored)]

    settings = _settings(options)
    # Offline, the function's file or the model's rubric may not be at hand; the verdicts still are.
    asks_for_more = options.rubrics or options.plant or options.answers_file or options.baseline_dir
    versions = [_recorded(j, stored) for j in stored if j.name == name and j.datasets]
    if versions and "/" in str(name).partition(":")[0]:  # a simulation's METRIC/provider:model
        return versions
    stand_ins = versions if options.offline and not asks_for_more else []
    try:
        members = tuple(_askable(judge, settings, options, stored) for judge in panel)
    except CiagentError:
        if stand_ins:
            return stand_ins
        raise
    if stand_ins and members[0].needs_rubric and not options.spec_file:
        return stand_ins
    if len({member.name for member in members}) < len(members):
        raise CiagentError("the ensemble names a model twice", hint="Use --repeats for that.")
    title = " + ".join(member.name for member in members)
    if len(options.rubrics) < 2:
        return [AuditedJudge(title, None, members, None, settings.template)]
    return [
        AuditedJudge(f"{title} (rubric {number})", None, members, rubric, settings.template)
        for number, rubric in enumerate(options.rubrics, 1)
    ]


def _settings(options: AuditOptions) -> "JudgeSettings":
    from ciagent.judge.base import JudgeSettings
    from ciagent.judge.rubrics import settings_of

    settings = settings_of(options.spec_file) if options.spec_file else JudgeSettings()
    return replace(settings, **options.settings)


def _askable(
    name: str | Callable[[Any], object],
    settings: "JudgeSettings",
    options: AuditOptions,
    stored: Sequence[StoredJudge],
) -> "Judge":
    from ciagent.judge.function_judge import FunctionJudge
    from ciagent.judge.lookup import open_judge

    if callable(name):
        return FunctionJudge.of(name, settings.timeout_s)
    folders = [options.spec_file.path.parent] if options.spec_file else []
    # A misspelt version must not be sent to a provider as if it were a model's name.
    is_version = any(name.startswith(f"{judge.name}@") for judge in stored)
    judge = None if is_version else open_judge(name, settings, folders)
    if judge is None:
        nearest = did_you_mean(name, (judge.name for judge in stored if judge.imported))
        hint = f"{list_stored(stored)} Write any other as provider:model or python:module:function."
        raise CiagentError(f"there is no judge {name!r}", hint=nearest or hint.strip())
    return judge


def _versioned(judge: StoredJudge) -> str:
    return f"{judge.name}@{judge.judge_id[:_SHORT_ID]}"


def _recorded(judge: StoredJudge, stored: Sequence[StoredJudge]) -> AuditedJudge:
    namesakes = sum(other.name == judge.name for other in stored)
    return AuditedJudge(
        judge.name if judge.imported or namesakes == 1 else _versioned(judge), judge
    )


def list_stored(stored: Sequence[StoredJudge]) -> str:
    names = [judge.name if judge.imported else _versioned(judge) for judge in stored]
    more = ", …" if len(names) > _MOST_LISTED else ""
    return f"The store has verdicts of {', '.join(names[:_MOST_LISTED])}{more}." if names else ""
