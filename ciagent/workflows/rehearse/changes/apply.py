"""Applies a scenario's changes to a draft. A change that matches nothing is an error."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from difflib import get_close_matches
from functools import lru_cache, partial
from itertools import islice
from pathlib import PurePosixPath
from typing import TypeVar

from ciagent.checks.facts import find_values, states
from ciagent.checks.facts.find import may_hold_value
from ciagent.checks.facts.value import Value, ValueKind
from ciagent.checks.reverse_rule import reversed_rule
from ciagent.core.errors import CiagentError
from ciagent.workflows.rehearse.changes import replace_text, rows
from ciagent.workflows.rehearse.changes.draft import DraftCopy
from ciagent.workflows.rehearse.changes.replace_text import can_reword, is_code, words
from ciagent.workflows.rehearse.changes.rows import NoMatchingRow, RowFilter, TableChange
from ciagent.workflows.rehearse.changes.tables import (
    DELIMITED,
    JSON_LINES,
    PARQUET,
    EditableTable,
    open_table,
    suffix_of,
)
from ciagent.workflows.rehearse.changes.text_file import LINE_END, TextEdit, TextFile, counted
from ciagent.workflows.rehearse.record import FileChange, Leftover
from ciagent.workflows.rehearse.scenario import (
    Action,
    Delete,
    DropDays,
    DropRows,
    Rename,
    Replace,
    Reverse,
    Spike,
    Write,
)

MAX_LEFTOVERS = 1000
MAX_DOCUMENT_BYTES = 1 << 20
_MAX_LINES = 100
_T = TypeVar("_T")


def apply_change(action: Action, draft: DraftCopy) -> list[FileChange]:
    match action:
        case Spike():
            where = RowFilter(action.where)
            spike = partial(rows.spike, action, where)
            return _in_tables(draft, action.file, [action.column, *action.where], spike, where)
        case DropRows():
            where = RowFilter(action.where)
            drop = partial(rows.drop_rows, where)
            return _in_tables(draft, action.file, [*action.where], drop, where)
        case DropDays():
            return _drop_days(action, draft)
        case Delete():
            places = draft.matching(action.file)
            for place in places:
                draft.delete(place)
            return [FileChange(file=place, summary="deleted") for place in places]
        case Write():
            return [_write(action, draft)]
        case _:
            return _reword(action, draft)


def file_change(place: str, summary: str, lines: Iterable[int | None]) -> FileChange:
    distinct = sorted(set(filter(None, lines)))
    return FileChange(file=place, summary=summary, lines=distinct[:_MAX_LINES])


def _from_table(
    draft: DraftCopy, place: str, columns: list[str], read: Callable[[EditableTable], _T]
) -> _T:
    try:
        table = open_table(place, draft.read(place), columns)
        if not len(table):
            raise NoMatchingRow("it has no rows")
        return read(table)
    except CiagentError as error:
        raise type(error)(error.cause, file=place, line=error.line, hint=error.hint) from None


def _in_tables(
    draft: DraftCopy,
    files: str,
    columns: list[str],
    change: Callable[[EditableTable], TableChange],
    where: RowFilter | None = None,
) -> list[FileChange]:
    def change_table(place: str, table: EditableTable) -> FileChange:
        content, positions, summary = change(table)
        draft.write(place, content)
        return file_change(place, summary, map(table.line_of, positions[:_MAX_LINES]))

    touches, misses = [], []
    for place in draft.matching(files):
        try:
            touches.append(_from_table(draft, place, columns, partial(change_table, place)))
        except NoMatchingRow as miss:
            misses.append(miss)
    if where:
        where.check()
    if not touches:
        raise misses[0]
    return touches


def _drop_days(action: DropDays, draft: DraftCopy) -> list[FileChange]:
    """`last` counts the days of all the matching files together."""
    read, columns = (
        partial(rows.days_in, action.column, action.date_format),
        [action.column],
    )
    present: set[date] = set()
    for place in draft.matching(action.file):
        with suppress(NoMatchingRow):
            present.update(filter(None, _from_table(draft, place, columns, read)))
    chosen = rows.chosen_days(action, present)
    return _in_tables(draft, action.file, columns, partial(rows.drop_days, action, chosen))


def _write(action: Write, draft: DraftCopy) -> FileChange:
    place, tree = draft.place(action.file), draft.tree
    under_a_file = any(str(parent) in tree.files for parent in PurePosixPath(place).parents)
    is_folder = place in (".", *tree.folders) or any(p.startswith(f"{place}/") for p in tree.files)
    if under_a_file or is_folder or re.search(r"[*?]", place):
        hint = "Name one file, without wildcards."
        raise CiagentError(f"{action.file!r} cannot be the name of a file", hint=hint)
    old = draft.read(place) if place in tree.files else None
    file = TextFile.of(old or b"") or TextFile("", b"", "utf-8")
    content = file.with_edits(
        [TextEdit(0, len(file.text), action.text.replace("\n", file.newline))]
    )
    if content == old:
        raise CiagentError("already has this text", file=place, hint="Write another text.")
    draft.write(place, content)
    return FileChange(file=place, summary="added" if old is None else "replaced")


_Rewording = Rename | Replace | Reverse


def _spellings(action: _Rewording) -> dict[str, str]:
    """Maps each spelling of the old text to the new text. The scenario's own spelling is first."""
    if isinstance(action, Reverse):
        return {action.rule.strip(): reversed_rule(action.rule)}
    old, new = action.old.strip(), action.new.strip()
    if old.split() == new.split():
        raise CiagentError("`old` and `new` are the same", hint="Change one of them.")
    spellings = {old: new}
    if isinstance(action, Rename) and not old.isupper():  # "US" is not "us"
        for case in (str.lower, str.upper, lambda text: text[0].upper() + text[1:]):
            spellings.setdefault(case(old), case(new))
    return {old: new for old, new in spellings.items() if old != new}


