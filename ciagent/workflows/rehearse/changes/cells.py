"""Finds the position of each value in a CSV or JSON file, so that it can be changed alone."""

import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from ciagent.core.files.tables import find_delimiter
from ciagent.workflows.rehearse.changes.text_file import LINE_END, TextEdit

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 20
_JSON_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?"
_JSON_TOKEN = re.compile(rf'"(?:[^"\\\n]++|\\.)*+"|{_JSON_NUMBER}|true|false|null|[][{{}}:,]')


class TextCell(NamedTuple):
    start: int
    end: int
    text: str
    """The value, without its quotes and escapes."""


class LocatedRecord(NamedTuple):
    start: int
    end: int
    """The position after its line ending."""
    cells: list[TextCell]


class CsvSyntax:
    def __init__(self, text: str, expected: Collection[str] = ()) -> None:
        """`expected` are the names of some of its columns."""
        self._text = text
        declared = re.match(r'"?sep=([^"\r\n])"?\s*[\r\n]', text, re.IGNORECASE)
        sample = [*islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline=None), _SAMPLE_LINES)]
        self.delimiter = declared[1] if declared else find_delimiter(sample, expected)

    def records(self) -> Iterator[LocatedRecord]:
        text, delimiter, mark = self._text, self.delimiter, re.escape(self.delimiter)
        field = re.compile(rf' *"((?:[^"]++|"")*+)" *(?={mark}|[\r\n]|\Z)|[^{mark}\r\n]*')
        position = 0
        while position < len(text):
            start, cells = position, []
            while found := field.match(text, position):
                value = found[0] if found[1] is None else found[1].replace('""', '"')
                cells.append(TextCell(*found.span(), value))
                position = found.end()
                if not text.startswith(delimiter, position):
                    break
                position += 1
            if end := LINE_END.match(text, position):
                position = end.end()
            yield LocatedRecord(start, position, cells)

    def rewrite(self, cell: TextCell, new: str) -> TextEdit:
        old = self._text[cell.start : cell.end]
        if old != cell.text or any(char in new for char in f'{self.delimiter}"\r\n'):
            new = '"' + new.replace('"', '""') + '"'
        return TextEdit(cell.start, cell.end, new)


class JsonSyntax:
    def __init__(self, text: str) -> None:
        self._text = text

    def values(self) -> Iterator[TextCell]:
        """Every key, string and number."""
        tokens = _JSON_TOKEN.finditer(self._text)
        return (_cell(token) for token in tokens if token[0][0] in '"-0123456789')

    def fields(self, start: int, end: int) -> dict[str, TextCell]:
        """The values of one valid object. Those of inner objects have names such as `a.b`."""
        fields: dict[str, TextCell] = {}
        names: list[str] = []
        in_lists, previous = 0, ""
        for token in _JSON_TOKEN.finditer(self._text, start, end):
            sign = token[0]
            if sign in ("[", "]") or in_lists:
                in_lists += (sign == "[") - (sign == "]")
            elif sign == "{":
                names.append("")
            elif sign == "}":
                names.pop()
            elif previous == ":":
                cell = _cell(token)
                fields[".".join(names)] = cell._replace(text="") if sign == "null" else cell
            elif sign[0] == '"':
                names[-1] = _cell(token).text
            previous = sign
        return fields

    def rewrite(self, cell: TextCell, new: str) -> TextEdit:
        if self._text[cell.start] != '"' and re.fullmatch(_JSON_NUMBER, new):
            return TextEdit(cell.start, cell.end, new)
        escapes = self._text[cell.start : cell.end].isascii()
        return TextEdit(cell.start, cell.end, json.dumps(new, ensure_ascii=escapes))


def _cell(token: re.Match[str]) -> TextCell:
    text = token[0]
    if text[0] == '"':
        try:
            text = json.loads(text, strict=False) if "\\" in text else text[1:-1]
        except ValueError:
            text = text[1:-1]
    return TextCell(*token.span(), text)
