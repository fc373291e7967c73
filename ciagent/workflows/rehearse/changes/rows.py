"""The changes to a table's rows: `spike`, `drop_rows` and `drop_days`."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation
from functools import partial
from typing import NamedTuple

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.workflows.rehearse.changes.tables import EditableTable, find_column
from ciagent.workflows.rehearse.changes.text_file import counted
from ciagent.workflows.rehearse.scenario import DropDays, Spike

_BLANK = frozenset({"", "na", "n/a", "nan", "null", "none", "-"})
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"(\D*?)([-+]?[.,]?\d(?:[\d.,' \xa0\u202f]*\d)?(?:[eE][-+]?\d{1,3})?)(\D*)")
_GROUPING = re.compile(r"[.,' \xa0\u202f]")
_DECIMAL_COMMA = re.compile(r",\d{1,2}(?![\d,.])|,\d{4}|\.\d{3}[.,]|(?<![\d,.])0,")
_DATE_FORMATS = (
    *("%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y"),
)
_TIME_OF_DAY = re.compile(r"[ T,]+\d\d?:\d\d.*")
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)


class TableChange(NamedTuple):
    content: bytes
    rows: list[int]
    summary: str


class NoMatchingRow(CiagentError):
    """A table has none of the wanted rows. That is fine if another matching file has some."""


class RowFilter:
    """Selects rows in one table after another. Each wanted value must be in at least one table."""

    def __init__(self, wanted: Mapping[str, Sequence[str]]) -> None:
        self._wanted = wanted
        self._matched: set[tuple[str, str]] = set()
        self._known: dict[str, list[str]] = {name: [] for name in wanted}

    def rows(self, table: EditableTable) -> list[int]:
        rows = set(range(len(table)))
        for name in self._wanted:
            rows &= self._having(table, name)
        if not rows:
            raise NoMatchingRow("no row matches all the conditions in `where`")
        return sorted(rows)

    def _having(self, table: EditableTable, name: str) -> set[int]:
        values, texts = self._wanted[name], table.texts(find_column(table, name))
        if all(map(_ISO_DAY.fullmatch, values)):
            with suppress(CiagentError):  # then they are compared as they are written
                texts = [str(day) for day in days_in(name, None, table)]
        known, having = set(texts), set()
        self._known[name] += sorted(known)[:5000]
        for value in values:
            if alike := {text for text in known if _is_same(_normalised(text), _normalised(value))}:
                self._matched.add((name, value))
                having |= alike
        return {row for row, text in enumerate(texts) if text in having}

    def check(self) -> None:
        for name, values in self._wanted.items():
            for value in (value for value in values if (name, value) not in self._matched):
                known = self._known[name]
                example = f"One has {known[0]!r}." if known else None
                hint = did_you_mean(value, known) or example
                raise CiagentError(f"no row has {value!r} in {name!r}", hint=hint)


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def spike(change: Spike, where: RowFilter, table: EditableTable) -> TableChange:
    column = find_column(table, change.column)
    texts = table.texts(column)
    point = "," if any(map(_DECIMAL_COMMA.search, texts)) else "."
    new = {}
    for row in where.rows(table):
        if texts[row].strip().casefold() not in _BLANK:
            try:
                spiked = _spiked(texts[row], point, change)
            except (ValueError, InvalidOperation):
                cause = f"{column} is {texts[row]!r}, which is not a number"
                raise CiagentError(cause, line=table.line_of(row)) from None
            if spiked != texts[row]:
                new[row] = spiked
    if not new:
        raise NoMatchingRow(
            f"no number in {column!r} would change", hint="Is it blank, or 0? Use `to`."
        )
    first = next(iter(new))
    summary = (
        f"{column} in {counted(len(new), 'row')}: {texts[first].strip()} → {new[first].strip()}"
    )
    return TableChange(table.with_texts(column, new), [*new], summary + ", …" * (len(new) > 1))


def _spiked(text: str, point: str, change: Spike) -> str:
    """The new number, with the cell's own currency, separators and decimal places."""
    if not (found := _NUMBER.fullmatch(text)):
        raise ValueError(text)
    before, written, after = found.groups()
    if "-" in before:  # as in -$5
        before, written = before.replace("-", ""), f"-{written}"
    whole, _, fraction = written.partition(point)
    old = Decimal(_GROUPING.sub("", whole) + f".{fraction}" * bool(fraction))
    if change.to is None:
        places = max(0, -int(old.as_tuple().exponent))
        new = _EXACT.multiply(old, Decimal(str(change.times)))
    else:
        new = Decimal(str(change.to)).normalize()
        places = max(0, -int(old.as_tuple().exponent), -int(new.as_tuple().exponent))
    if (new := _EXACT.quantize(new, Decimal(1).scaleb(-places))) == old:
        return text
    marks = {ord(","): "".join(_GROUPING.findall(whole)[:1]), ord("."): point}
    return f"{'-' * (new < 0)}{before}{f'{new.copy_abs():,f}'.translate(marks)}{after}"


