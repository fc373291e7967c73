"""Carries the recording, and no other context, into the agent's own threads, pools and tasks."""

from asyncio import BaseEventLoop
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from threading import Thread
from typing import Any

from wrapt import wrap_function_wrapper

from ciagent.agents.capture.recording import SCOPE, RecordingScope, current


def watch() -> None:
    wrap_function_wrapper(Thread, "start", _start)
    wrap_function_wrapper(ThreadPoolExecutor, "submit", _submit)
    wrap_function_wrapper(BaseEventLoop, "create_task", _create_task)


def _start(start: Callable[..., Any], thread: Any, args: Any, kwargs: Any) -> Any:
    if (scope := SCOPE.get()) and current():
        thread.run = partial(_within, scope.through(thread.is_alive), thread.run)
    return start(*args, **kwargs)


def _create_task(create: Callable[..., Any], loop: Any, args: Any, kwargs: Any) -> Any:
    """A task has the recording anyway. This notes that it came through the task."""
    if not current():
        return create(*args, **kwargs)

    def is_running() -> bool:
        return not task.done()

    context = copy_context() if kwargs.get("context") is None else kwargs["context"]
    with suppress(RuntimeError):  # the context is in use
        if scope := context.get(SCOPE):
            context.run(SCOPE.set, scope.through(is_running))
    task: Any = create(*args, **kwargs | {"context": context})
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
