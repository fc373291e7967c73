"""`ciagent doctor`: what stands between this project and a run. It calls no model and no agent."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec as find_module
from pathlib import Path

from ciagent.agents.lookup import open_agent
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env
from ciagent.core.files.text import read_bytes
from ciagent.core.outcome import Status, gravest
from ciagent.core.spec.load import SpecFile, find_spec
from ciagent.core.usercode.loading import find_reference
from ciagent.judge.llm import open_model
from ciagent.run.options import RunOptions
from ciagent.run.setup import set_up_run
from ciagent.run.stored import stored_runs
from ciagent.run.suite.validate import validate
from ciagent.store import Store

# what it is for -> (module, what pip calls it)
_EXTRAS = {
    "OpenAI models": ("openai", "openai"),
    "Anthropic models": ("anthropic", "anthropic"),
    "Gemini models": ("google.genai", "google-genai"),
    "A2A agents": ("a2a", "'a2a-sdk>=1.4'"),
    "import --from langfuse": ("langfuse", "'langfuse>=5'"),
    "import --from langsmith": ("langsmith", "langsmith"),
    "ui": ("uvicorn", "starlette uvicorn"),
    "mcp": ("mcp", "'mcp>=2.4'"),
    "s3:// paths": ("s3fs", "s3fs"),
    "import --scheduler": ("distributed", "'dask[distributed]'"),
}
_KEY_OF_SDK = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_FIXES = {
    "spec": "Edit that line of the spec.",
    "agent": "Mend that line. If it needs a key, set it in the environment or in .env.",
    "judge": "Check judge_config in the spec.",
    "user model": "Check persona_config in the spec.",
    "store": "Choose another --store.",
}
_BLANK_ADAPTER = b'raise NotImplementedError("call your agent here")'
_MOST_FINDINGS = 5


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


def examine(spec_path: Path | None, store: Store) -> Checkup:
    try:
        spec_file = find_spec(spec_path)
        load_env(*([spec_file.path.parent] if spec_file else []))
        checks = [*_project(spec_file)]
    except CiagentError as error:
        checks = [_failed("spec", error), Check("agent", Status.SKIP, "the spec must load first")]
    checks += [*_env_file(), *_guarded("store", partial(_store, store)), *_extras()]
    return Checkup(gravest(check.status for check in checks), checks)


def _failed(area: str, error: CiagentError, status: Status = Status.ERROR) -> Check:
    file = error.file and error.file.removeprefix(f"{Path.cwd()}{os.sep}")
    place = CiagentError(error.cause, file=file, line=error.line)
    return Check(area, status, str(place), error.hint or _FIXES[area])


def _guarded(area: str, examination: Callable[[], Iterator[Check]]) -> Iterator[Check]:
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
    yield from _guarded("agent", partial(_agent, spec_file))
    yield from _guarded("judge", partial(_judges, spec_file))
    yield from _guarded("user model", partial(_user_model, spec_file))


def _spec(spec_file: SpecFile) -> Iterator[Check]:
    found = validate(spec_file)
    if found.valid:
        yield Check("spec", Status.PASS, f"{found.file} is valid")
    for status, findings in ((Status.ERROR, found.errors), (Status.WARN, found.warnings)):
        times = Counter(each.cause for each in findings)
        for cause in list(times)[:_MOST_FINDINGS]:
            first = next(each for each in findings if each.cause == cause)
            cause += f" (and {times[cause] - 1:,} more like it)" * (times[cause] > 1)
            said = CiagentError(cause, file=first.file, line=first.line, hint=first.hint)
            yield _failed("spec", said, status)
        if (more := len(times) - _MOST_FINDINGS) > 0:
            yield Check("spec", status, f"and {more:,} more", "`ciagent validate` lists them.")


def _agent(spec_file: SpecFile) -> Iterator[Check]:
    spec, before = spec_file.spec, set(sys.modules)
    for conversations in [False] * bool(spec.queries) + [True] * bool(spec.scenarios):
        open_agent(spec_file, conversations=conversations)
    names = [name for name in (spec.adapter, spec.conversation_adapter) if name]
    for name in names:
        file = find_reference(name, [spec_file.path.parent], "module:function")[0].file
        if _BLANK_ADAPTER in read_bytes(file):
            raise CiagentError("it calls no agent yet", file=file, hint="Call yours in `chat`.")
    state = f"{' and '.join(names)} can be imported" if names else "its endpoint is configured"
    yield Check("agent", Status.PASS, f"{state}; it was not called")
    for sdk, variable in _KEY_OF_SDK.items():
        if sdk in sys.modules and sdk not in before and not os.environ.get(variable):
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
        asked = subprocess.run(["git", "check-ignore", ".env"], capture_output=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return
    if asked.returncode == 1:
        fix = "Add it to .gitignore. If it was committed: `git rm --cached .env`, and new keys."
        yield Check("keys", Status.WARN, ".env is not ignored by git", fix)


def _store(store: Store) -> Iterator[Check]:
    if not store.exists():
        folder = next(path for path in store.path.absolute().parents if path.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise CiagentError("it cannot be made", file=store.path, hint="Choose another --store.")
        yield Check("store", Status.SKIP, f"{store.path} will be made on first use")
        return
    with store.read() as db:
        [(traces,)] = db.execute("SELECT count(*) FROM traces").fetchall()
    runs = stored_runs(store)
    yield Check("store", Status.PASS, f"{store.path} opens: traces {traces:,}, runs {len(runs):,}")
    if runs and runs[0].ended_at is None and runs[0].command in ("test", "simulate", "rehearse"):
        fix = f"If it is not still going: ciagent {runs[0].command} --resume {runs[0].run_id}"
        yield Check("store", Status.WARN, "the latest run has not ended", fix)


def _extras() -> Iterator[Check]:
    missing = {use: package for use, (module, package) in _EXTRAS.items() if not _has(module)}
    if present := [use for use in _EXTRAS if use not in missing]:
        yield Check("extras", Status.PASS, f"installed for {', '.join(present)}")
    for use, package in missing.items():
        yield Check("extras", Status.SKIP, f"not installed for {use}: pip install {package}")


def _has(module: str) -> bool:
    try:
        return find_module(module) is not None
    except (ImportError, ValueError):
        return False
