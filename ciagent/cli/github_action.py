"""The steps of `action.yml` that must understand its `command` input.

The action runs this module with `prepare` before it restores the history, and then with `run`.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from ciagent.cli.main import cli
from ciagent.cli.shared import Exit
from ciagent.core.digest import digest
from ciagent.report.ci_text import annotation
from ciagent.store import Store

# The store of any other command may hold production traces, which do not belong in a cache.
_USE_HISTORY = ("test", "eval", "simulate", "simulate-evaluate", "rehearse")
_NOT_A_NEW_RUN = ("words", "replay", "generate", "rescore", "resume")
_FLAGS_OF_REPLAY = {
    "spec_path": "--config",
    "store_path": "--store",
    "runs": "--runs",
    "quorum": "--quorum",
    "workers": "--workers",
}
_STAGED_FOLDER = ".ciagent/staged"
_NO_HISTORY = "No history was restored, so this run has no watchlist and no cost comparison."


def _options_of(words: list[str]) -> dict[str, Any]:
    """A mistake in the command is ignored here. The command reports it when it runs."""
    command = cli.get_command(click.Context(cli), words[0])
    return command.make_context(None, words[1:], resilient_parsing=True).params if command else {}


def _store_with_history(words: list[str]) -> Store | None:
    options = _options_of(words)
    store = Store(options.get("store_path"))
    uses_history = words[0] in _USE_HISTORY and not options.get("mock") and not store.is_export
    return store if uses_history else None


def prepare(words: list[str]) -> None:
    """Tells the cache steps where the store is. A store that an earlier step made is left alone."""
    if not (store := _store_with_history(words)):
        return
    path = store.path.resolve()
    # A job may use the action twice. Both uses then save the store under the first one's key.
    key_file = Path(os.environ["RUNNER_TEMP"], f"ciagent-key-{digest(str(path))[:16]}")
    if not store.exists():
        key_file.write_text(f"ciagent-{digest(os.environ['HISTORY_NAME'])[:16]}-")
        _set_outputs(restore="true")
    if key_file.exists():
        prefix = key_file.read_text()
        _set_outputs(store=path, prefix=prefix, key=prefix + os.urandom(8).hex())


def run(words: list[str]) -> int:
    options = _options_of(words)
    if (store := _store_with_history(words)) and not store.exists():
        print(annotation("notice", {}, _NO_HISTORY), end="", flush=True)
        _add_to_summary(_NO_HISTORY)
    reports = Path(tempfile.mkdtemp(prefix="ciagent.", dir=os.environ["RUNNER_TEMP"]))
    is_gate = words[0] in ("test", "simulate") and not any(map(options.get, _NOT_A_NEW_RUN))
    staged = Path(options.get("staged_dir") or _STAGED_FOLDER)
    staging = ["--staged-dir", str(staged)] if is_gate else []
    codes = [_ciagent([*words, *staging], reports / "report.html")]
    if is_gate and os.environ.get("REPLAY") != "false":
        codes.append(_ciagent(_replay_command(options), reports / "replay.html"))
    code = Exit.GATE_FAILED.value if Exit.GATE_FAILED in codes else max(codes)
    _set_outputs(reports=reports, report=reports / "report.html", **{"exit-code": code})
    _add_to_summary(f"ciagent exited with {code} (0 gates held, 1 a gate failed, 2 not measured).")
    if is_gate and any(staged.glob("*/*/*.json")):
        _set_outputs(staged=staged.resolve())
        download = ["gh", "run", "download", os.environ["GITHUB_RUN_ID"]]
        download += ["--name", os.environ["STAGED_ARTIFACT"], "--dir", str(staged)]
        advice = "To promote a staged failure on your machine, first run this in the spec's folder:"
        print(text := f"{advice}\n\n    {shlex.join(download)}")
        _add_to_summary(text)
    return code


def _replay_command(options: dict[str, Any]) -> list[str]:
    words = ["simulate", "--replay", *(["--mock"] if options.get("mock") else [])]
    words += [f"{flag}={options[name]}" for name, flag in _FLAGS_OF_REPLAY.items() if options[name]]
    return words + [f"--judge={judge}" for judge in options["judges"] or ()]


def _ciagent(words: list[str], report: Path) -> int:
    command = [sys.executable, "-P", "-m", "ciagent", *words, "--format=html", f"--output={report}"]
    code = subprocess.call(command, stdin=subprocess.DEVNULL)
    return code if code >= 0 else Exit.NOT_MEASURED.value  # a signal killed it


def _set_outputs(**outputs: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.writelines(f"{name}={value}\n" for name, value in outputs.items())


def _add_to_summary(text: str) -> None:
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as file:
        file.write(f"{text}\n\n")


def main() -> None:
    try:
        words = shlex.split(os.environ["COMMAND"]) or ["test"]
    except ValueError as error:
        print(annotation("error", {}, f"The action's `command` cannot be read: {error}."), end="")
        sys.exit(Exit.NOT_MEASURED)
    if sys.argv[1] == "prepare":
        prepare(words)
    else:
        sys.exit(run(words))


if __name__ == "__main__":
    main()
