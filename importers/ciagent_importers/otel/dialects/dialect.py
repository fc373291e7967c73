"""A dialect maps attributes to a span's fields with a table, and with code for the rest."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ciagent.importer import Score, Span, SpanKind
from ciagent.ingest.plugin.fields import count, number, text

Attributes = dict[str, Any]

_COUNTS = ("input", "output", "cache_read", "cache_write", "reasoning")
_CONVERT: dict[str, Callable[[Any], Any]] = {
    **{f"{kind}_tokens": count for kind in _COUNTS},
    **dict.fromkeys(("tool_name", "call_id", "model", "session_id"), text),
    "cost_usd": lambda value: number(value) or None,
}
_MAX_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Dialect:
    prefixes: tuple[str, ...]
    """A span uses the dialect if an attribute's or an event's name starts with one of these."""
    kinds: Mapping[str, Mapping[str, SpanKind]] = field(default_factory=dict)
    """For each attribute that tells the kind, what its values mean, in lower case."""
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a field of `Span`, the attributes that may hold it, best first."""
    before: Callable[[Span, Attributes], None] | None = None
    """Runs once the kind is known; `fields` then fills what is still unset."""
    after: Callable[[Span, Attributes], None] | None = None
    scores: Callable[[Span, Attributes], Iterable[Score]] | None = None
    score_prefixes: tuple[str, ...] = ()
    """`scores` runs only if an attribute's or an event's name starts with one of these."""

    @cached_property
    def _sources(self) -> list[tuple[str, str, Callable[[Any], Any] | None]]:
        return [
            (name, key, _CONVERT.get(name)) for name, keys in self.fields.items() for key in keys
        ]

    def narrowed(self, present: Collection[str]) -> "Dialect":
        """Returns a faster copy that looks only for the attributes in `present`."""
        kinds = {key: kinds for key, kinds in self.kinds.items() if key in present}
        fields = {
            name: kept
            for name, keys in self.fields.items()
            if (kept := tuple(key for key in keys if key in present))
        }
        has_scores = any(key.startswith(self.score_prefixes) for key in present)
        return replace(self, kinds=kinds, fields=fields, scores=self.scores if has_scores else None)

    def read(self, span: Span, attributes: Attributes) -> None:
        if span.kind is None:
            for key, kinds in self.kinds.items():
                if key in attributes and (kind := kinds.get(str(attributes[key]).lower())):
                    span.kind = kind
                    break
        if self.before:
            self.before(span, attributes)
        for name, key, convert in self._sources:  # as `fill` would, without a call for each
            if getattr(span, name) is None and key in attributes:
                value = convert(attributes[key]) if convert else attributes[key]
                if value != "":
                    setattr(span, name, value)
        if span.input_tokens == 0 and not span.output_tokens:  # written for "unknown"
            span.input_tokens = span.output_tokens = None
        if self.after:
            self.after(span, attributes)


def fill(span: Span, name: str, value: Any) -> bool:
    """Set a field unless it is set already, and say whether it is set now."""
    if getattr(span, name) is not None:
        return True
    if convert := _CONVERT.get(name):
        value = convert(value)
    if value is None or value == "":
        return False
    setattr(span, name, value)
    return True


def unflatten(attributes: Attributes, prefix: str) -> list[Any]:
    """Rebuilds the list that was flattened to keys such as `prefix.0.role`."""
    tree: dict[str, Any] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix):
            *steps, last = key[len(prefix) :].split(".", _MAX_LEVELS)
            node = tree
            for step in steps:
                if not isinstance(node.get(step), dict):
                    node[step] = {}
                node = node[step]
            node.setdefault(last, value)
    listed = _with_lists({step: node for step, node in tree.items() if step.isdecimal()})
    return listed if isinstance(listed, list) else []


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(step.isdecimal() for step in node):
        return [_with_lists(node[step]) for step in sorted(node, key=int)]
    return {step: _with_lists(child) for step, child in node.items()}
