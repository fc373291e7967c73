"""`ciagent doctor`: finds what would stop a run. It calls no model and no agent."""

import os
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ciagent.agents.lookup import load_agent
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env
from ciagent.core.files.text import read_bytes
from ciagent.core.outcome import Status, worst_status
from ciagent.core.requirements import how_to_meet, unmet_requirements
from ciagent.core.spec.load import SpecFile, find_spec
from ciagent.judge.llm import open_model
from ciagent.run.options import RunOptions
from ciagent.run.setup import set_up_run
from ciagent.run.stored import resume_command, stored_runs
from ciagent.run.suite.validate import validate
from ciagent.store import Store
from ciagent.store.browse import count_traces

_FEATURE_OF_EXTRA = {
    "openai": "OpenAI models",
    "anthropic": "Anthropic models",
    "google": "Gemini models",
    "a2a": "A2A agents",
    "langfuse": "import --from langfuse",
    "langsmith": "import --from langsmith",
    "align": "judge-align's prompt search",
    "ui": "ui",
    "mcp": "mcp",
    "s3": "s3:// paths",
    "dask": "import --scheduler",
}
_FIXES = {
    "spec": "Edit that line of the spec.",
    "agent": "Fix that line. If it needs a key, set it in the environment or in .env.",
    "judge": "Check judge_config in the spec.",
    "user model": "Check persona_config in the spec.",
    "store": "Choose another --store.",
}
_BLANK_ADAPTER = b'raise NotImplementedError("call your agent here")'
_MAX_FINDINGS = 5


@dataclass(frozen=True)
class Check:
    area: str
    status: Status
    finding: str
    fix: str | None = None


@dataclass
class Checkup:
    status: Status
    checks: list[Check]
    next_command: str


def examine(spec_path: Path | None, store: Store) -> Checkup:
    spec_file = None
    try:
        spec_file = find_spec(spec_path)
        load_env(*([spec_file.path.parent] if spec_file else []))
        checks = [*_project(spec_file)]
    except CiagentError as error:
        checks = [_failed("spec", error), Check("agent", Status.SKIP, "the spec must load first")]
    checks += [*_env_file(), *_catching("store", partial(_store, store)), *_packages()]
    status = worst_status(check.status for check in checks)
    return Checkup(status, checks, _next_command(status, spec_file))


def _next_command(status: Status, spec_file: SpecFile | None) -> str:
    if status is Status.ERROR:
        return "ciagent doctor"
    if spec_file is None:
        return "ciagent import PATH"
    return "ciagent test --runs 3" if spec_file.spec.queries else "ciagent simulate"


def _failed(area: str, error: CiagentError, status: Status = Status.ERROR) -> Check:
    file = error.file and error.file.removeprefix(f"{Path.cwd()}{os.sep}")
    place = CiagentError(error.cause, file=file, line=error.line)
    return Check(area, status, str(place), error.hint or _FIXES[area])


def _catching(area: str, examination: Callable[[], Iterator[Check]]) -> Iterator[Check]:
    try:
        yield from examination()
    except CiagentError as error:
        yield _failed(area, error)


def _project(spec_file: SpecFile | None) -> Iterator[Check]:
    if spec_file is None:
        fix = "Run `ciagent init`. `import` and `judge-audit` work without one."
        yield Check("spec", Status.WARN, "there is no ciagent_spec.yaml here", fix)
        return
    yield from _spec(spec_file)
    yield from _catching("agent", partial(_agent, spec_file))
    yield from _catching("judge", partial(_judges, spec_file))
    yield from _catching("user model", partial(_user_model, spec_file))


def _spec(spec_file: SpecFile) -> Iterator[Check]:
    found = validate(spec_file)
    if found.valid:
        yield Check("spec", Status.PASS, f"{found.file} is valid")
    for status, findings in ((Status.ERROR, found.errors), (Status.WARN, found.warnings)):
        times = Counter(each.cause for each in findings)
        for cause in list(times)[:_MAX_FINDINGS]:
            first = next(each for each in findings if each.cause == cause)
            cause += f" (and {times[cause] - 1:,} more like it)" * (times[cause] > 1)
            finding = CiagentError(cause, file=first.file, line=first.line, hint=first.hint)
            yield _failed("spec", finding, status)
        if (more := len(times) - _MAX_FINDINGS) > 0:
            yield Check("spec", status, f"and {more:,} more", "`ciagent validate` lists them.")


