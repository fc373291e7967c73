"""From a spec to the runner's options."""

from collections.abc import Sequence

from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.judge.lookup import open_judge
from ciagent.judge.rubrics import judge_names_of, settings_of
from ciagent.run.conversation import Limits
from ciagent.run.judging import Panel
from ciagent.run.runner import RunOptions


def options_for(
    spec_file: SpecFile, command: str, *, workers: int = 4, judges: Sequence[str] = ()
) -> RunOptions:
    """`judges` take the place of the spec's."""
    spec = spec_file.spec
    return RunOptions(
        command=command,
        name=spec.agent,
        workers=workers,
        limits=Limits(spec.timeout_s, spec.retries),
        folder=spec_file.path.parent,
        panel=_panel(spec_file, judges or judge_names_of(spec_file), workers),
    )


def _panel(spec_file: SpecFile, names: Sequence[str], workers: int) -> Panel | None:
    if len(set(names)) < len(names):
        raise CiagentError("a judge is named twice", hint="An ensemble needs different judges.")
    judges = []
    for name in names:
        judge = open_judge(name, settings_of(spec_file), [spec_file.path.parent])
        if judge is None:
            raise CiagentError(
                f"the judge {name!r} cannot be asked",
                hint=f"Write provider:model, such as openai:{name}, or python:module:function.",
            )
        judges.append(judge)
    return Panel(judges, workers) if judges else None
