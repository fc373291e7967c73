"""One row of a table, read by the roles of its columns."""

import re
from functools import lru_cache
from typing import Any

from ciagent.core.errors import did_you_mean
from ciagent.core.files.tables import column_key
from ciagent.core.scale import ScaleKind
from ciagent.importer import Origin, WholeFileError
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.roles import ROLES

Columns = dict[str, tuple[str, ...]]
"""For each role, the names of its columns."""

_MISSING_VALUES = {"", "null", "none", "nan", "n/a", "#n/a", "na", "-", "–", "—"}
_TEXT_ROLES = ("question", "answer", "answer_a", "answer_b", "context", "history", "reference")
_ID_ROLES = ("id", "trace_id", "span_id", "session_id", "case", "run", "cluster")
# pandas writes whole numbers in this way when their column has a gap.
_WHOLE_NUMBER = re.compile(r"(\d+)\.0")


def columns_of(origin: Origin) -> Columns:
    options = origin.options
    pairwise = any(scale.kind is ScaleKind.PAIRWISE for scale in options.scales.values())
    return _columns(origin.keys, tuple(options.columns.items()), pairwise)


@lru_cache(maxsize=64)
def _columns(keys: tuple[str, ...], mapped: tuple[tuple[str, str], ...], pairwise: bool) -> Columns:
    """A column that the user mapped to a role no longer plays the role that it is named for."""
    by_key = {column_key(key): key for key in reversed(keys)}

    def find(name: str) -> str | None:
        return name if name in keys else by_key.get(column_key(name))

    chosen: Columns = {}
    for role, given in mapped:
        names = [given] if find(given) else given.split("+")
        for name in names:
            if not find(name):
                hint = did_you_mean(name, keys) or f"The columns are: {', '.join(keys[:30])}."
                raise WholeFileError(f"there is no column {name!r} for --column {role}", hint=hint)
        chosen[role] = tuple(filter(None, map(find, names)))
    if shared := set(chosen.get("verdict", ())) & set(chosen.get("label", ())):
        raise WholeFileError(
            f"the column {min(shared)!r} is given as both the verdict and the label",
            hint="A judge always agrees with itself. Name the column of people's labels instead.",
        )
    taken = {names[0] for names in chosen.values() if len(names) == 1}
    found = {
        role: (by_key[role],) for role in ROLES if role in by_key and by_key[role] not in taken
    }
    roles = found.keys() | chosen.keys()
    # Other tables have columns with these names too, so they count only in the right company.
    applies = {
        "id": "trace_id" not in chosen,
        "swapped": pairwise or "answer_a" in roles,
        "span_id": "trace_id" in roles and "answer" not in roles,
        "session_id": roles.isdisjoint(("id", "trace_id", "case", "question", "answer")),
    }
    columns = {role: names for role, names in found.items() if applies.get(role, True)} | chosen
    if "trace_id" in chosen:
        columns.pop("id", None)
    if ("answer_a" in columns) != ("answer_b" in columns):
        if chosen.keys().isdisjoint(("answer_a", "answer_b")):
            return {role: names for role, names in columns.items() if role[:7] != "answer_"}
        hint = "Name both with --column answer_a=NAME --column answer_b=NAME."
        raise WholeFileError("the table has only one answer of each pair", hint=hint)
    return columns


class RoleRow:
    def __init__(self, record: dict[str, Any], origin: Origin) -> None:
        self.record = record
        self.origin = origin
        self.columns = columns_of(origin)

    def has_any(self, *roles: str) -> bool:
        return not self.columns.keys().isdisjoint(roles)

    def column_name(self, role: str) -> str:
        return "+".join(self.columns.get(role, ()))

    def value(self, role: str) -> Any:
        names = self.columns.get(role)
        if not names:
            return None
        if len(names) == 1:
            return self.record.get(names[0])
        parts = [_cell_text(self.record.get(name), role) or "" for name in names]
        return ("\n\n" if role in _TEXT_ROLES else "+").join(parts) if any(parts) else None

    def text(self, role: str) -> str | None:
        return _cell_text(self.value(role), role) if role in self.columns else None

    def given(self, role: str) -> Any:
        """The cell, or None if it is blank or holds a mark such as "n/a"."""
        value = self.value(role)
        is_mark = isinstance(value, str | float) and str(value).strip().lower() in _MISSING_VALUES
        return None if is_mark else value

    def other_cells(self) -> dict[str, Any]:
        """The cells that play no role."""
        used = {name for names in self.columns.values() for name in names}
        return {name: cell for name, cell in self.record.items() if name not in used}


def _cell_text(value: Any, role: str) -> str | None:
    if not isinstance(value, str):
        return fields.text(value)
    text = value.strip()
    if role in _ID_ROLES and (whole := _WHOLE_NUMBER.fullmatch(text)):
        return whole[1]
    return text.lower() if text in ("TRUE", "FALSE") else text or None
