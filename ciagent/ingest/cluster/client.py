"""Running tasks on a Dask cluster, with errors that a user can act on."""

import logging
import time
from asyncio import CancelledError
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from ciagent.core.errors import CiagentError
from ciagent.core.secrets import without_url_secrets
from ciagent.core.version import __version__
from ciagent.ingest.plugin import registry

CONNECT_WAIT_S = 10.0
WORKER_WAIT_S = 120.0
# Smaller tasks would make many small files. Larger ones would take long to run again.
MIN_TASK_ROWS, MAX_TASK_ROWS = 20_000, 2_000_000

_T = TypeVar("_T")


@dataclass(frozen=True)
class Cluster:
    client: Any

    @property
    def threads(self) -> int:
        with _explaining():
            return max(1, sum(self.client.nthreads().values()))

    def rows_for_a_task(self, rows: int) -> int:
        """How many of `rows` one task should get, so that each of the cluster's threads has one."""
        return min(max(-(-rows // self.threads), MIN_TASK_ROWS), MAX_TASK_ROWS)

    def run(
        self,
        tasks: Sequence[Callable[[], _T]],
        on_result: Callable[[int, _T], None] = lambda number, result: None,
    ) -> list[_T]:
        """Returns the results in order. Unlike Dask, it gives up on a cluster without workers."""
        from distributed import wait

        wait_for: Any = wait
        with _explaining():
            pending = {self.client.submit(task, pure=False): n for n, task in enumerate(tasks)}
        results: dict[int, _T] = {}
        worker_seen_at = time.monotonic()
        while pending:
            with _explaining(), self.client.as_current():
                with suppress(TimeoutError):
                    wait_for(list(pending), timeout=1, return_when="FIRST_COMPLETED")
                finished = {future: future.result() for future in pending if future.done()}
                if finished or self.client.nthreads():
                    worker_seen_at = time.monotonic()
            if time.monotonic() - worker_seen_at > WORKER_WAIT_S:
                raise CiagentError(
                    f"the cluster has had no worker for {WORKER_WAIT_S:g} s; nothing was stored",
                    hint="Start one with `dask worker ADDRESS`.",
                )
            for future, found in finished.items():
                results[number := pending.pop(future)] = found
                future.release()  # or Dask would run the task again if its worker died later
                on_result(number, found)
        return [results[number] for number in range(len(tasks))]


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        hint = "Install dask[distributed] (ciagent's extra `dask`)."
        raise CiagentError("--scheduler needs Dask", hint=hint) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its errors are raised anyway
    client_type: Any = Client
    try:
        client = client_type(address, timeout=CONNECT_WAIT_S, set_as_default=False)
    except Exception as error:  # each transport raises errors of its own
        raise CiagentError(
            f"no Dask scheduler answers at {address}: {error}",
            hint="Give the address that `dask scheduler` printed, such as tcp://HOST:8786.",
        ) from None
    with client:
        cluster = Cluster(client)
        cluster.run([partial(_check_worker, _setup())])
        yield cluster


def _setup() -> str:
    return f"ciagent {__version__} with the importers {', '.join(registry.importers())}"


def _check_worker(wanted: str) -> None:
    if (found := _setup()) != wanted:
        raise CiagentError(
            f"a worker has {found}, and this machine {wanted}", hint="Install the same on both."
        )


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except CiagentError:
        raise
    except (Exception, CancelledError) as error:  # whatever a worker or the scheduler raised
        cause = without_url_secrets(f"{type(error).__name__}: {error}".splitlines()[0])
        raise CiagentError(
            f"the cluster failed, and nothing was stored: {cause}",
            hint="See its logs. The scheduler and the workers need this version of ciagent.",
        ) from None