def drop_rows(where: RowFilter, table: EditableTable) -> TableChange:
    rows = where.rows(table)
    return TableChange(table.without(set(rows)), rows, f"{counted(len(rows), 'row')} dropped")


def _is_same(text: str, value: str) -> bool:
    """7 matches 7.0 but not 007, and a day matches every time on that day."""
    if text == value or (value.lower() in ("true", "false") and text.lower() == value.lower()):
        return True
    if _ISO_DAY.fullmatch(value):
        return text.startswith(value)
    numbers = [re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", each) for each in (value, text)]
    return all(numbers) and Decimal(text) == Decimal(value)


def days_in(column: str, date_format: str | None, table: EditableTable) -> list[date | None]:
    """Each row's day, with no change of time zone. A Unix time is read in UTC."""
    column = find_column(table, column)
    texts = [text.strip() for text in table.texts(column)]
    known = [text for text in dict.fromkeys(texts) if text.casefold() not in _BLANK]
    formats = [date_format] if date_format else _DATE_FORMATS
    readers: dict[str, Callable[[str], date]] = {} if date_format else {"": _iso_or_unix_day}
    readers |= {name: partial(_formatted_day, name) for name in formats}
    readings: dict[str, dict[str, date]] = {name: {} for name in readers}
    for name, read in readers.items():
        with suppress(ValueError, OverflowError, re.error):
            for text in known:
                readings[name][text] = read(text)
    best = max(readings, key=lambda name: len(readings[name]))
    if len(readings[best]) < len(known):
        text = known[len(readings[best])]
        raise CiagentError(
            f"{column} is {text!r}, which cannot be read as a date",
            line=table.line_of(texts.index(text)),
            hint="Give its `date_format`, such as %d/%m/%Y.",
        )
    for name, days in readings.items():
        if len(days) == len(known) and days != readings[best]:
            cause = f"the dates in {column!r} may be {best} or {name}"
            raise CiagentError(cause, hint="Give one of them as `date_format`.")
    return [readings[best].get(text) for text in texts]


def _iso_or_unix_day(text: str) -> date:
    if found := re.fullmatch(r"(\d{10})(?:\d{3}){0,3}(?:\.\d+)?", text):
        return datetime.fromtimestamp(int(found[1]), UTC).date()
    return datetime.strptime(text[:10].rstrip("T "), "%Y-%m-%d").date()


def _formatted_day(date_format: str, text: str) -> date:
    has_time = re.search("%[HIT]", date_format)
    return datetime.strptime(text if has_time else _TIME_OF_DAY.sub("", text), date_format).date()


def chosen_days(change: DropDays, present: set[date]) -> set[date]:
    if not present or len(present) < (change.last or 0):
        raise CiagentError(f"there are only {counted(len(present), 'day')} in {change.column!r}")
    if change.last:
        return set(sorted(present)[-change.last :])
    for day in change.days:
        if day not in present:
            hint = f"Its days are {min(present)} to {max(present)}."
            raise CiagentError(f"no row has the day {day} in {change.column!r}", hint=hint)
    return set(change.days)


def drop_days(change: DropDays, chosen: set[date], table: EditableTable) -> TableChange:
    days = days_in(change.column, change.date_format, table)
    if not (rows := [row for row, day in enumerate(days) if day in chosen]):
        raise NoMatchingRow("no row has one of the days")
    gone = sorted(map(str, chosen.intersection(days)))
    span = ", ".join(gone) if len(gone) < 4 else f"{len(gone)} days from {gone[0]} to {gone[-1]}"
    return TableChange(
        table.without(set(rows)), rows, f"{counted(len(rows), 'row')} dropped: {span}"
    )
