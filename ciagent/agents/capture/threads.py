"""Carries the recording, and no other context, into the agent's own threads and pools."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Thread
from typing import Any

from wrapt import wrap_function_wrapper

from ciagent.agents.capture.recording import SCOPE, Scope, current


def watch() -> None:
    wrap_function_wrapper(Thread, "start", _start)
    wrap_function_wrapper(ThreadPoolExecutor, "submit", _submit)


def _start(start: Callable[..., Any], thread: Thread, args: Any, kwargs: Any) -> Any:
    if recording := current():
        thread.run = partial(_within, Scope(recording, thread), thread.run)  # type: ignore[method-assign]
    return start(*args, **kwargs)


def _submit(submit: Callable[..., Any], pool: ThreadPoolExecutor, args: Any, kwargs: Any) -> Any:
    # A pool of interpreters is a subclass, and has to pickle its work.
    if not (args and current()) or "interpreter" in type(pool).__module__:
        return submit(*args, **kwargs)
    return submit(partial(_within, SCOPE.get(), args[0]), *args[1:], **kwargs)


def _within(scope: Scope | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = SCOPE.set(scope)
    try:
        return work(*args, **kwargs)
    finally:
        SCOPE.reset(token)
