"""Changing a spec's YAML by inserting text, so that every other byte stays as it was."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_ITEM = re.compile(r"(?<![^\r\n])( *)-\s")


@dataclass
class _Node:
    """A piece of YAML and its place in the text. A composed tree would lose where aliases are."""

    event: Any
    start: int
    end: int
    children: list["_Node"] = field(default_factory=list)

    @property
    def is_alias(self) -> bool:
        return isinstance(self.event, yaml.AliasEvent)

    @property
    def is_block(self) -> bool:
        return isinstance(self.event, yaml.CollectionStartEvent) and not self.event.flow_style

    def entry(self, key: str) -> "tuple[_Node, _Node] | None":
        pairs = zip(self.children[::2], self.children[1::2], strict=False)
        return next((pair for pair in pairs if getattr(pair[0].event, "value", None) == key), None)


class Editor:
    """One change for each query at most: the places are those of the text as it was given."""

    def __init__(self, text: str, *, ascii_only: bool) -> None:
        self._text = text
        self._ascii_only = ascii_only
        self._newline = next(iter(re.findall(r"\r\n|\n|\r", text[:10_000])), "\n")
        self._edits: list[tuple[int, int, str]] = []
        self._aliased: set[str] = set()
        self._anchors: dict[str, _Node] = {}
        self._root = self._parse()

    def _parse(self) -> _Node:
        lines = [0, *(found.end() for found in _LINE_BREAK.finditer(self._text)), len(self._text)]
        stack = [_Node(None, 0, 0)]
        for event in yaml.parse(self._text, _Loader):
            marks = (event.start_mark, event.end_mark)
            start, end = (lines[mark.line] + mark.column for mark in marks if mark)
            if isinstance(event, yaml.CollectionEndEvent):
                node = stack.pop()
                node.end = node.children[-1].end if node.is_block else end
            elif isinstance(event, yaml.NodeEvent):
                node = _Node(event, start, end)
                stack[-1].children.append(node)
                if event.anchor and node.is_alias:
                    self._aliased.add(event.anchor)
                elif event.anchor:
                    self._anchors[event.anchor] = node
                if isinstance(event, yaml.CollectionStartEvent):
                    stack.append(node)
        return stack[0].children[0]

    def result(self) -> str:
        pieces, position = [], 0
        for start, end, new in sorted(self._edits, key=lambda edit: edit[0]):
            pieces += [self._text[position:start], new.replace("\n", self._newline)]
            position = end
        return "".join(pieces) + self._text[position:]

    def put(
        self, position: int, layer: str, key: str, value: Any, added: list[Any] | None = None
    ) -> None:
        """Set a key in a query's layer. To a list of the query's own, `added` is appended."""
        queries = self._inherited(self._root, "queries")
        if queries is None:
            return
        query = queries.children[position]
        entry = None if self._is_shared(query) else query.entry(layer)
        if entry is None:
            inherited = self._inherited(query, layer)
            merged = (
                {"<<": _Raw(self._as_flow(inherited))} if inherited and inherited.children else {}
            )
            self._set(query, layer, merged | {key: value})
            return
        block = entry[1]
        own = None if self._is_shared(block) else block.entry(key)
        if isinstance(block.event, yaml.ScalarEvent):  # left empty
            self._replace(block, {key: added or value})
        elif own is None or (self._is_shared(own[1]) and not own[1].is_alias):
            self._set(block, key, value, merge=own is not None)
        elif own[1].is_alias or not own[1].children or added is None:
            self._replace(own[1], value)
        else:
            self._append(own[1], added)

    def add_queries(self, queries: list[Any]) -> None:
        entry = self._root.entry("queries")
        if entry is None:
            self._set(self._root, "queries", queries)
        elif entry[1].children:
            self._append(entry[1], queries)
        elif self._root.is_block:
            self._edits.append((entry[0].end, entry[1].end, ":"))
            column = self._column(entry[0].start) + 2
            self._append_lines(entry[1], self._block(queries), column)
        else:
            self._replace(entry[1], queries)

    def _append(self, sequence: _Node, items: list[Any]) -> None:
        if sequence.is_block:
            self._append_lines(sequence, self._block(items), self._dash_column(sequence))
        else:
            self._append_flow(sequence, ", ".join(map(self._flow, items)))

    def _dash_column(self, sequence: _Node) -> int:
        found = _ITEM.search(self._text, sequence.start - self._column(sequence.start))
        return len(found[1]) if found else 0

    def _is_shared(self, node: _Node) -> bool:
        return node.is_alias or node.event.anchor in self._aliased

    def _inherited(self, node: _Node, key: str) -> _Node | None:
        """The value of `key` in a mapping, through aliases and merge keys."""
        node = self._resolved(node)
        if entry := node.entry(key):
            return self._resolved(entry[1])
        merge = node.entry("<<")
        bases = [] if merge is None else [merge[1]]
        if bases and isinstance(bases[0].event, yaml.SequenceStartEvent):
            bases = bases[0].children
        return next(filter(None, (self._inherited(base, key) for base in bases)), None)

    def _resolved(self, node: _Node) -> _Node:
        return self._anchors[node.event.anchor] if node.is_alias else node

    def _as_flow(self, node: _Node) -> str:
        node = self._resolved(node)
        if isinstance(node.event, yaml.ScalarEvent):
            is_bare = not node.event.style and re.fullmatch(r"[\w.+~<-]+", node.event.value or "~")
            return str(node.event.value or "~") if is_bare else self._flow(node.event.value)
        items = [self._as_flow(child) for child in node.children]
        if isinstance(node.event, yaml.SequenceStartEvent):
            return f"[{', '.join(items)}]"
        return (
            "{" + ", ".join(f"{k}: {v}" for k, v in zip(items[::2], items[1::2], strict=True)) + "}"
        )

    def _set(self, mapping: _Node, key: str, value: Any, *, merge: bool = False) -> None:
        """Give a mapping a key. One that others share is first put behind a merge key."""
        merge = merge or self._is_shared(mapping)
        if not mapping.is_block:
            entry = self._flow({key: value})[1:-1]
            if merge:
                self._edits.append((mapping.start, mapping.start, "{<<: "))
                self._edits.append((mapping.end, mapping.end, f", {entry}}}"))
            else:
                self._append_flow(mapping, entry)
            return
        first = mapping.children[0].start
        column = self._column(first)
        if merge:
            anchor = f" &{mapping.event.anchor}" if mapping.event.anchor else ""
            head = re.sub(r"^&\S+ *", "", self._text[mapping.start : first])
            head = head.replace(self._newline, "\n") + f"<<:{anchor}\n{' ' * (column + 2)}"
            self._edits.append((mapping.start, first, head))
            for found in _LINE_BREAK.finditer(self._text, first, self._last_line_end(mapping)):
                self._edits.append((found.end(), found.end(), "  "))
        self._append_lines(mapping, self._block({key: value}), column)

    def _replace(self, node: _Node, value: Any) -> None:
        space = " " if self._text[node.start - 1] == ":" else ""
        self._edits.append((node.start, node.end, space + self._flow(value)))

    def _append_flow(self, collection: _Node, items: str) -> None:
        if collection.children:
            end = collection.children[-1].end
            self._edits.append((end, end, f", {items}"))
        else:
            self._edits.append((collection.end - 1, collection.end - 1, items))

    def _append_lines(self, node: _Node, lines: list[str], column: int) -> None:
        end = self._last_line_end(node)
        self._edits.append((end, end, "".join(f"\n{' ' * column}{line}" for line in lines)))

    def _last_line_end(self, node: _Node) -> int:
        """After the node and any comment on its last line, but before the blank lines below."""
        last = node
        while last.is_block:
            last = last.children[-1]
        end = last.end
        if getattr(last.event, "style", None) in ("|", ">"):
            written = self._text[last.start : end]
            keeps_blank_lines = "+" in written.split()[0]
            kept = (
                written.rstrip(" ")[: -len(self._newline)]
                if keeps_blank_lines
                else written.rstrip()
            )
            end = last.start + len(kept)
        found = _LINE_BREAK.search(self._text, end)
        return found.start() if found else len(self._text)

    def _column(self, position: int) -> int:
        window = self._text[max(0, position - 1000) : position]
        return len(_LINE_BREAK.split(window)[-1])

    def _block(self, value: Any) -> list[str]:
        if isinstance(value, list):
            items = map(self._block, value)
            return [f"{'  ' if n else '- '}{line}" for item in items for n, line in enumerate(item)]
        lines = []
        for key, child in value.items():
            if isinstance(child, dict) or (isinstance(child, list) and _holds_mappings(child)):
                lines += [f"{key}:", *(f"  {line}" for line in self._block(child))]
            else:
                lines.append(f"{key}: {self._flow(child)}")
        return lines

    def _flow(self, value: Any) -> str:
        if isinstance(value, _Raw):
            return value.text
        if isinstance(value, list):
            return f"[{', '.join(map(self._flow, value))}]"
        if isinstance(value, dict):
            # A spec saved as JSON stays JSON.
            quote = '"' if self._text.lstrip().startswith("{") else ""
            entries = (
                f"{key if key == '<<' else quote + key + quote}: {self._flow(child)}"
                for key, child in value.items()
            )
            return "{" + ", ".join(entries) + "}"
        quoted = json.dumps(value, ensure_ascii=False)
        return "".join(char if self._is_safe(char) else _escaped(char) for char in quoted)

    def _is_safe(self, char: str) -> bool:
        return char.isprintable() and (char.isascii() or not self._ascii_only)


@dataclass(frozen=True)
class _Raw:
    text: str


def _holds_mappings(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, dict) for item in items)


def _escaped(char: str) -> str:
    return f"\\u{ord(char):04x}" if ord(char) < 0x10000 else f"\\U{ord(char):08x}"
