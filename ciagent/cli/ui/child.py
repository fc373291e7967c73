"""The process that runs a simulation for the UI. `launch.py` starts it."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from ciagent.cli.ui.launch import LaunchState, Settings
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env
from ciagent.core.spec.load import load_spec_file
from ciagent.core.usercode.loading import describe
from ciagent.run.gate import read_gate
from ciagent.store import Store
from ciagent.workflows.regressions.staging import StagingArea
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.run_scenarios import simulate

_GRACE_S = 2.0


def main() -> None:
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=Settings)
    # The pipes are moved out of the agent's way. What it prints goes to the UI's terminal.
    orders, reports = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_interrupt_once_closed, args=[orders], daemon=True).start()
    state = LaunchState()

    def tell(**news: object) -> None:
        nonlocal state
        state = msgspec.structs.replace(state, **news)
        with suppress(OSError):
            os.write(reports, msgspec.json.encode(state) + b"\n")

    try:
        _simulate(settings, tell)
        tell(finished=True)
    except CiagentError as error:
        tell(error=str(error))
    except KeyboardInterrupt:
        pass
    except Exception as error:
        tell(error=f"Unexpected {describe(error)}")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Python would wait for a hung agent's threads for ever.
    timer = threading.Timer(_GRACE_S, os._exit, [0])
    timer.daemon = True
    timer.start()


def _simulate(settings: Settings, tell: Callable[..., None]) -> None:
    store, spec_file = Store(settings.store), load_spec_file(Path(settings.spec))
    load_env(spec_file.path.parent)
    options = SimulateOptions(
        runs=settings.runs,
        gate=read_gate(settings.quorum, settings.runs, False, ())[0],
        scenarios=settings.scenarios,
        workers=settings.workers,
        mock=settings.mock,
        judges=[settings.judge] if settings.judge else [],
        no_scores=settings.no_scores,
        user_model=settings.user_model,
        max_cost_usd=settings.max_cost_usd,
        resume_command=settings.resume_command,
        progress=lambda stage, done, total: tell(stage=stage, done=done, total=total),
        started=lambda run_id: tell(run_id=run_id),
    )
    run = simulate(store, spec_file, options).run
    with suppress(CiagentError):  # it only tidies up, and the run is stored
        StagingArea(store, spec_file).take_in(run, None, as_files=False)


def _interrupt_once_closed(orders: int) -> None:
    os.read(orders, 1)
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # a real signal also wakes an event loop
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


if __name__ == "__main__":
    main()
