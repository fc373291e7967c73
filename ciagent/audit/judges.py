"""Which judges an audit is about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

from ciagent.audit.options import TABLE_LABELS, AuditOptions
from ciagent.core.errors import CiagentError, choices_hint, did_you_mean
from ciagent.store.audit import ScoredPart, ScoreLevel, StoredJudge

if TYPE_CHECKING:
    from ciagent.judge.base import Judge, JudgeSettings

NAME_A_JUDGE = (
    "Import verdicts (`ciagent import FILE --column verdict=NAME`), "
    "or name a judge with --judge provider:model or python:module:function."
)
_SHORT_ID = 8
_MAX_LISTED = 12


class NothingToAudit(CiagentError):
    """The audit reports this as the verdict ERROR."""


@dataclass(frozen=True)
class AuditedJudge:
    """A judge on one criterion and level. Either it is `stored`, or its `members` can be asked."""

    name: str
    stored: StoredJudge | None = None
    members: "tuple[Judge, ...]" = ()
    """Several members are an ensemble."""
    rubric: str | None = None
    """Set if this is one of several `--rubric`, which replaces the spec's rubrics."""
    template: str | None = None
    level: ScoreLevel = ScoreLevel.ANSWER
    criterion: str | None = None
    """The criterion of the labels that it is compared with."""
    part: ScoredPart | None = None
    """The stored verdicts that are audited."""

    @property
    def score_name(self) -> str:
        """The name that its scale and its own labels go by, without the id of a version."""
        return self.stored.name if self.stored else self.name

    @property
    def stored_criterion(self) -> str | None:
        return self.part.criterion if self.part else None

    @property
    def title(self) -> str:
        return title_of(self.name, self.criterion, self.level)


def title_of(name: str, criterion: str | None, level: ScoreLevel) -> str:
    """A name that tells apart the audits of one judge."""
    details = [criterion, None if level is ScoreLevel.ANSWER else f"{level}s"]
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


def find_judges(options: AuditOptions, stored: Sequence[StoredJudge]) -> list[AuditedJudge]:
    """The judges that the user named, or else the spec's, or else all with stored verdicts."""
    panels = [[judge] for judge in options.judges]
    if not panels and options.spec_file:
        from ciagent.judge.rubrics import judge_names_of

        panels = [[*names]] if (names := judge_names_of(options.spec_file)) else []
    if not panels:
        return _recorded(stored, stored, options)
    found: list[AuditedJudge] = []
    for panel in panels:
        for judge in _named(panel, options, stored):
            if any(other.title == judge.title for other in found):
                if not callable(panel[0]):
                    hint = "Remove one --judge. To ask it several times, use --repeats."
                    raise CiagentError(f"the judge {judge.name} is named twice", hint=hint)
                judge = replace(judge, name=f"{judge.name} ({len(found) + 1})")
            found.append(judge)
    return found


def _named(
    panel: Sequence[str | Callable[[Any], object]],
    options: AuditOptions,
    stored: Sequence[StoredJudge],
) -> list[AuditedJudge]:
    name = panel[0] if len(panel) == 1 else None
    if exact := [judge for judge in stored if name == versioned_name(judge)]:
        if found := _recorded(exact, stored, options):
            return found
        raise NothingToAudit(f"{name} has no verdicts on the stored {options.level or 'answer'}s")

    # Offline, the function's file or the model's rubric may be missing; its verdicts are not.
    versions = _recorded([judge for judge in stored if judge.name == name], stored, options)
    if versions and "/" in str(name).partition(":")[0]:  # a simulation's METRIC/provider:model
        return versions
    wants_calls = any((options.rubrics, options.prompt_files, options.plant))
    wants_calls |= any((options.answers_file, options.baseline_dir))
    fallback = versions if options.offline and not wants_calls else []
    variants = _settings(options)
    try:
        panels = {
            prompt: tuple(_open(judge, settings, options, stored) for judge in panel)
            for prompt, settings in variants.items()
        }
    except CiagentError:
        if fallback:
            return fallback
        raise
    first = next(iter(panels.values()))
    if fallback and first[0].needs_rubric and not options.spec_file:
        return fallback
    if len({member.name for member in first}) < len(first):
        raise CiagentError("the ensemble names a model twice", hint="Use --repeats instead.")

    rubrics: dict[str, str | None] = {"": None}
    if len(options.rubrics) > 1:
        rubrics = {f" (rubric {n})": rubric for n, rubric in enumerate(options.rubrics, 1)}
    title, level = " + ".join(member.name for member in first), _level(options) or ScoreLevel.ANSWER
    return [
        AuditedJudge(
            f"{title}{prompt}{suffix}",
            members=panels[prompt],
            rubric=rubrics[suffix],
            template=variants[prompt].template,
            level=level,
            criterion=options.criterion,
        )
        for prompt, suffix in product(panels, rubrics)
    ]


def _level(options: AuditOptions) -> ScoreLevel | None:
    """A trajectory is judged together with its answer, and has the answer's labels."""
    if options.level is None:
        return None
    return ScoreLevel.ANSWER if options.level == "trajectory" else ScoreLevel(options.level)


def _settings(options: AuditOptions) -> "dict[str, JudgeSettings]":
    """The settings for each prompt file, under a suffix for the judge's name."""
    from ciagent.judge.base import JudgeSettings
    from ciagent.judge.prompt import read_template
    from ciagent.judge.rubrics import settings_of

    settings = settings_of(options.spec_file) if options.spec_file else JudgeSettings()
    settings, paths = replace(settings, **options.settings), options.prompt_files
    variants = {
        f" ({path})" if len(paths) > 1 else "": replace(settings, template=read_template(path))
        for path in paths
    }
    if len(set(variants.values())) < len(paths):
        raise CiagentError("two --prompt-file hold the same prompt", hint="Remove one of them.")
    return variants or {"": settings}


def _open(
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


def _recorded(
    chosen: Sequence[StoredJudge], stored: Sequence[StoredJudge], options: AuditOptions
) -> list[AuditedJudge]:
    """One audit for each criterion and level of the `chosen` judges.

    Beside scores on answers, those on steps and sessions are audited only if they have labels.
    """
    found = [
        AuditedJudge(
            judge.name if sum(j.name == judge.name for j in stored) == 1 else versioned_name(judge),
            judge,
            level=part.level,
            criterion=part.criterion or options.criterion,
            part=part,
        )
        for judge in chosen
        for part in judge.parts
        if _level(options) in (None, part.level)
    ]
    if options.criterion:
        criteria = sorted({judge.criterion or "" for judge in found})
        found = [judge for judge in found if judge.criterion == options.criterion]
        if criteria and not found:
            hint = choices_hint(options.criterion, criteria)
            raise CiagentError(f"no verdicts have the criterion {options.criterion!r}", hint=hint)

    def is_useful(judge: AuditedJudge) -> bool:
        names = {options.label_name, TABLE_LABELS, judge.stored and judge.stored.name}
        labelled = judge.part and names.intersection(judge.part.label_names)
        return judge.level is ScoreLevel.ANSWER or bool(labelled and not options.to_label)

    return list(filter(is_useful, found)) or found


def versioned_name(judge: StoredJudge) -> str:
    """The name that `--judge` takes for exactly these stored verdicts."""
    return judge.name if judge.imported else f"{judge.name}@{judge.judge_id[:_SHORT_ID]}"


def list_stored(stored: Sequence[StoredJudge]) -> str:
    names = list(map(versioned_name, stored))
    more = ", …" if len(names) > _MAX_LISTED else ""
    return f"The store has verdicts of {', '.join(names[:_MAX_LISTED])}{more}." if names else ""
