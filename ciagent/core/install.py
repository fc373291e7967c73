"""Hints for installing an optional package into the environment that runs ciagent."""

import shlex
import sys
from pathlib import Path


def install_hint(*requirements: str) -> str:
    """A sentence with the command that fits the way in which ciagent was installed."""
    packages = shlex.join(requirements)
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return f"Run `pipx inject ciagent {packages}`."
    if Path(sys.prefix, "uv-receipt.toml").exists():
        flags = " ".join(f"--with {shlex.quote(each)}" for each in requirements)
        return f"Run your `uv tool install` command again with `{flags}`."
    return f"Run `pip install {packages}` in the environment that runs ciagent."
