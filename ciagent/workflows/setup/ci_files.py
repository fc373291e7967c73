"""Writes the GitHub Actions workflow and the pre-push hook."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import DEFAULT_NAMES, SpecFile
from ciagent.judge.llm import full_name
from ciagent.judge.rubrics import judge_names_of
from ciagent.workflows.setup.interpreter import python_version, venv_of
from ciagent.workflows.setup.scaffold import NewFile
from ciagent.workflows.setup.template import render_template

SOURCE_VARIABLE = "CIAGENT_SOURCE"
# All are installed, so that the workflow still works when a judge is added to the spec later.
_EXTRAS = ("openai", "anthropic", "google", "a2a")
_PROVIDERS_WITH_THEIR_OWN_SDK = ("bedrock", "cohere", "groq", "huggingface", "mistral", "xai")


@dataclass(frozen=True)
class Repository:
    root: Path
    """The repository's top folder, relative to the working folder."""
    folder: str
    """The working folder, relative to the top folder."""
    hooks: Path | None
    """The folder of git's hooks. It is None outside a repository."""


def find_repository() -> Repository:
    try:
        up, prefix, hooks = _git("rev-parse", "--show-cdup", "--show-prefix", "--git-path", "hooks")
    except ValueError:
        return Repository(Path(), ".", None)
    return Repository(Path(up), prefix.rstrip("/") or ".", Path(hooks))


def _git(*arguments: str) -> list[str]:
    """The lines that git prints. There are none if it fails or is not installed."""
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    return os.fsdecode(done.stdout).splitlines()


def install_source() -> str | None:
    """The https address that this copy of ciagent was installed from, without any password."""
    try:
        origin = json.loads(metadata.distribution("ciagent").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    url = urlsplit(origin.get("url", ""))
    if url.scheme != "https":
        return None
    address = f"https://{url.netloc.rpartition('@')[2]}{url.path}"
    vcs = origin.get("vcs_info")
    return f"{vcs['vcs']}+{address}@{vcs['commit_id']}" if vcs else address


def _commands(spec_file: SpecFile, *, mock: bool) -> dict[str, str]:
    """The gate's two commands: one runs the spec, and one replays the promoted failures."""
    name, spec = spec_file.path.as_posix(), spec_file.spec
    flags = [] if name == DEFAULT_NAMES[0] else ["--config", name]
    flags += ["--mock"] if mock else ["--runs", "3"]
    command = "simulate" if spec.scenarios and not spec.queries else "test"
    return {
        "test": shlex.join(["ciagent", command, *flags]),
        "replay": shlex.join(["ciagent", "simulate", "--replay", *flags]),
    }


def _other_sdks(spec_file: SpecFile) -> list[str]:
    """The judges' providers whose SDK comes with none of ciagent's extras."""
    providers = {(full_name(name) or "").partition(":")[0] for name in judge_names_of(spec_file)}
    return [provider for provider in _PROVIDERS_WITH_THEIR_OWN_SDK if provider in providers]


def workflow(repository: Repository, spec_file: SpecFile, *, mock: bool) -> NewFile:
    spec = spec_file.spec
    venv = venv_of(spec.python)
    default_branch = _git("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    data_folder = Path(repository.folder, ".ciagent").as_posix()
    text = render_template(
        "workflow.yml",
        **_commands(spec_file, mock=mock),
        folder=repository.folder,
        branches=[name.removeprefix("origin/") for name in default_branch] or ["main", "master"],
        python_version=python_version(venv, repository.root),
        venv=venv or Path(".venv"),
        is_served=bool(spec.endpoint),
        source=install_source(),
        variable=SOURCE_VARIABLE,
        extras=",".join(_EXTRAS),
        other_sdks=",".join(_other_sdks(spec_file)),
        store=f"{data_folder}/store.duckdb",
        staged=f"{data_folder}/staged",
        mock=mock,
    )
    purpose = "tries the spec on each pull request" if mock else "gates each pull request"
    return NewFile(repository.root / ".github/workflows/ciagent.yml", text, purpose)


def hook(repository: Repository, spec_file: SpecFile, *, mock: bool) -> NewFile:
    if repository.hooks is None:
        raise CiagentError("--hook needs a git repository", hint="Run `git init` first.")
    text = render_template(
        "pre-push",
        **_commands(spec_file, mock=mock),
        folder=None if repository.folder == "." else f"./{repository.folder}",
        own_python=sys.executable,
    )
    return NewFile(repository.hooks / "pre-push", text, "tests before each push", executable=True)
