"""Carries the recording, and no other context, into the agent's own threads, pools and tasks."""

from asyncio import BaseEventLoop
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from threading import Thread
from types import ModuleType
from typing import Any

from ciagent.agents.capture.recording import SCOPE, RecordingScope, current
from ciagent.core.usercode.patching import when_imported, wrap_method

# The recording cannot follow work that goes through these. A pool checks itself for each job.
_PROCESS_METHODS = (
    ("multiprocessing.process", "BaseProcess", "start"),
    ("multiprocessing.pool", "Pool", "_check_running"),
    ("concurrent.futures.process", "ProcessPoolExecutor", "submit"),
)


def watch() -> None:
    wrap_method(Thread, "start", _start)
    wrap_method(ThreadPoolExecutor, "submit", _submit)
    wrap_method(BaseEventLoop, "create_task", _create_task)
    for module, owner, method in _PROCESS_METHODS:
        when_imported(module, partial(_watch_processes, owner, method))


def _watch_processes(owner: str, method: str, module: ModuleType) -> None:
    wrap_method(getattr(module, owner), method, _use_process)


def _use_process(use: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
    if recording := current():
        recording.used_other_processes = True
    return use(*args, **kwargs)


def _start(start: Callable[..., Any], thread: Any, args: Any, kwargs: Any) -> Any:
    if (scope := SCOPE.get()) and current():
        thread.run = partial(_within, scope.with_worker(thread.is_alive), thread.run)
    return start(*args, **kwargs)


def _create_task(create: Callable[..., Any], loop: Any, args: Any, kwargs: Any) -> Any:
    """A task inherits the recording anyway. This adds the task to the scope's workers."""
    if not current():
        return create(*args, **kwargs)

    def is_running() -> bool:
        return not task.done()

    given = kwargs.get("context")
    context = copy_context() if given is None else given
    with suppress(RuntimeError):  # the context is in use
        if scope := context.get(SCOPE):
            context.run(SCOPE.set, scope.with_worker(is_running))
    # Python 3.10 has no `context` argument, but a task copies the context that it is created in.
    task: Any = context.run(create, *args, **kwargs) if given is None else create(*args, **kwargs)
    return task


def _submit(submit: Callable[..., Any], pool: ThreadPoolExecutor, args: Any, kwargs: Any) -> Any:
    # A pool of interpreters is a subclass, and has to pickle its work.
    if not (args and current()) or "interpreter" in type(pool).__module__:
        return submit(*args, **kwargs)
    return submit(partial(_within, SCOPE.get(), args[0]), *args[1:], **kwargs)


def _within(
    scope: RecordingScope | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    token = SCOPE.set(scope)
    try:
        return work(*args, **kwargs)
    finally:
        SCOPE.reset(token)
