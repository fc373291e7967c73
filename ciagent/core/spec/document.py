"""A spec as ruamel.yaml reads it, so that an edit keeps its comments, quotes and anchors."""

import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.mergevalue import MergeValue
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.tokens import CommentToken
from ruamel.yaml.util import load_yaml_guess_indent

from ciagent.core.errors import CiagentError
from ciagent.core.files.text import detect_encoding, read_bytes

# The place of the comment after an entry, in ruamel.yaml's list of an entry's comments.
_COMMENT_SLOT = {CommentedMap: 2, CommentedSeq: 0}


class SpecDocument:
    def __init__(self, path: Path) -> None:
        content = read_bytes(path)
        self._encoding = detect_encoding(content) or "utf-8"
        text = content.decode(self._encoding)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        text = text.replace("\r\n", "\n")
        self._is_json = bool(re.match(r'\s*{\s*"', text))
        self._yaml = YAML()
        self._yaml.preserve_quotes = True
        self._yaml.explicit_start = text.startswith("---")
        self._yaml.width = sys.maxsize
        try:
            self._root, indent, offset = load_yaml_guess_indent(text, yaml=self._yaml)
        except YAMLError as error:
            cause = f"cannot be edited: {' '.join(str(error).split())}"
            raise CiagentError(cause, file=path, hint="Copy the change from --dry-run.") from None
        offset = 2 if offset is None else max(offset, 0)
        self._yaml.indent(
            mapping=max(offset, 2), sequence=max(indent or 0, offset + 2), offset=offset
        )

    def to_bytes(self) -> bytes:
        stream = io.StringIO()
        if self._is_json:
            stream.write(json.dumps(self._root, indent=2, ensure_ascii=False) + "\n")
        else:
            self._yaml.dump(self._root, stream)
        # New text is double-quoted, so an escape can stand for a character the encoding lacks.
        text = stream.getvalue().replace("\n", self._newline)
        return text.encode(self._encoding, "backslashreplace")

    def add_facts(self, position: int, present: list[Any], new: list[Any]) -> None:
        """Append `new` to a query's facts. If it inherits the `present` ones, they are repeated."""
        with self._layer(position, "correctness") as layer:
            if _is_editable(layer, "facts"):
                layer["facts"].extend(_as_node(new))
            else:
                layer["facts"] = _as_node([*present, *new])

    def remove_fact(self, position: int, present: list[Any], index: int) -> None:
        """Remove one of a query's `present` facts. If it inherits them, the others are repeated."""
        with self._layer(position, "correctness") as layer:
            if _is_editable(layer, "facts") and len(present) > 1:
                del layer["facts"][index]
            else:
                layer["facts"] = _as_node(present[:index] + present[index + 1 :])

    def remove_layer(self, position: int, name: str) -> None:
        with self._layer(position, name):
            query = self._root["queries"][position]
            if query.merge:  # it would otherwise inherit the layer
                query[name] = None
            else:
                del query[name]

    def set(self, position: int, layer: str, key: str, value: float) -> None:
        with self._layer(position, layer) as mapping:
            mapping[key] = value

    def add_queries(self, queries: list[Any]) -> None:
        if self._root.get("queries"):
            with _comments_kept_below(self._root["queries"]):
                self._root["queries"].extend(_as_node(queries))
        else:
            self._root["queries"] = _as_node(queries)

    @contextmanager
    def _layer(self, position: int, name: str) -> Iterator[CommentedMap]:
        """Yield a query's layer, as a mapping that no other query shares."""
        queries = self._root["queries"]
        if queries[position].yaml_anchor():
            queries[position] = _inheriting(queries[position])
        query = queries[position]
        with _comments_kept_below(query):
            if not _is_editable(query, name):
                query[name] = _inheriting(query[name]) if query.get(name) else CommentedMap()
            yield query[name]


def _is_editable(mapping: CommentedMap, key: str) -> bool:
    """Return whether the value at `key` is a filled collection that nothing else refers to."""
    value = dict(mapping.non_merged_items()).get(key)
    return (
        bool(value) and isinstance(value, CommentedMap | CommentedSeq) and not value.yaml_anchor()
    )


def _inheriting(shared: CommentedMap) -> CommentedMap:
    """Return a new mapping that takes its keys from `shared` by the merge key `<<`."""
    mapping, merge = CommentedMap(), MergeValue()
    merge.append(shared)
    merge.merge_pos = 0
    mapping.add_yaml_merge(merge)
    return mapping


def _as_node(value: Any) -> Any:
    if isinstance(value, dict):
        return CommentedMap((key, _as_node(child)) for key, child in value.items())
    if isinstance(value, list):
        sequence = CommentedSeq(map(_as_node, value))
        if all(isinstance(item, str) for item in value):
            sequence.fa.set_flow_style()
        return sequence
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value


@contextmanager
def _comments_kept_below(node: Any) -> Iterator[None]:
    """Keep the comments and blank lines below a collection there while entries are added to it.

    ruamel.yaml attaches them to the last value, so a new entry would otherwise come after them.
    """
    comments, slot = _last_comments(node)
    below = ""
    if comments[slot] and "\n" in comments[slot].value and not node.fa.flow_style():
        same_line, _, below = comments[slot].value.partition("\n")
        comments[slot].value = same_line + "\n"
    yield
    if below:
        comments, slot = _last_comments(node)
        comments[slot] = comments[slot] or CommentToken("\n", CommentMark(0))
        comments[slot].value += below


def _last_comments(node: Any) -> tuple[list[Any], int]:
    """Return the comments of a collection's last and deepest entry, and the one that follows it."""
    keys = (
        [key for key, _ in node.non_merged_items()]
        if isinstance(node, CommentedMap)
        else range(len(node))
    )
    if not keys:
        return [None], 0
    last = node[keys[-1]]
    if type(last) in _COMMENT_SLOT and last and not last.fa.flow_style():
        return _last_comments(last)
    return node.ca.items.setdefault(keys[-1], [None] * 4), _COMMENT_SLOT[type(node)]
