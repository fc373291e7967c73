"""A Python function as a judge."""

import asyncio
import reprlib
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_bytes
from ciagent.core.jsontext import json_text
from ciagent.core.outcome import Status
from ciagent.core.scale import OffScaleError, Scale
from ciagent.core.secrets import without_secrets
from ciagent.core.usercode.interpreter import find_python
from ciagent.core.usercode.loading import UserModule, accepts, describe, find_reference
from ciagent.core.usercode.threads import PATIENCE_S, Raised, run_user_code
from ciagent.judge.base import CallFailure, JudgeInput, JudgeSettings, Judgment

_NAME_FORMAT = "python:module:function"
JudgeFunction = Callable[[JudgeInput], object]


class FunctionJudge:
    def __init__(
        self, name: str, source: str, load: Callable[[], JudgeFunction], timeout_s: float
    ) -> None:
        self.name = name
        self.identity: Mapping[str, Any] = {"function": name, "source": source}
        self.needs_rubric = False
        self.model: str | None = None
        self._load = load
        self._timeout_s = timeout_s

    @classmethod
    def named(cls, name: str, folders: Sequence[Path], settings: JudgeSettings) -> Self:
        """Find `python:module:function`. Editing the module's file makes it a new judge."""
        reference = name.removeprefix("python:")
        load: Callable[[], JudgeFunction]
        if python := find_python(settings.python, folders[0]):
            from ciagent.core.usercode.hosted import HostedFunction

            hosted = HostedFunction(python, reference, folders, _NAME_FORMAT)
            file, load = hosted.file, hosted.load
        else:
            module, attribute = find_reference(reference, folders, _NAME_FORMAT)
            file, load = module.file, partial(_imported, module, attribute)
        source = digest(read_bytes(file).replace(b"\r\n", b"\n").decode("latin-1"))
        return cls(name, source, load, settings.timeout_s)

    @classmethod
    def of(cls, function: JudgeFunction, timeout_s: float) -> Self:
        """Wrap a function object. Its state is unknown, so no stored verdict is reused for it."""
        name = getattr(function, "__name__", type(function).__name__)
        return cls(name, uuid.uuid4().hex, lambda: function, timeout_s)

    @cached_property
    def _function(self) -> JudgeFunction:
        return self._load()

    def shown(self, case: JudgeInput) -> object:
        shown = [case.question, case.answer, case.context, case.reference]
        if case.history or case.steps is not None or case.answer_b is not None:
            steps = case.steps and [(s.name, s.arguments, s.result, s.error) for s in case.steps]
            shown += [json_text([msgspec.to_builtins(case.history), steps]), case.answer_b]
        return shown

    def missing_input(self, case: JudgeInput) -> str | None:
        return None

    def estimate_usd(self, case: JudgeInput) -> float | None:
        return None

    def prepare(self) -> None:
        _ = self._function

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        return None

    async def grade(self, case: JudgeInput) -> Judgment:
        try:
            async with asyncio.timeout(self._timeout_s):
                patience_s = min(PATIENCE_S, self._timeout_s / 4)
                result = await run_user_code(partial(self._function, case), patience_s)
        except Raised as raised:
            cause = f"{self.name} raised {describe(raised.error)}"
        except TimeoutError:
            cause = f"no verdict within {self._timeout_s:g} s"
        else:
            return _judgment(result, case)
        return Judgment(Status.ERROR, cause, failure=CallFailure.RAISED)


def _judgment(result: object, case: JudgeInput) -> Judgment:
    if case.criterion.rating_scale:
        return _rating(result, case.criterion.rating_scale)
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


def _rating(result: object, scale: Scale) -> Judgment:
    if not isinstance(result, str | Real | np.generic):
        cause = f"returned {type(result).__name__}, not a value on the scale {scale}"
        return Judgment(Status.ERROR, cause)
    value = without_secrets(result) if isinstance(result, str) else result
    try:
        rating = scale.read(value)
    except OffScaleError as error:
        return Judgment(Status.ERROR, f"the returned {error.cause}", reply=reprlib.repr(value))
    return Judgment(rating.verdict or Status.SKIP, score=rating.score, category=rating.category)


def _imported(module: UserModule, attribute: str) -> JudgeFunction:
    function: JudgeFunction = module.get(attribute)
    if not accepts(function, None):
        raise CiagentError(
            f"{attribute} is not a function of one argument",
            file=module.file,
            hint="Give it one parameter, an object with attributes such as question and answer.",
        )
    return function
