"""Decorators that capture what a test does, and then check the trace."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ciagent.agents.capture.context import TraceContext
from ciagent.api.upstream.assertions import (
    Assertion,
    as_assertion,
    assert_golden_match,
    evaluate_assertion,
    within_limit,
)
from ciagent.core.upstream.models import Trace

_Function = Callable[..., Any]


def test(
    input: Any = None,
    assertions: Sequence[Assertion | Mapping[str, Any]] | None = None,
    max_cost_usd: float | None = None,
    max_steps: int | None = None,
    golden_trace: str | Path | None = None,
) -> Callable[[_Function], _Function]:
    """Makes a test fail unless its trace meets the assertions.

    The test may return a `Trace` or the answer. A parameter named `input` receives `input`.
    """
    limits = {"cost_under": max_cost_usd, "steps_under": max_steps}
    wanted = [as_assertion(each) for each in assertions or ()]
    wanted += [Assertion(type=kind, threshold=n) for kind, n in limits.items() if n is not None]

    def check(trace: Trace, returned: object) -> None:
        trace.test_name = trace.test_name or (input if isinstance(input, str) else "")
        _assert_all([evaluate_assertion(each, trace) for each in wanted])
        if golden_trace:
            assert_golden_match(trace, golden_trace)

    return lambda function: _checked(function, check, {"input": input})


test.__test__ = False  # type: ignore[attr-defined]  # so that pytest does not collect it


def assert_budget(
    max_cost: float = math.inf, max_tokens: float = math.inf
) -> Callable[[_Function], _Function]:
    """Raises `AssertionError` if a call of the function costs more, or if its cost is unknown."""

    def check(trace: Trace, returned: object) -> object:
        limits = {"cost_usd": max_cost, "total_tokens": max_tokens}
        _assert_all([within_limit(trace, figure, limit) for figure, limit in limits.items()])
        return returned

    return lambda function: _checked(function, check, {})


def _assert_all(results: Sequence[tuple[bool, str]]) -> None:
    if failures := [message for holds, message in results if not holds]:
        raise AssertionError("\n".join(failures))


def _checked(
    function: _Function, check: Callable[[Trace, object], object], offered: Mapping[str, object]
) -> _Function:
    """Wraps `function` in a capture. It receives those of `offered` that it has parameters for."""
    signature = inspect.signature(function)
    given = {name: value for name, value in offered.items() if name in signature.parameters}

    def finish(context: TraceContext, returned: object) -> object:
        if isinstance(returned, str):
            context.trace.metadata["final_output"] = returned
        return check(returned if isinstance(returned, Trace) else context.trace, returned)

    def call(*args: Any, **kwargs: Any) -> object:
        with TraceContext() as context:
            returned = function(*args, **kwargs, **given)
        return finish(context, returned)

    async def call_async(*args: Any, **kwargs: Any) -> object:
        with TraceContext() as context:
            returned = await function(*args, **kwargs, **given)
        return finish(context, returned)

    wrapper: Any = call_async if inspect.iscoroutinefunction(function) else call
    functools.update_wrapper(wrapper, function)
    # pytest would look for a fixture for each parameter that stays in the signature.
    kept = [each for name, each in signature.parameters.items() if name not in given]
    wrapper.__signature__ = signature.replace(parameters=kept)
    return wrapper  # type: ignore[no-any-return]
