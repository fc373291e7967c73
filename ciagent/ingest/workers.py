"""Runs a function on every core, with a bounded number of items and results in memory."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

from ciagent.core.errors import CiagentError

_T = TypeVar("_T")
_R = TypeVar("_R")

# Starting a worker takes as long as translating about this many bundles.
_MIN_BUNDLES_FOR_POOL = 4
_MAX_WORKERS = 8
_ITEMS_PER_CHILD = 2
_RESULTS_PER_WORKER = 8


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_WORKERS)


def map_in_order(
    function: Callable[[int, _T], _R], items: Iterator[_T], workers: int
) -> Iterator[_R]:
    """Yields `function(number, item)` for each item, in order.

    This process is one of the workers: it takes an item whenever the others have enough to do.
    """
    first = list(islice(items, _MIN_BUNDLES_FOR_POOL)) if workers > 1 else []
    few = len(first) < _MIN_BUNDLES_FOR_POOL
    numbered = enumerate(chain(first, items))
    if few:
        yield from (function(number, item) for number, item in numbered)
        return
    children = workers - 1
    # Forking would copy the locks of DuckDB's and the progress bar's threads.
    pool = ProcessPoolExecutor(children, multiprocessing.get_context("spawn"), _start_worker)
    pending: deque[Future[_R]] = deque()
    try:
        for number, item in numbered:
            if sum(not future.done() for future in pending) < _ITEMS_PER_CHILD * children:
                with _holding_back_ctrl_c():
                    pending.append(pool.submit(function, number, item))
            else:
                pending.append(Future())
                pending[-1].set_result(function(number, item))
            while pending and (pending[0].done() or len(pending) > _RESULTS_PER_WORKER * workers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool:
        raise CiagentError(
            "a worker process died, most likely for lack of memory",
            hint="Try --workers 1. A Python script with more workers needs the guard "
            '`if __name__ == "__main__":`.',
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _holding_back_ctrl_c() -> Iterator[None]:
    """A child that starts in the block cannot be interrupted before `_start_worker` runs."""
    if sys.platform == "win32":
        yield
        return
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy would start a thread for each core
    # Decoded JSON has no cycles, and the collector would walk it again and again.
    gc.set_threshold(200_000)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
