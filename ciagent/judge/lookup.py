"""Finds a live judge by the name that the user wrote."""

from collections.abc import Sequence
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.judge.aligned_file import is_aligned_file, read_aligned
from ciagent.judge.base import Judge, JudgeSettings
from ciagent.judge.function_judge import FunctionJudge
from ciagent.judge.llm import full_name
from ciagent.judge.model_judge import ModelJudge


def open_judge(name: str, settings: JudgeSettings, folders: Sequence[Path] = ()) -> Judge | None:
    """Return the judge `provider:model`, `python:module:function` or `FILE.yaml`, or else None.

    A module or a file is looked for in `folders`, then in the working folder. A module may also be
    an installed one.
    """
    if name.startswith("python:"):
        return FunctionJudge.named(name, [*folders, Path()], settings)
    if is_aligned_file(name):
        return _open_aligned(name, settings, folders)
    model = full_name(name)
    return None if model is None else ModelJudge(model, settings)


def find_file(name: str, folders: Sequence[Path]) -> Path:
    return next((folder / name for folder in folders if (folder / name).is_file()), Path(name))


def _open_aligned(name: str, settings: JudgeSettings, folders: Sequence[Path]) -> Judge:
    from ciagent.judge.aligned_judge import AlignedJudge

    path = find_file(name, folders)
    aligned = read_aligned(path)
    names = [voter.judge for voter in aligned.rule.voters]
    members = []
    if aligned.live and not any(map(is_aligned_file, names)):
        own_settings = aligned.live.settings(settings)
        members = [j for n in names if (j := open_judge(n, own_settings, [*folders, path.parent]))]
    if aligned.live is None or len(members) < len(names):
        raise CiagentError(
            f"it was aligned from the recorded verdicts of {names[0]}, so it cannot be asked",
            file=path,
            hint="Use it with judge-audit, or align a judge given as provider:model or python:….",
        )
    if not aligned.rule.binary:
        raise CiagentError(
            f"it rates on the scale {aligned.live.scale}, and a run needs pass or fail",
            file=path,
            hint="Align it again with --pass-at or --pass-values.",
        )
    return AlignedJudge(name, aligned.rule, aligned.live, members)
