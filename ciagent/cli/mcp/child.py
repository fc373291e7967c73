"""Running one command, within a deadline."""

import asyncio
import os
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import anyio

from ciagent.cli.mcp.arguments import CommandCall
from ciagent.core.consent import NO_CALLS

MAX_OUTPUT_BYTES = 64 << 20
_STDERR_BYTES = 2000
_GRACE_S = 5
# These variables belong to the server's own environment, so a command must not write there.
_NOT_PASSED_ON = ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "CIAGENT_DEBUG")


@dataclass(frozen=True)
class Ended:
    exit_code: int | None
    """None if it was stopped at the deadline."""
    stdout: bytes | None
    """None if it was too large to read."""
    stderr_tail: str


async def run_command(call: CommandCall, folder: Path, timeout_s: float) -> Ended:
    env = {name: value for name, value in os.environ.items() if name not in _NOT_PASSED_ON}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        # -P: a folder of the project that is called `ciagent` is not this package.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "ciagent", *call.words),
            cwd=folder,
            env=env if call.is_live else env | {NO_CALLS: "1"},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        code = None
        try:
            with anyio.move_on_after(timeout_s):
                code = await process.wait()
        finally:
            with anyio.CancelScope(shield=True):
                await _stop(process)
        stdout = None if _size(out) > MAX_OUTPUT_BYTES else _tail(out, MAX_OUTPUT_BYTES)
        return Ended(code, stdout, _tail(err, _STDERR_BYTES).decode(errors="replace").strip())


async def _stop(process: asyncio.subprocess.Process) -> None:
    """Interrupts the command, so that a run can be resumed. Then kills it and its children."""
    if process.returncode is None and sys.platform != "win32":
        with suppress(ProcessLookupError), anyio.move_on_after(_GRACE_S):
            process.send_signal(signal.SIGINT)
            await process.wait()
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    await process.wait()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _tail(file: IO[bytes], most: int) -> bytes:
    file.seek(max(0, _size(file) - most))
    return file.read()
