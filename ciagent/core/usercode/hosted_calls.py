"""The child process's side of `hosted.HostedFunction`."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.snapshot import snapshot
from ciagent.core.usercode.loading import accepts, find_reference
from ciagent.core.usercode.threads import Raised, run_user_code

_state = SimpleNamespace()


def find(reference: str, search: list[str], form: str) -> str:
    _state.module, _state.attribute = find_reference(reference, [*map(Path, search)], form)
    return str(_state.module.file)


def load() -> None:
    _state.function = _state.module.get(_state.attribute)
    if not accepts(_state.function, None):
        raise CiagentError(
            f"{_state.attribute} is not a function of one argument",
            file=_state.module.file,
            hint="It gets one object with the attributes question, answer, rubric and context.",
        )


async def call(fields: dict[str, Any]) -> dict[str, Any]:
    try:
        result = await run_user_code(partial(_state.function, _with_attributes(fields)))
    except Raised as raised:
        return {"raised": type(raised.error).__name__, "message": snapshot(raised.error)}
    return {"returned": snapshot(result)}


def _with_attributes(value: Any) -> Any:
    if isinstance(value, list):  # the fields of its items, such as a step's result, stay plain data
        return tuple(SimpleNamespace(**item) if isinstance(item, dict) else item for item in value)
    if not isinstance(value, dict):
        return value
    return SimpleNamespace(**{name: _with_attributes(held) for name, held in value.items()})
