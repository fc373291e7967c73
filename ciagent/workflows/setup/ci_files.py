"""The GitHub Actions workflow and the pre-push hook."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from ciagent.core.errors import CiagentError
from ciagent.workflows.setup.scaffold import NewFile
from ciagent.workflows.setup.template import fill

SOURCE_VARIABLE = "CIAGENT_SOURCE"


@dataclass(frozen=True)
class Repository:
    root: Path
    """From the working folder."""
    folder: str
    """The working folder, from the root."""
    hooks: Path | None
    """None outside git."""


def find_repository() -> Repository:
    command = ["git", "rev-parse", "--show-cdup", "--show-prefix", "--git-path", "hooks"]
    try:
        said = subprocess.run(command, capture_output=True, check=True, timeout=30).stdout
        up, prefix, hooks = os.fsdecode(said).splitlines()
    except (OSError, ValueError, subprocess.SubprocessError):
        return Repository(Path(), ".", None)
    return Repository(Path(up), prefix.rstrip("/") or ".", Path(hooks))


def install_source() -> str | None:
    """Where this copy came from, if a CI runner could get it there too. Never with a password."""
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


def _test_command(spec_path: Path, *, mock: bool) -> str:
    config = ["--config", spec_path.as_posix()] * (spec_path.as_posix() != "ciagent_spec.yaml")
    return shlex.join(["ciagent", "test", *config, *(["--mock"] if mock else ["--runs", "3"])])


def workflow(repository: Repository, spec_path: Path, *, mock: bool) -> NewFile:
    text = fill(
        "workflow.yml",
        folder=repository.folder,
        source=install_source(),
        variable=SOURCE_VARIABLE,
        command=_test_command(spec_path, mock=mock),
        mock=mock,
    )
    purpose = "tries the spec on each pull request" if mock else "gates each pull request"
    return NewFile(repository.root / ".github/workflows/ciagent.yml", text, purpose)


def hook(repository: Repository, spec_path: Path, *, mock: bool) -> NewFile:
    if repository.hooks is None:
        raise CiagentError("--hook needs a git repository", hint="Run `git init` first.")
    command = _test_command(spec_path, mock=mock)
    folder = None if repository.folder == "." else shlex.quote(f"./{repository.folder}")
    text = fill("pre-push", folder=folder, command=command)
    return NewFile(repository.hooks / "pre-push", text, "tests before each push", executable=True)
