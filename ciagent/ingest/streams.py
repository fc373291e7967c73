"""Byte streams that can be inspected, decompressed and recoded."""

import codecs
import io
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, cast

from ciagent.core.errors import CiagentError
from ciagent.core.files.expansion import refuse_expansion
from ciagent.core.files.json_stream import MAX_RECORD_BYTES
from ciagent.core.files.text import UTF_8, describe_encoding, detect_encoding

FORMATS_HINT = "`ciagent import --help` lists the formats that are read."

_TEXT_BLOCK_BYTES = 4 * 2**20  # the size that the JSON scanner takes, so blocks need no copying
_BLOCK_BYTES = 2**20
_HEAD_BYTES = 2**16
_EXPORT_AGAIN = "Download or export the file again."


class Stream(io.RawIOBase):
    """Blocks of bytes as a file. An error ends it early, and is kept in `fault`."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._pending = b""
        self.consumed = 0
        self.fault: CiagentError | None = None

    @property
    def head(self) -> bytes:
        self._want(_HEAD_BYTES)
        return self._pending[:_HEAD_BYTES]

    def take(self, size: int) -> bytes:
        """Exactly `size` bytes, unless the stream ends first."""
        self._want(size)
        taken, self._pending = self._pending[:size], self._pending[size:]
        self.consumed += len(taken)
        return taken

    def blocks(self, size: int = _BLOCK_BYTES) -> Iterator[bytes]:
        return iter(lambda: self.take(size), b"")

    def lines(self, longest: int) -> Iterator[str]:
        text = io.TextIOWrapper(
            io.BufferedReader(self, _BLOCK_BYTES), "utf-8-sig", "surrogateescape"
        )
        while line := text.readline(longest + 1):
            if len(line) > longest:
                cause = f"a line is longer than the limit of {longest >> 20} MB"
                raise CiagentError(cause, hint="Remove it, or check that the file is a table.")
            yield line

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        taken = self.take(min(len(buffer), _BLOCK_BYTES))
        buffer[: len(taken)] = taken
        return len(taken)

    def _want(self, size: int) -> None:
        parts, have = [self._pending], len(self._pending)
        try:
            while have < size and (block := next(self._blocks, None)) is not None:
                parts.append(block)
                have += len(block)
        except CiagentError as fault:
            self.fault = fault
        if len(parts) > 1:
            self._pending = b"".join(filter(None, parts))  # joining one block copies nothing


class Utf8Recoder:
    """Turns a stream of text into UTF-8.

    ASCII is the same in every encoding that is detected, so the encoding is chosen only when the
    first other byte comes, however late in the file that is.
    """

    def __init__(self, name: str, stream: Stream, encoding: str | None) -> None:
        self._name, self._stream, self._encoding = name, stream, encoding
        self.description: str | None = None
        """Once the stream is read, names its encoding if that is not Unicode."""

    def blocks(self) -> Iterator[bytes]:
        blocks, line = self._stream.blocks(_TEXT_BLOCK_BYTES), 1
        for block in blocks:
            if self._encoding or not block.isascii() or (line == 1 and b"\0" in block):
                break
            line += block.count(b"\n")
            yield block
        else:
            return
        # The other bytes may be the block's last, so the sample goes on past it.
        encoding = self._encoding or detect_encoding(block + self._stream.head)
        if encoding is None:
            raise CiagentError("a binary file in no known format", hint=FORMATS_HINT)
        rest = chain([block], blocks)
        # The readers check UTF-8 record by record, so that a bad byte costs one record.
        yield from rest if encoding.startswith(UTF_8) else self._recoded(rest, encoding, line)

    def _recoded(self, blocks: Iterator[bytes], encoding: str, line: int) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(blocks, encoding):
                self.description = self.description or describe_encoding(self._name, encoding, text)
                line += text.count("\n")
                yield text.encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise CiagentError(
                f"the text is not valid {encoding}, so it was not read to its end",
                line=line,
                hint="Name the file's encoding with --encoding, or save it as UTF-8.",
            ) from None


def gunzipped(stream: Stream) -> Iterator[bytes]:
    return _decompressed(stream, "gzip", lambda: zlib.decompressobj(wbits=31), zlib.error, 2**14)


def unzstd(stream: Stream) -> Iterator[bytes]:
    import zstandard

    # The input is fed in small steps, because one byte of zstd can expand to 32,000.
    start = zstandard.ZstdDecompressor(max_window_size=2**30).decompressobj
    return _decompressed(stream, "zstd", start, zstandard.ZstdError, 2**11)


def _decompressed(
    stream: Stream, name: str, start: Callable[[], Any], corrupt: type[Exception], step: int
) -> Iterator[bytes]:
    """Reads archives that were joined end to end. Of a truncated one, it yields what is there."""
    member = None
    packed = unpacked = 0
    for block in stream.blocks():
        for at in range(0, len(block), step):
            data = block[at : at + step]
            packed += len(data)
            while data := data if member else data.lstrip(b"\0"):
                member = member or start()
                try:
                    plain = cast(bytes, member.decompress(data))
                except corrupt:
                    raise CiagentError(f"the {name} data is corrupt", hint=_EXPORT_AGAIN) from None
                unpacked += len(plain)
                refuse_expansion(packed, unpacked)
                yield plain
                data, member = (member.unused_data, None) if member.eof else (b"", member)
    if member:
        raise CiagentError(f"the {name} data is truncated", hint=_EXPORT_AGAIN)


def read_whole(stream: Stream) -> bytes:
    body = stream.take(MAX_RECORD_BYTES + 1)
    if len(body) > MAX_RECORD_BYTES:
        cause = f"a record is larger than the limit of {MAX_RECORD_BYTES >> 20} MB"
        raise CiagentError(cause, hint="Export it in smaller batches.")
    if stream.fault:
        raise stream.fault
    return body
