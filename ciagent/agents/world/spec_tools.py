"""Wraps the tools that the spec lists, so that the agent's code need not import ciagent."""

import gc
import inspect
import re
import sys
from collections.abc import Sequence
from functools import update_wrapper
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ciagent.agents.world.tool import REAL_TOOLS, WRAPPED, world_tool
from ciagent.core.errors import CiagentError
from ciagent.core.usercode.loading import find_reference

# The names that providers accept. A framework changes any other name before the model sees it.
_TOOL_NAME = re.compile(r"[\w-]+", re.ASCII)
_WRAPPER = "_ciagent_wrapper"
_CALL = f"{_WRAPPER}(*args, **kwargs)"
_BODIES = (
    (inspect.iscoroutinefunction, "async def", f"return await {_CALL}"),
    (inspect.isasyncgenfunction, "async def", f"async for piece in {_CALL}: yield piece"),
    (inspect.isgeneratorfunction, "def", f"yield from {_CALL}"),
    (callable, "def", f"return {_CALL}"),
)


def wrap_listed_tool(reference: str, folders: Sequence[Path]) -> None:
    """Gives a function the effect of `@world_tool`. `reference` is `module:function`."""
    module, attribute = find_reference(reference, folders, "module:function under `tools`")
    found = module.get(attribute)
    function = _function_behind(found, module.load(), attribute)
    if function is None:
        raise CiagentError(
            f"{attribute} is listed under `tools`, but is not a Python function",
            file=module.file,
            hint="List the function that does the tool's work. Write a method as Class.method.",
        )
    name = getattr(found, "name", None)
    if not (isinstance(name, str) and _TOOL_NAME.fullmatch(name)):
        name = attribute.rpartition(".")[2]
    if function not in REAL_TOOLS:
        _wrap_in_place(function, name)


def _function_behind(found: Any, module: ModuleType, attribute: str) -> FunctionType | None:
    """The function that was defined under this name, before any decorator replaced it.

    Each framework keeps it in a different place, so it is looked for among all live functions.
    """
    named = [
        each
        for each in gc.get_objects()
        if type(each) is FunctionType
        and each.__qualname__ == attribute
        and each.__code__.co_name == attribute.rpartition(".")[2]
        and not hasattr(each, "__wrapped__")
    ]
    if len(own := [each for each in named if each.__globals__ is vars(module)]) == 1:
        return own[0]
    unwrapped = inspect.unwrap(getattr(found, "__func__", found))
    if isinstance(unwrapped, FunctionType):
        return unwrapped
    return named[0] if len(named) == 1 and not isinstance(found, type) else None


def _wrap_in_place(function: FunctionType, name: str) -> None:
    """Replaces the function's code with a call of the wrapper.

    Replacing the module's attribute would not be enough. Dispatch tables, frameworks and
    `from x import y` hold the function itself, and would still run the real tool unseen.
    """
    original = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    original.__kwdefaults__ = function.__kwdefaults__
    update_wrapper(original, function)
    del vars(original)["__wrapped__"]
    forwarding = _forwarding_code(function)
    function.__kwdefaults__ = {_WRAPPER: world_tool(name=name)(original)}
    vars(function)["__wrapped__"] = original  # so that `inspect.signature` is unchanged
    function.__code__ = forwarding


def _forwarding_code(function: FunctionType) -> CodeType:
    """Python requires the new code to be of the same kind, with as many free variables."""
    keyword, body = next((key, body) for matches, key, body in _BODIES if matches(function))
    cells = ", ".join(f"cell{n}" for n in range(len(function.__code__.co_freevars)))
    source = (
        f"def outer({cells}):\n"
        f"  {keyword} forward(*args, {_WRAPPER}, **kwargs):\n"
        f"    if False: ({cells})\n"
        f"    {body}\n"
    )
    code = compile(source, "<ciagent tool wrapper>", "exec")
    for _ in ("outer", "forward"):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code.replace(co_name=function.__code__.co_name)


def find_unwrapped(names: Sequence[str], folder: str) -> dict[str, str | None]:
    """Those of `names` that are not wrapped, each with a file in `folder` that defines it."""
    unwrapped: dict[str, str | None] = dict.fromkeys(sorted(set(names) - WRAPPED))
    for module in list(sys.modules.values()) if unwrapped else ():
        defined = getattr(module, "__dict__", {})
        file = Path(defined.get("__file__") or "")
        if file.is_relative_to(folder) and "site-packages" not in file.parts:
            for name in unwrapped.keys() & defined.keys():
                if not isinstance(defined[name], ModuleType):
                    unwrapped[name] = unwrapped[name] or str(file)
    return unwrapped
