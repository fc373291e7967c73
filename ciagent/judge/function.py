"""A Python function as a judge."""

import asyncio
import inspect
import reprlib
import sys
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from ciagent.errors import CiagentError, did_you_mean
from ciagent.files.text import read_bytes
from ciagent.judge.base import Case, Failure, Judgment, digest
from ciagent.llm.secrets import without_secrets
from ciagent.outcome import Status

JudgeFunction = Callable[[Case], object]


class FunctionJudge:
    def __init__(
        self, name: str, source: str, load: Callable[[], JudgeFunction], timeout_s: float
    ) -> None:
        self.name = name
        self.identity: Mapping[str, Any] = {"function": name, "source": source}
        self.needs_rubric = False
        self._load = load
        self._timeout_s = timeout_s

    @classmethod
    def named(cls, name: str, folders: Sequence[Path], timeout_s: float) -> Self:
        """`python:module:function`. An edit to the module's file makes it another judge."""
        module, _, attribute = name.removeprefix("python:").partition(":")
        module = module.removesuffix(".py")
        if not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
            raise CiagentError(f"{name!r} names no function", hint="Write python:module:function.")
        search = [str(folder.resolve()) for folder in folders]
        file = _module_file(module, search)
        source = digest(read_bytes(file).replace(b"\r\n", b"\n").decode("latin-1"))
        return cls(name, source, lambda: _imported(module, attribute, search, file), timeout_s)

    @classmethod
    def of(cls, function: JudgeFunction, timeout_s: float) -> Self:
        """A function in hand. Its state cannot be known, so no earlier verdict counts as its."""
        name = getattr(function, "__name__", type(function).__name__)
        return cls(name, uuid.uuid4().hex, lambda: function, timeout_s)

    @cached_property
    def _function(self) -> JudgeFunction:
        return self._load()

    def shown(self, case: Case) -> object:
        return [case.question, case.answer, case.context, case.reference]

    def estimate_usd(self, case: Case) -> float | None:
        return None

    def prepare(self) -> None:
        _ = self._function

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        return None

    async def grade(self, case: Case) -> Judgment:
        deadline = asyncio.timeout(self._timeout_s)
        try:
            async with deadline:
                result = await _in_a_thread(self._function, case)
                if inspect.isawaitable(result):
                    result = await result
        except (Exception, SystemExit) as error:
            cause = f"{self.name} raised {type(error).__name__}: {error}"
            if deadline.expired():
                cause = f"no verdict within {self._timeout_s:g} s"
            return Judgment(Status.ERROR, without_secrets(cause), failure=Failure.RAISED)
        return _judgment(result, case)


def _in_a_thread(function: JudgeFunction, case: Case) -> "asyncio.Future[object]":
    # Not a pool: a call that hangs would keep its thread, and the process from ending.
    outcome: Future[object] = Future()
    outcome.set_running_or_notify_cancel()

    def call() -> None:
        try:
            outcome.set_result(function(case))
        except StopIteration:  # a future cannot carry it
            outcome.set_exception(RuntimeError("StopIteration"))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return asyncio.wrap_future(outcome)


def _judgment(result: object, case: Case) -> Judgment:
    if isinstance(result, bool | np.bool_):
        return Judgment(Status.PASS if result else Status.FAIL)
    if isinstance(result, Real) and 0 <= (score := float(result)) <= 1:
        return Judgment(
            Status.PASS if score >= case.criterion.pass_at else Status.FAIL, None, score
        )
    reply = reprlib.repr(without_secrets(result) if isinstance(result, str) else type(result))
    if result is None or isinstance(result, Real):
        reply = str(result)
    return Judgment(
        Status.ERROR, f"returned {reply}, not a bool or a score from 0 to 1", None, reply
    )


def _module_file(module: str, search: list[str]) -> Path:
    """Found without running any of it, since an offline audit only needs to recognise it."""
    invalidate_caches()
    first, *rest = module.split(".")
    found = PathFinder.find_spec(first, search) or find_spec(first)
    for part in rest:
        inside = found and found.submodule_search_locations
        found = PathFinder.find_spec(part, list(inside)) if inside else None
    if found is None or not found.origin or not found.has_location:
        raise CiagentError(
            f"there is no Python module {module!r}",
            hint=f"Put {module.replace('.', '/')}.py in {' or '.join(dict.fromkeys(search))}.",
        )
    return Path(found.origin)


def _imported(module: str, attribute: str, search: list[str], file: Path) -> JudgeFunction:
    sys.path[:0] = [folder for folder in search if folder not in sys.path[: len(search)]]
    try:
        found: Any = import_module(module)
    except (Exception, SystemExit) as error:
        cause = without_secrets(f"importing it raised {type(error).__name__}: {error}")
        raise CiagentError(cause, file=file, line=getattr(error, "lineno", None)) from None
    if Path(getattr(found, "__file__", None) or "").resolve() != file.resolve():
        raise CiagentError(
            f"another module called {module!r} is loaded already",
            file=file,
            hint="Rename the file.",
        )
    for part in attribute.split("."):
        if not hasattr(found, part):
            raise CiagentError(f"has no {part!r}", file=file, hint=did_you_mean(part, dir(found)))
        found = getattr(found, part)
    try:
        inspect.signature(found).bind(None)
    except ValueError:  # a callable written in C may have no signature
        pass
    except TypeError:
        raise CiagentError(
            f"{attribute} is not a function of one argument",
            file=file,
            hint="It gets one object with the attributes question, answer, rubric and context.",
        ) from None
    function: JudgeFunction = found
    return function
