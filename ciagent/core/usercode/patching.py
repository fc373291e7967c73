"""Wraps the methods of other libraries, as soon as the user's code imports them."""

import sys
import warnings
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from inspect import iscoroutinefunction
from types import ModuleType
from typing import Any

ImportCallback = Callable[[ModuleType], None]


def wrap_method(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a method with `wrapper(bound_original, instance, args, kwargs)`."""
    original = getattr(owner, name)
    is_async = iscoroutinefunction(original) or iscoroutinefunction(wrapper)

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return wrapper(original.__get__(self), self, args, kwargs)

    async def call_async(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await call(self, *args, **kwargs)

    setattr(owner, name, wraps(original)(call_async if is_async else call))


def when_imported(name: str, callback: ImportCallback) -> None:
    """Calls `callback` with the module once it has been imported, which may be at once."""
    if module := sys.modules.get(name):
        _notify(callback, module)
        return
    _finder.callbacks[name] = callback
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def _notify(callback: ImportCallback, module: ModuleType) -> None:
    try:
        callback(module)
    except Exception as error:  # an unknown version of a library must not break the agent
        warnings.warn(f"ciagent cannot record calls of {module.__name__}: {error!r}", stacklevel=1)


class _NotifyingFinder:
    def __init__(self) -> None:
        self.callbacks: dict[str, ImportCallback] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.callbacks or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec: Any = find_spec(name)
        finally:
            self._searching.remove(name)
        if spec and spec.loader:
            spec.loader = _NotifyingLoader(spec.loader, self.callbacks[name])
        return spec or None


class _NotifyingLoader:
    def __init__(self, loader: Any, callback: ImportCallback) -> None:
        self._loader, self._callback = loader, callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _notify(self._callback, sys.modules.get(module.__name__, module))


_finder = _NotifyingFinder()
