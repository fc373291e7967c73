"""Combines a spec and the user's options into everything that the runner needs."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.judge.budget import Budget
from ciagent.judge.lookup import open_judge
from ciagent.judge.rubrics import judge_names_of, settings_of
from ciagent.judge.service import JudgeService
from ciagent.run.conversation import Limits
from ciagent.run.grade import Grader
from ciagent.run.judging import Panel
from ciagent.run.options import JUDGE_CALLS, RunOptions
from ciagent.run.rejudge import JudgeAgain


@dataclass
class RunSetup:
    options: RunOptions
    agent_name: str
    limits: Limits = field(default_factory=Limits)
    folder: Path = Path()
    """Where the rubrics' files are found."""
    panel: Panel | None = None
    budget: Budget = field(default_factory=Budget)
    overlap_runs: bool = False
    """Whether a repetition of the suite may start before the previous one has ended."""
    judge_again: JudgeAgain | None = None
    """Asks the judge that `more_grading` used again, before a flip gets its source."""
    around: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
    """Entered on the event loop that makes the attempts, to keep clients open during them."""


def set_up_run(
    spec_file: SpecFile, options: RunOptions, service: JudgeService | None = None
) -> RunSetup:
    spec, service = spec_file.spec, service or judge_service(options)
    return RunSetup(
        options,
        spec.agent,
        Limits(spec.timeout_s, spec.retries),
        spec_file.path.parent,
        _panel(spec_file, options, service),
        service.budget,
    )


def require_judges(grader: Grader, setup: RunSetup) -> None:
    """Raises if a case has a rubric that no judge can grade."""
    if setup.options.mock or not (case := grader.first_to_need_a_judge()):
        return
    if setup.panel is None and not setup.options.skip_rubrics:
        raise CiagentError(
            f"{case.title!r} has a rubric, but no judge is named",
            hint="Set judge_config.model in the spec, or give --judge provider:model.",
        )
    for judge in setup.panel.judges if setup.panel else ():
        judge.prepare()


def judge_service(options: RunOptions) -> JudgeService:
    return JudgeService(
        workers=options.workers,
        budget=Budget(options.max_cost_usd),
        approve=options.announce,
        progress=options.progress_of(JUDGE_CALLS),
    )


def _panel(spec_file: SpecFile, options: RunOptions, service: JudgeService) -> Panel | None:
    names = options.judges or judge_names_of(spec_file)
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
    return Panel(judges, service=service, ensemble_share=options.ensemble_share) if judges else None
