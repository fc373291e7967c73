"""Finds and imports the user's own code: `module:attribute`, or `path/to/file.py:attribute`."""

import inspect
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.secrets import without_secrets
from ciagent.core.snapshot import snapshot
from ciagent.core.usercode.host import is_hosted

_MAX_MESSAGE_LENGTH = 600
_LIBRARY_PATHS = (str(Path(__file__).parents[2] / "_")[:-1], sysconfig.get_path("stdlib"), "<")


@dataclass(frozen=True)
class UserModule:
    """A module that has been found. None of it runs before `load`."""

    name: str
    file: Path
    search: tuple[str, ...]
    """The folders that its own imports resolve from."""

    @classmethod
    def find(cls, name: str, folders: Sequence[Path]) -> "UserModule":
        """Looks for a dotted name or a .py file in `folders`, then among installed modules."""
        search = tuple(dict.fromkeys(str(folder.resolve()) for folder in folders))
        dotted = name.removesuffix(".py")
        if all(part.isidentifier() for part in dotted.split(".")):
            return cls(dotted, _module_file(dotted, search), search)
        if not name.endswith(".py"):
            raise CiagentError(
                f"{name!r} names no Python module", hint="Write a dotted name or a .py file."
            )
        for folder in search:
            if (file := (folder / Path(name).expanduser()).resolve()).is_file():
                return cls._of_file(file, search)
        raise CiagentError(
            f"there is no Python file {name!r}", hint=f"Paths start from {' or '.join(search)}."
        )

    @classmethod
    def _of_file(cls, file: Path, search: tuple[str, ...]) -> "UserModule":
        """A file inside a package, as under `src/`, is imported as part of that package.

        If the spec is inside the same package, the file is imported like a script instead.
        """
        packages = [*takewhile(_is_package, file.parents)]
        top = packages[-1] if packages and file.stem.isidentifier() else None
        if top and not Path(search[0]).is_relative_to(top):
            imported = sys.modules.get(top.name)
            if imported is None or str(top) in getattr(imported, "__path__", ()):
                parts = file.relative_to(top.parent).with_suffix("").parts
                name = ".".join(parts).removesuffix(".__init__")
                return cls(name, file, (str(top.parent), str(file.parent), *search))
        return cls(file.stem, file, (str(file.parent), *search))

    def load(self) -> ModuleType:
        first = sys.path[: len(self.search)]
        sys.path[:0] = [folder for folder in self.search if folder not in first]
        try:
            return self._import()
        except (Exception, SystemExit) as error:
            file, line = place_of(error) or (self.file, None)
            cause = f"importing it raised {describe(error)}"
            hint = (
                _import_hint(error.name or "") if isinstance(error, ModuleNotFoundError) else None
            )
            raise CiagentError(cause, file=file, line=line, hint=hint) from None

    def get(self, attribute: str) -> Any:
        found: Any = self.load()
        for part in attribute.split("."):
            if not hasattr(found, part):
                hint = did_you_mean(part, dir(found)) or "Name a function or a class that it has."
                raise CiagentError(f"has no {part!r}", file=self.file, hint=hint)
            found = getattr(found, part)
        return found

    def _import(self) -> ModuleType:
        top = self.name.partition(".")[0]
        if top.isidentifier() and (top not in sys.modules or "." in self.name):
            module = import_module(self.name)
        else:
            module = sys.modules.get(self.name) or sys
        if Path(getattr(module, "__file__", None) or "").resolve() == self.file.resolve():
            return module
        # Two specs may each have their `agent.py`.
        alias = f"{top}_{crc32(bytes(self.file)):08x}"
        if alias not in sys.modules:
            spec = spec_from_file_location(alias, self.file)
            assert spec and spec.loader
            sys.modules[alias] = module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[alias])
            except BaseException:
                del sys.modules[alias]
                raise
        return sys.modules[alias]


def find_reference(reference: str, folders: Sequence[Path], form: str) -> tuple[UserModule, str]:
    """Returns the module and the attribute's name. `form` shows how to write a reference."""
    module, _, attribute = reference.rpartition(":")
    if not module or not all(part.isidentifier() for part in attribute.split(".")):
        raise CiagentError(f"{reference!r} names no function", hint=f"Write {form}.")
    return UserModule.find(module, folders), attribute


def accepts(function: Any, *args: object, **kwargs: object) -> bool:
    """Whether `function` can be called with these arguments."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except ValueError:  # a callable written in C may have no signature
        return True
    except TypeError:
        return False
    return True


def describe(error: BaseException) -> str:
    """The exception's type and message, with API keys removed."""
    message = snapshot(error)
    name = type(error).__name__
    return without_secrets(f"{name}: {message}") if message and isinstance(message, str) else name


def shortened(message: str) -> str:
    """The message on one line, cut off if it is long."""
    message = " ".join(message.split())
    return message if len(message) <= _MAX_MESSAGE_LENGTH else message[:_MAX_MESSAGE_LENGTH] + "…"


def place_of(error: BaseException) -> tuple[Path, int | None] | None:
    """The last line of the user's own code that `error` passed through."""
    if isinstance(error, SyntaxError) and error.filename and Path(error.filename).is_file():
        return Path(error.filename), error.lineno
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        if not (file.startswith(_LIBRARY_PATHS) or "-packages" in file):
            return Path(file), line
    return None


def _import_hint(module: str) -> str:
    if module.partition(".")[0] == "arksim":
        return "Import the same names from ciagent, as in `from ciagent import BaseAgent`."
    if module.startswith("ciagent."):
        return "This ciagent has no such module."
    if is_hosted():
        return f"Install it for {sys.executable}, or correct `python` in the spec."
    return "Add the agent's own interpreter to the spec, as in `python: .venv/bin/python`."


def _is_package(folder: Path) -> bool:
    return folder.name.isidentifier() and (folder / "__init__.py").is_file()


def _module_file(module: str, search: Sequence[str]) -> Path:
    invalidate_caches()
    first, *rest = module.split(".")
    found = PathFinder.find_spec(first, search) or find_spec(first)
    for part in rest:
        inside = found and found.submodule_search_locations
        found = PathFinder.find_spec(part, list(inside)) if inside else None
    if found is None or not found.origin or not found.has_location:
        file = f"{module.replace('.', '/')}.py"
        hint = f"Put {file} in {' or '.join(search)}, or install it for {sys.executable}."
        if any(Path(folder, "src", file).is_file() for folder in search):
            hint = f"Write src/{file} instead of {module}, or install the project."
        raise CiagentError(f"there is no Python module {module!r}", hint=hint)
    return Path(found.origin)
