"""A Python function as a judge."""

import asyncio
import reprlib
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_bytes
from ciagent.core.outcome import Status
from ciagent.core.secrets import without_secrets
from ciagent.core.usercode.loading import UserModule, accepts, describe, find_reference
from ciagent.core.usercode.threads import PATIENCE_S, Raised, run_user_code
from ciagent.judge.base import CallFailure, JudgeInput, Judgment, digest

JudgeFunction = Callable[[JudgeInput], object]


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
        reference = name.removeprefix("python:")
        module, attribute = find_reference(reference, folders, "python:module:function")
        source = digest(read_bytes(module.file).replace(b"\r\n", b"\n").decode("latin-1"))
        return cls(name, source, lambda: _imported(module, attribute), timeout_s)

    @classmethod
    def of(cls, function: JudgeFunction, timeout_s: float) -> Self:
        """A function in hand. Its state cannot be known, so no earlier verdict counts as its."""
        name = getattr(function, "__name__", type(function).__name__)
        return cls(name, uuid.uuid4().hex, lambda: function, timeout_s)

    @cached_property
    def _function(self) -> JudgeFunction:
        return self._load()

    def shown(self, case: JudgeInput) -> object:
        return [case.question, case.answer, case.context, case.reference]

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


def _imported(module: UserModule, attribute: str) -> JudgeFunction:
    function: JudgeFunction = module.get(attribute)
    if not accepts(function, None):
        raise CiagentError(
            f"{attribute} is not a function of one argument",
            file=module.file,
            hint="It gets one object with the attributes question, answer, rubric and context.",
        )
    return function
