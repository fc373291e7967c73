"""YAML (and so JSON) that people write, read with the line of every value."""

import json
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_text

MAX_DEPTH = 100
MAX_VALUES = 2_000_000
# A long text that an alias repeats counts as one value for each so many characters.
_CHARACTERS_PER_VALUE = 100

_ESCAPE = re.compile(r"(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\\\", re.IGNORECASE)
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class YamlDocument:
    data: Any
    """Scalars other than null stay text ("1.10", "no", "09:30"). The schema converts them."""
    root: yaml.Node | None

    def line_of(self, place: Sequence[Hashable]) -> int:
        """The line of the value at these keys and indexes, or of the nearest one above it."""
        node = self.root
        line = node.start_mark.line if node else 0
        for step in place:
            if isinstance(node, yaml.MappingNode):
                entry = next((pair for pair in node.value if pair[0].value == step), None)
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                entry = (node.value[step],) * 2 if step < len(node.value) else None
            else:
                entry = None
            if entry:
                line, node = entry[0].start_mark.line, entry[1]
        return int(line) + 1


def read_yaml(
    path: Path, *, typed_keys: frozenset[str] = frozenset(), max_repeats: int = MAX_VALUES
) -> YamlDocument:
    """Reads one document. Scalars below `typed_keys` get YAML's own types.

    `max_repeats` limits the values that aliases may add, since a short file can add billions.
    """
    text = read_text(path)
    if path.suffix.lower() == ".json":
        text = _ESCAPE.sub(_joined, text)
    try:
        _refuse_deep_nesting(text)
        root = yaml.compose(text, _Loader)
        return YamlDocument(_Builder(typed_keys, max_repeats).build(root) if root else None, root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise CiagentError(
            f"not valid YAML: {error.problem or error.context}",
            file=path,
            line=mark.line + 1 if mark else None,
            hint="Indent with spaces, and quote text that holds ':' or '#'.",
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise CiagentError(f"not valid YAML: {error}", file=path) from None
    except CiagentError as error:
        raise error.at(path) from None


def _joined(escape: re.Match[str]) -> str:
    """JSON escapes an emoji as a pair of surrogates, which YAML refuses."""
    return str(json.loads(f'"{escape[1]}"')) if escape[1] else escape[0]


def _refuse_deep_nesting(text: str) -> None:
    # The C composer recurses without a limit, and would crash the process.
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else None
            raise CiagentError(f"nested more than {MAX_DEPTH} levels deep", line=line)


class _Builder:
    def __init__(self, typed_keys: frozenset[str], max_repeats: int) -> None:
        self._max_repeats = max_repeats
        self._typed_keys = typed_keys
        self._constructor = yaml.constructor.SafeConstructor()
        self._repeats = 0
        self._seen: set[int] = set()

    def build(self, node: yaml.Node, typed: bool = False, depth: int = 0) -> Any:
        self._check_limits(node, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, typed, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, typed, depth + 1)
        if node.tag.endswith(":null") or (typed and node.tag.endswith((":int", ":float", ":bool"))):
            return self._constructor.construct_object(node)
        return node.value

    def _check_limits(self, node: yaml.Node, depth: int) -> None:
        if id(node) in self._seen:
            length = len(node.value) if isinstance(node, yaml.ScalarNode) else 0
            self._repeats += 1 + length // _CHARACTERS_PER_VALUE
        self._seen.add(id(node))
        if len(self._seen) > MAX_VALUES:
            cause, hint = f"it has more than {MAX_VALUES:,} values", "Split the file."
        elif depth > MAX_DEPTH:
            cause = f"it expands to more than {MAX_DEPTH} levels"
            hint = "Remove the alias that includes itself."
        elif self._repeats > self._max_repeats:
            cause = f"it expands to more than {self._max_repeats:,} repeated values"
            hint = "Use fewer aliases (*name)."
        else:
            return
        raise CiagentError(cause, line=node.start_mark.line + 1, hint=hint)

    def _mapping(self, node: yaml.MappingNode, typed: bool, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise CiagentError("a key must be plain text", line=line, hint="Quote it.")
            if key.value in own:
                raise CiagentError(f"{key.value!r} is given twice", line=line, hint="Keep one.")
            value = self.build(child, typed or key.value in self._typed_keys, depth)
            if not key.tag.endswith(":merge"):
                own[key.value] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise CiagentError("'<<' takes a mapping", line=line)
                inherited = base | inherited
        return inherited | own
