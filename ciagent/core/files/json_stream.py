"""Splitting a stream of JSON into records, without decoding them.

JSON Lines, pretty-printed objects end to end and an array's elements all give the same records.
After a broken record, reading resumes at the next line that opens a record at the same indent.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import parse_json

MAX_RECORD_BYTES = 256 * 2**20
_BLOCK_BYTES = 4 * 2**20

_skip_value = msgspec.json.Decoder(msgspec.Raw).decode
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
# Between records: white space, commas, the byte-order marks of joined files, and code fences.
_GAP = re.compile(rb"(?:[\s,\x1e]++|\xef\xbb\xbf|```[a-z]*+)*+")
_GAP_BEFORE_OBJECT = re.compile(rb"[\s,]*+(?=\{)")
_tolerant = json.JSONDecoder(parse_int=str)
_FIX_IT = "Correct or remove it."
_CUT_OFF = "The file was probably cut short; export it again."


class _Incomplete(Exception):
    """The record goes on past the bytes at hand."""


class Position(NamedTuple):
    """A place between two records, from which another scanner can go on."""

    offset: int = 0
    line: int = 1
    open_arrays: int = 0


def json_records(read: Callable[[int], bytes]) -> Iterator[tuple[int, bytes] | CiagentError]:
    """Yields the first line's number and the UTF-8 bytes of each object."""
    return Scanner(read, Position()).records()


def parse_record(record: bytes, line: int | None = None) -> dict[str, Any]:
    """The object in bytes that `json_records` gave."""
    try:
        parsed: dict[str, Any] = parse_json(record)
    except UnicodeDecodeError:
        hint = "If the file has another encoding, name it with --encoding."
        raise CiagentError("the record is not valid UTF-8", line=line, hint=hint) from None
    except RecursionError:
        raise CiagentError("the JSON is nested too deeply", line=line) from None
    except ValueError as error:
        raise CiagentError(f"not valid JSON: {error}", line=line, hint=_FIX_IT) from None
    return parsed