def _pattern(spellings: dict[str, str], *, is_name: bool) -> re.Pattern[str]:
    """A pattern with one group for each spelling.

    A new text that contains the old one, as "Pro Max" contains "Pro", matches outside any group.
    """
    whole = partial(words, joiners="_" * is_name)
    longer = [whole(new) for old, new in spellings.items() if re.search(whole(old), new)]
    return re.compile("|".join([*longer, *(f"({whole(old)})" for old in spellings)]))


def _reword(action: _Rewording, draft: DraftCopy) -> list[FileChange]:
    spellings = _spellings(action)
    pattern = _pattern(spellings, is_name=isinstance(action, Rename))
    old, new = next(iter(spellings.items()))
    replacements = [*spellings.values()]

    def find(text: str, line_at: replace_text.LineAt) -> Iterator[TextEdit]:
        matches = pattern.finditer(text)
        return (TextEdit(*m.span(), replacements[m.lastindex - 1]) for m in matches if m.lastindex)

    # Code is under test, so it is changed only if the scenario names its file.
    named = draft.matching(action.file) if action.file else None
    places = named or [place for place in draft.sources() if not is_code(place)]
    usable = [place for place in places if can_reword(draft, place)]
    if named and not usable:
        raise CiagentError(
            "the text of this file cannot be changed",
            file=named[0],
            hint="Name a text, CSV, JSON or Parquet file of up to 64 MB.",
        )
    touches = [
        file_change(place, f"“{old}” → “{new}” in {counted(len(lines), 'place')}", lines)
        for place in usable
        if (lines := replace_text.reword(draft, place, find, pattern))
    ]
    if not touches:
        where = action.file or "no file that can be changed"
        cause = f"{old!r} {'is not' if action.file else 'is'} in {where}"
        raise CiagentError(cause, hint=_nearest(old, draft, usable))
    return touches


def _documents(draft: DraftCopy, places: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """The lines of each small text file that is not a table."""
    for place in places:
        is_data = suffix_of(place) in (*DELIMITED, *JSON_LINES, *PARQUET)
        is_small = draft.tree.files[place].stat().st_size <= MAX_DOCUMENT_BYTES
        if is_small and not is_data and (file := TextFile.of(draft.read(place))):
            yield place, LINE_END.split(file.text)


def _nearest(old: str, draft: DraftCopy, places: list[str]) -> str | None:
    size = len(old.split())
    known = (
        " ".join(said[start : start + size])
        for _, lines in _documents(draft, places)
        for said in map(str.split, lines)
        for start in range(max(1, len(said) - size + 1))
    )
    nearest = get_close_matches(old, set(islice(known, 50_000)), n=1, cutoff=0.7)
    return f"Did you mean {nearest[0]!r}?" if nearest else None


def leftovers_of(action: Action, draft: DraftCopy) -> list[Leftover]:
    """The places that still have the old text after all changes. Blocking ones come first."""
    if not isinstance(action, Rename | Replace | Reverse):
        return []
    spellings = _spellings(action)
    old, new = next(iter(spellings.items()))
    exact = _pattern(spellings, is_name=isinstance(action, Rename))
    # "wren_price" and "Wrens" may be leftovers, and may be something else.
    alike = "|".join(map(words, (old, f"{old}s")))
    near = re.compile(f"(?i:{exact.pattern}|({alike}))")
    found = []
    for place in draft.sources():
        blocks = not (action.allow_leftovers or is_code(place))
        if any(match.lastindex for match in near.finditer(PurePosixPath(place).stem)):
            found.append(Leftover(file=place, line=None, text=PurePosixPath(place).name))
        for line, match in replace_text.search(draft, place, near, old):
            if match.lastindex:
                is_exact = exact.match(match.string, match.start()) is not None
                text = " ".join(match[0].split())
                found.append(
                    Leftover(file=place, line=line, text=text, blocking=blocks and is_exact)
                )
    kept = find_values(new)
    gone = [v for v in find_values(old) if not any(states(other, v) for other in kept)]
    listed = {(leftover.file, leftover.line) for leftover in found}
    found += [each for each in mentions_of(gone, draft) if (each.file, each.line) not in listed]
    return sorted(dict.fromkeys(found), key=lambda each: not each.blocking)[:MAX_LEFTOVERS]


def mentions_of(values: list[Value], draft: DraftCopy) -> Iterator[Leftover]:
    """Finds the values in any spelling. These may be other facts, so they never block a sweep."""
    values = [value for value in values if value.kind is not ValueKind.NUMBER]
    for place, lines in _documents(draft, draft.sources() if values else ()):
        for number, line in enumerate(lines, 1):
            for said in _values_in(line):
                if said.kind is not ValueKind.NUMBER and any(
                    states(said, value) for value in values
                ):
                    yield Leftover(file=place, line=number, text=said.text)


@lru_cache(maxsize=1 << 17)  # every scenario searches much the same lines
def _values_in(line: str) -> list[Value]:
    return find_values(line) if may_hold_value(line) else []
