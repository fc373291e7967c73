"""Runs the user's code on daemon threads, so that a hang blocks neither the caller nor the exit.

The code sees its caller's context variables. Whatever it raises comes back as `Raised`.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any

PATIENCE_S = 5.0
"""How long a call waits for a blocked event loop before it moves to another loop."""
_IDLE_S = 60.0

_Outcome = tuple[Any, BaseException | None]
_Delivery = tuple["asyncio.Future[_Outcome]", _Outcome]

_arrived: dict[asyncio.AbstractEventLoop, list[_Delivery]] = {}
"""The outcomes that each loop has been woken for, and has not taken yet."""
_arrived_lock = threading.Lock()


class Raised(Exception):
    """Wraps any exception, so that asyncio does not act on `SystemExit` or `CancelledError`."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


async def run_user_code(function: Callable[[], Any], patience_s: float = PATIENCE_S) -> Any:
    """Calls a sync or async `function`, and returns its result."""
    if inspect.iscoroutinefunction(function):
        return await _on_a_loop(function, patience_s)
    result = await in_a_thread(function)
    return await _on_a_loop(lambda: result, patience_s) if inspect.isawaitable(result) else result


async def in_a_thread(function: Callable[[], Any]) -> Any:
    # Other ready tasks go first, or each of their writes would hand the GIL to the thread and back.
    await asyncio.sleep(0)
    outcome: asyncio.Future[_Outcome] = asyncio.get_running_loop().create_future()
    context = copy_context()
    _threads.start(lambda: _attempt(context.run, function), lambda done: _deliver(outcome, done))
    return _unwrapped(await outcome)


def _attempt(function: Callable[..., Any], *args: Any) -> _Outcome:
    try:
        return function(*args), None
    except BaseException as error:
        return None, error


def _deliver(future: "asyncio.Future[_Outcome]", outcome: _Outcome) -> None:
    """Passes an outcome to the future's loop. Outcomes that arrive together wake it only once."""
    loop = future.get_loop()
    with _arrived_lock:
        is_woken = loop in _arrived
        _arrived.setdefault(loop, []).append((future, outcome))
    if not is_woken:
        try:
            loop.call_soon_threadsafe(_set_results, loop)
        except RuntimeError:  # the caller's loop has closed
            _take_arrived(loop)


def _set_results(loop: asyncio.AbstractEventLoop) -> None:
    for future, outcome in _take_arrived(loop):
        if not future.done():
            future.set_result(outcome)


def _take_arrived(loop: asyncio.AbstractEventLoop) -> list[_Delivery]:
    with _arrived_lock:
        return _arrived.pop(loop)


def _unwrapped(outcome: _Outcome) -> Any:
    result, error = outcome
    if error is not None:
        raise Raised(error)
    return result


class _DaemonThreads(ThreadPoolExecutor):
    """A pool without a size limit. It is a `ThreadPoolExecutor` because asyncio requires one."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], _Outcome], Callable[[_Outcome], None]]]
        self._jobs = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def start(self, work: Callable[[], _Outcome], then: Callable[[_Outcome], None]) -> None:
        self._jobs.put((work, then))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="ciagent-call", daemon=True).start()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        context = copy_context()
        self.start(
            lambda: _attempt(lambda: context.run(fn, *args, **kwargs)),
            lambda done: future.set_exception(done[1]) if done[1] else future.set_result(done[0]),
        )
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        pass

    def _serve(self) -> None:
        while True:
            try:
                work, then = self._jobs.get(timeout=_IDLE_S)
            except Empty:
                if self._idle.acquire(blocking=False):
                    return
                continue
            outcome = work()
            self._idle.release()  # first, so that the caller's next call finds this thread
            then(outcome)
            del work, then, outcome


class _Loop:
    def __init__(self) -> None:
        self.blocked = False
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_threads)
        threading.Thread(target=self._serve, name="ciagent-loop", daemon=True).start()

    def mark_blocked(self) -> None:
        """Keeps new calls away from this loop until it runs again."""
        self.blocked = True
        self.loop.call_soon_threadsafe(setattr, self, "blocked", False)

    def _serve(self) -> None:
        asyncio.set_event_loop(self.loop)
        while not self.loop.is_closed():
            with suppress(SystemExit, KeyboardInterrupt):  # from a task that the user started
                self.loop.run_forever()


_threads = _DaemonThreads()
_loops: list[_Loop] = []


def _free_loop() -> _Loop:
    # Prefer the first loop, because an async client at a module's top level belongs to one loop.
    if all(loop.blocked for loop in _loops):
        _loops.append(_Loop())
    return next((loop for loop in _loops if not loop.blocked), _loops[-1])


async def _on_a_loop(function: Callable[[], Awaitable[Any]], patience_s: float) -> Any:
    here = asyncio.get_running_loop()
    outcome: asyncio.Future[_Outcome] = here.create_future()
    context = copy_context()
    claim = threading.Lock()  # taken by the loop that runs the call, or by its cancellation
    tasks: list[asyncio.Task[None]] = []
    timer: asyncio.TimerHandle | None = None

    async def run() -> None:
        task = asyncio.current_task()
        if task and claim.acquire(blocking=False):
            done: _Outcome
            try:
                done = await function(), None
            except BaseException as error:
                done = None, error
            # The result is delivered last, so that the caller never finds this task still running.
            task.add_done_callback(lambda _: _deliver(outcome, done))

    def begin(loop: asyncio.AbstractEventLoop) -> None:
        if not claim.locked():
            tasks.append(context.copy().run(asyncio.Task, run(), loop=loop))

    def schedule(late: _Loop | None = None) -> None:
        nonlocal timer
        if not claim.locked():
            if late:
                late.mark_blocked()
            chosen = _free_loop()
            chosen.loop.call_soon_threadsafe(begin, chosen.loop)
            timer = here.call_later(patience_s, schedule, chosen)

    schedule()
    try:
        return _unwrapped(await outcome)
    except asyncio.CancelledError:
        claim.acquire(blocking=False)
        for task in tasks:
            task.get_loop().call_soon_threadsafe(task.cancel)
        raise
    finally:
        if timer:
            timer.cancel()
