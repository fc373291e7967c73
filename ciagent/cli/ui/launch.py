"""A simulation in a process of its own.

The agent's code is then loaded afresh each time, and can neither crash nor stall the UI. The child
reads its `Settings` from standard input, writes a line of `LaunchState` to standard output
at each step, and stops when its input is closed, as it also is when the UI dies.
"""

import subprocess
import sys
import threading
from contextlib import suppress

import msgspec
from msgspec import Struct

_PATIENCE_S = 10


class Settings(Struct, kw_only=True):
    spec: str = ""
    store: str = ""
    resume_command: str = ""
    scenarios: list[str] = []
    unticked: list[str] = []
    """The form shows every other scenario ticked, including any that was added since."""
    runs: int = 1
    quorum: str | None = None
    workers: int = 4
    user_model: str | None = None
    judge: str | None = None
    max_cost_usd: float | None = None
    no_scores: bool = False
    mock: bool = False


class LaunchState(Struct, kw_only=True):
    run_id: str | None = None
    stage: str | None = None
    done: int = 0
    total: int = 0
    finished: bool = False
    error: str | None = None


class Launch:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.state = LaunchState()
        self.stopped = False
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "ciagent.cli.ui.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C reaches it through `stop`, and so only once
        )
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    @property
    def running(self) -> bool:
        return self._follower.is_alive() and not self.state.finished

    def stop(self) -> None:
        """The conversations so far are kept, unless it has to be killed."""
        self.stopped = self.running
        assert self._child.stdin
        with suppress(OSError):
            self._child.stdin.close()
        self._follower.join(_PATIENCE_S)
        self._child.kill()

    def _follow(self) -> None:
        child = self._child
        assert child.stdin and child.stdout
        with suppress(OSError, ValueError):  # it has died, or was stopped already
            child.stdin.write(msgspec.json.encode(self.settings) + b"\n")
            child.stdin.flush()
        with suppress(OSError), child:
            for line in child.stdout:
                with suppress(msgspec.DecodeError):
                    self.state = msgspec.json.decode(line, type=LaunchState)
        if not (self.state.finished or self.state.error or self.stopped):
            self.state.error = f"The simulation's process ended with the code {child.returncode}."