def _agent(spec_file: SpecFile) -> Iterator[Check]:
    spec = spec_file.spec
    kinds = [False] * bool(spec.queries) + [True] * bool(spec.scenarios)
    loaded = [load_agent(spec_file, conversations=kind)[1] for kind in kinds]
    adapters = [info for info in loaded if info]
    for file in (Path(info.file) for info in adapters):
        if _BLANK_ADAPTER in read_bytes(file):
            raise CiagentError("it calls no agent yet", file=file, hint="Call yours in `chat`.")
    state = "its endpoint is configured"
    if names := " and ".join(filter(None, (spec.adapter, spec.conversation_adapter))):
        state = f"{names} can be imported" + (f" by {spec.python}" if spec.python else "")
    yield Check("agent", Status.PASS, f"{state}; it was not called")
    for sdk, variable in sorted({item for info in adapters for item in info.missing_keys.items()}):
        fix = f"Set {variable} in the environment or in .env, unless the agent has its own."
        yield Check("agent", Status.WARN, f"it uses {sdk}, and {variable} is not set", fix)


def _judges(spec_file: SpecFile) -> Iterator[Check]:
    panel = set_up_run(spec_file, RunOptions()).panel
    if panel is None:
        yield Check("judge", Status.SKIP, "none is named")
    for judge in panel.judges if panel else ():
        try:
            judge.prepare()
            yield Check("judge", Status.PASS, f"{judge.name} is set up; it was not called")
        except CiagentError as error:
            yield _failed("judge", error)


def _user_model(spec_file: SpecFile) -> Iterator[Check]:
    if (config := spec_file.spec.persona_config) and config.model:
        yield Check(
            "user model",
            Status.PASS,
            f"{open_model(config.model).name} is set up; it was not called",
        )


def _env_file() -> Iterator[Check]:
    if not Path(".env").is_file():
        return
    try:
        ignored = subprocess.run(["git", "check-ignore", ".env"], capture_output=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return
    if ignored.returncode == 1:
        fix = "Add it to .gitignore. If it was committed, remove it from git and change the keys."
        yield Check("keys", Status.WARN, ".env is not ignored by git", fix)


def _store(store: Store) -> Iterator[Check]:
    if not store.exists():
        folder = next(path for path in store.path.absolute().parents if path.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise CiagentError(
                "it cannot be created", file=store.path, hint="Choose another --store."
            )
        yield Check("store", Status.SKIP, f"{store.path} will be created on first use")
        return
    with store.read() as db:
        traces = count_traces(db)
    runs = stored_runs(store)
    yield Check("store", Status.PASS, f"{store.path} opens: traces {traces:,}, runs {len(runs):,}")
    if runs and runs[0].ended_at is None and runs[0].command in ("test", "simulate", "rehearse"):
        fix = f"If it has stopped: {resume_command(runs[0])}"
        yield Check("store", Status.WARN, "the latest run has not ended", fix)


def _packages() -> Iterator[Check]:
    if unmet := unmet_requirements():
        needs = "; ".join(map(str, unmet))
        yield Check("packages", Status.ERROR, f"ciagent needs {needs}", how_to_meet(unmet))
    unmet_of = {feature: unmet_requirements(extra) for extra, feature in _FEATURE_OF_EXTRA.items()}
    if ready := [feature for feature, unmet in unmet_of.items() if not unmet]:
        yield Check("extras", Status.PASS, f"installed for {', '.join(ready)}")
    for feature, unmet in unmet_of.items():
        if outdated := next((each for each in unmet if each.installed), None):
            finding = f"for {feature}, ciagent needs {outdated}"
            yield Check("extras", Status.WARN, finding, how_to_meet(unmet))
        elif unmet:
            yield Check("extras", Status.SKIP, f"not installed for {feature}", how_to_meet(unmet))
