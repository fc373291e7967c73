"""Looks for the agent and its tools in a project's Python files, which are parsed but not run."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

MAX_FILES = 2000
_MAX_FILE_BYTES = 1 << 20
_SKIPPED_FOLDERS = re.compile(r"\..*|node_modules|site-packages|build|dist|tests?|__pycache__")
_MODEL_LIBRARY = re.compile(
    r"openai|anthropic|lang(chain|graph)\w*|llama_index|litellm|pydantic_ai|crewai|agents|autogen"
    r"\w*|smolagents|dspy|haystack|ollama|mistralai|cohere|google\.(genai|generativeai|adk)"
)
_TOOL_DECORATORS = {"tool", "function_tool", "tool_plain", "world_tool", "beta_tool"}
_ENTRY_WORDS = {"answer", "ask", "chat", "respond", "reply", "run", "agent", "invoke", "handle"}
_ONE_QUERY = re.compile(r"(user_)?(q|query|question|message|msg|prompt|input|text)")
_MANY_MESSAGES = re.compile(r"messages|history|conversation")
_RETRIEVING = re.compile(r"search|retriev|lookup|look_up|knowledge|(^|_)(kb|rag|docs?)($|_)")

_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True, order=True)
class EntryPoint:
    likelihood: int
    reference: str
    takes_messages: bool = False
    is_class: bool = False


@dataclass
class CodeScan:
    entry_points: list[EntryPoint] = field(default_factory=list)
    """The most likely one comes first."""
    tools: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    is_partial: bool = False

    @property
    def retriever(self) -> str | None:
        return next((tool for tool in self.tools if _RETRIEVING.search(tool.lower())), None)


def scan_code(root: Path) -> CodeScan:
    found = CodeScan()
    files = list(islice(_python_files(root), MAX_FILES + 1))
    found.is_partial = len(files) > MAX_FILES
    for path in files[:MAX_FILES]:
        name = path.relative_to(root)
        if tree := _parsed(path):
            found.tools += _tools(tree)
            found.entry_points += _entry_points(tree, name)
        else:
            found.unread.append(name.as_posix())
    found.tools = list(dict.fromkeys(found.tools))
    callers = (e for e in found.entry_points if e.reference.rpartition(":")[2] not in found.tools)
    found.entry_points = sorted(callers, key=lambda entry: -entry.likelihood)
    return found


def _python_files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(
            name
            for name in folders
            if not (_SKIPPED_FOLDERS.fullmatch(name) or Path(folder, name, "pyvenv.cfg").exists())
        )
        for name in sorted(names):
            if name.endswith(".py") and not name.startswith(("test_", "conftest", ".")):
                yield Path(folder, name)


def _parsed(path: Path) -> ast.Module | None:
    try:
        if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
            return None
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None


def _last_name(node: ast.expr) -> str | None:
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "attr", None) or getattr(node, "id", None)


def _tools(tree: ast.Module) -> Iterator[str]:
    """The names of decorated tool functions, and of tool schemas written as dictionaries."""
    for node in ast.walk(tree):
        if isinstance(node, _Function):
            for decorator in node.decorator_list:
                if _last_name(decorator) in _TOOL_DECORATORS:
                    given = getattr(decorator, "args", [])[:1]
                    yield next(filter(None, map(_string, given)), node.name)
        elif isinstance(node, ast.Dict):
            entries = dict(zip(map(_string, node.keys), node.values, strict=True))
            if {"parameters", "input_schema"} & {*entries} and (
                name := _string(entries.get("name"))
            ):
                yield name


def _string(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _entry_points(tree: ast.Module, file: Path) -> Iterator[EntryPoint]:
    parts = [part for part in file.with_suffix("").parts if part != "__init__"]
    is_dotted = parts and all(map(str.isidentifier, parts)) and parts[0] != "src"
    module = ".".join(parts) if is_dotted else file.as_posix()
    file_score = 2 * _calls_models(tree) + any("agent" in part or "bot" in part for part in parts)
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and "BaseAgent" in map(_last_name, node.bases):
            yield EntryPoint(9, f"{module}:{node.name}", is_class=True)
        elif isinstance(node, _Function) and (argument := _only_argument(node)):
            many = bool(_MANY_MESSAGES.fullmatch(argument))
            is_named = bool(_ENTRY_WORDS & set(node.name.lower().split("_")))
            if is_named and (many or _ONE_QUERY.fullmatch(argument)):
                # A function that its own module calls is probably a helper, not the entry point.
                likelihood = 2 + file_score - _is_called(tree, node.name)
                yield EntryPoint(likelihood, f"{module}:{node.name}", many)


def _is_called(tree: ast.Module, name: str) -> bool:
    others = (node for node in tree.body if isinstance(node, _Function) and node.name != "main")
    calls = (each for node in others for each in ast.walk(node) if isinstance(each, ast.Call))
    return any(getattr(call.func, "id", None) == name for call in calls)


def _only_argument(function: _Function) -> str | None:
    """The first parameter's name, if the function is public and needs no other argument."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    needs_more = len(positional) - len(arguments.defaults) > 1 or None in arguments.kw_defaults
    is_callable = positional and not needs_more and not function.name.startswith("_")
    return positional[0].arg if is_callable else None


def _calls_models(tree: ast.Module) -> bool:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{getattr(node, 'module', None) or ''}.".lstrip(".")
            for name in (f"{package}{alias.name}".split(".") for alias in node.names):
                if any(_MODEL_LIBRARY.fullmatch(".".join(name[:size])) for size in (1, 2)):
                    return True
    return False
