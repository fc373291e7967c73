"""Finds a live judge by the name that the user wrote."""

from collections.abc import Sequence
from pathlib import Path

from ciagent.judge.base import Judge, JudgeSettings
from ciagent.judge.function_judge import FunctionJudge
from ciagent.judge.llm import full_name
from ciagent.judge.model_judge import ModelJudge


def open_judge(name: str, settings: JudgeSettings, folders: Sequence[Path] = ()) -> Judge | None:
    """Return the judge `provider:model` or `python:module:function`, or None for another name.

    A module is looked for in `folders`, then in the working folder, then among those installed.
    """
    if name.startswith("python:"):
        return FunctionJudge.named(name, [*folders, Path()], settings.timeout_s)
    model = full_name(name)
    return None if model is None else ModelJudge(model, settings)