class Scanner:
    def __init__(self, read: Callable[[int], bytes], start: Position) -> None:
        self._read = read
        self._buffer = b""
        self._at = 0
        self._buffer_offset, self._line, self._open_arrays = start
        self._ended = False

    @property
    def position(self) -> Position:
        return Position(self._buffer_offset + self._at, self._line, self._open_arrays)

    def records(self) -> Iterator[tuple[int, bytes] | CiagentError]:
        while opening := self._next_byte():
            if opening == b"{":
                yield self._record()
                yield from self._valid_records()
            elif opening == b"[" and self._opens_array():
                self._open_arrays += 1
                self._advance(self._at + 1)
            elif opening == b"]":
                self._open_arrays = max(0, self._open_arrays - 1)
                self._advance(self._at + 1)
            else:
                yield self._stray_text()
        if self._open_arrays:
            yield CiagentError("the JSON array is never closed", line=self._line, hint=_CUT_OFF)

    def _opens_array(self) -> bool:
        # One level of nesting serves arrays of pages; a log line's "[INFO]" is no array.
        return self._open_arrays < 2 and not self._peek(2)[1:].isalnum()

    def _record(self) -> tuple[int, bytes] | CiagentError:
        line = self._line
        try:
            length = self._length()
        except CiagentError as error:
            self._resume()
            return error
        record = self._peek(length)
        self._advance(self._at + length)
        return line, record

    def _valid_records(self) -> Iterator[tuple[int, bytes]]:
        """The complete, valid records that follow in the buffer. `records` handles the rest."""
        buffer, view = self._buffer, memoryview(self._buffer)
        line_end = -1
        while gap := _GAP_BEFORE_OBJECT.match(buffer, self._at):
            start = gap.end()
            if line_end < start:
                line_end = buffer.find(b"\n", start) % (len(buffer) + 1)
            try:
                _skip_value(view[start:line_end])
                end = line_end
            except (msgspec.DecodeError, RecursionError) as error:
                if not (trailing := _TRAILING.search(str(error))):
                    return
                end = start + int(trailing[1]) - 1
            self._advance(start)
            self._at = end
            yield self._line, buffer[start:end]

    def _stray_text(self) -> CiagentError:
        line = self._line
        if self._open_arrays:
            try:
                length = self._length()
                self._advance(self._at + length)
                return CiagentError("an element of the array is not a JSON object", line=line)
            except CiagentError:
                pass
        self._skip_to(re.compile(rb"\n"))
        return CiagentError("the line is not a JSON object", line=line, hint="Remove it.")

    def _length(self) -> int:
        while True:
            try:
                return self._measure()
            except _Incomplete:
                if len(self._buffer) - self._at > MAX_RECORD_BYTES:
                    raise CiagentError(
                        f"a record is larger than the limit of {MAX_RECORD_BYTES >> 20} MB",
                        line=self._line,
                        hint="Export it as JSON Lines, or in smaller files.",
                    ) from None
                if not self._fill():
                    raise CiagentError(
                        "the JSON is truncated", line=self._line, hint=_CUT_OFF
                    ) from None
            except RecursionError:
                raise CiagentError("the JSON is nested too deeply", line=self._line) from None

    def _measure(self) -> int:
        rest = memoryview(self._buffer)[self._at :]
        try:
            _skip_value(rest)
        except msgspec.DecodeError as error:
            # msgspec has no call that reads one value of many, but its error says where it ends.
            if trailing := _TRAILING.search(str(error)):
                return int(trailing[1]) - 1
            if "truncated" in str(error) and not self._ended:
                raise _Incomplete from None
            return self._measure_tolerantly(rest)
        return len(rest)

    def _measure_tolerantly(self, rest: memoryview) -> int:
        """Uses the standard library, which accepts NaN and lone surrogates and explains errors."""
        size = 2**14
        while True:
            window = str(rest[:size], "latin-1")  # one character for each byte
            try:
                return _tolerant.raw_decode(window)[1]
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and error.pos < len(window) - 16:
                    raise self._malformed(error) from None
                if size >= len(rest):
                    closed = window[error.pos :].rstrip().endswith(("}", "]"))
                    if self._ended and closed and not error.msg.startswith("Unterminated"):
                        raise self._malformed(error) from None
                    raise _Incomplete from None
            size *= 4

    def _malformed(self, error: json.JSONDecodeError) -> CiagentError:
        fault = error.msg.removesuffix(" at").lower()
        if fault == "invalid control character" and error.doc[error.pos] in "\r\n":
            fault = "the line is cut off inside a string"
        elif error.lineno > 1:
            fault += f" on line {self._line + error.lineno - 1}"
        return CiagentError(f"not valid JSON: {fault}", line=self._line, hint=_FIX_IT)

    def _resume(self) -> None:
        before = self._buffer[max(0, self._at - 64) : self._at].rpartition(b"\n")[2]
        indent = before if before.isspace() else b""
        if not self._skip_to(re.compile(rb"\n(?=" + indent + rb"\{|\[)")):
            self._open_arrays = 0  # the array's missing end is not a second error
        elif not indent and self._peek(1) == b"[":
            self._open_arrays = 0

    def _skip_to(self, pattern: re.Pattern[bytes]) -> bool:
        while not (found := pattern.search(self._buffer, self._at)):
            self._advance(max(self._at, len(self._buffer) - 128))
            if not self._fill():
                self._advance(len(self._buffer))
                return False
        self._advance(found.end())
        return True

    def _next_byte(self) -> bytes:
        while True:
            gap = _GAP.match(self._buffer, self._at)
            assert gap
            self._advance(gap.end())
            if len(self._buffer) - self._at >= 16 or not self._fill():
                return self._peek(1)

    def _peek(self, size: int) -> bytes:
        return self._buffer[self._at : self._at + size]

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count(b"\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        pending = len(self._buffer) - self._at
        # Doubling keeps the rescans of one long record linear.
        size = max(_BLOCK_BYTES, min(pending, MAX_RECORD_BYTES + 1 - pending))
        more = b"" if self._ended else self._read(size)
        if not more:
            was_ended, self._ended = self._ended, True
            return not was_ended  # one more look, now knowing that the end is the file's
        kept = min(self._at, 64)  # the indentation before a record
        self._buffer_offset += self._at - kept
        self._buffer = self._buffer[self._at - kept :] + more
        self._at = kept
        return True
