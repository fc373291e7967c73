"""Runs a command so that it, and every process that it starts, ends when this process ends."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ciagent.core.secrets import without_secrets
from ciagent.core.usercode.loading import shortened

# The watchdog leads the process group, and kills it when our end of its input closes. A thread in
# the child could not do that reliably, because native code may hold the GIL for ever.
_WATCHDOG = ("/bin/sh", "-c", "read _; kill -s KILL 0")
_STDERR = 2
_MAX_PRINTED_BYTES = 1 << 16


class ProcessGroup:
    """Starts the command at once. `close`, or leaving a `with` block, kills the whole group."""

    def __init__(
        self,
        command: Sequence[str | Path],
        folder: Path,
        environment: Mapping[str, str],
        *,
        keep_output: bool = True,
        pass_fds: Sequence[int] = (),
    ) -> None:
        """Output that is not kept for `printed` goes to standard error."""
        self._kill_once = threading.Lock()
        with ExitStack() as files:
            self._output = files.enter_context(tempfile.TemporaryFile()) if keep_output else None
            self._watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0)
            files.enter_context(self._watchdog)
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=self._output or _STDERR,
                stderr=subprocess.STDOUT,
                pass_fds=pass_fds,
                process_group=self._watchdog.pid,
            )
            self._files = files.pop_all()

    def __enter__(self) -> "ProcessGroup":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def is_killed(self) -> bool:
        return self._kill_once.locked()

    def printed(self) -> str:
        """The end of the output that was kept, with API keys removed."""
        if self._output is None or self._output.closed:
            return ""
        descriptor = self._output.fileno()
        start = max(0, os.fstat(descriptor).st_size - _MAX_PRINTED_BYTES)
        text = os.pread(descriptor, _MAX_PRINTED_BYTES, start).decode(errors="replace")
        # A line that was cut may begin in the middle of a key.
        return without_secrets(text.partition("\n")[2] if start else text)

    def how_it_ended(self) -> str:
        """For example "ended with exit code 3", with the last lines that it printed."""
        code = self.process.returncode
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
        last_lines = shortened(" ".join(self.printed().splitlines()[-3:]))
        return f"ended with {how}" + (f", after printing: {last_lines}" if last_lines else "")

    def kill(self) -> None:
        if self._kill_once.acquire(blocking=False):
            # The group's number cannot have been reused, as its leader is not yet waited for.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self.process.kill()  # it may have left the group
        self.process.wait()

    def close(self) -> None:
        self.kill()
        self._files.close()
