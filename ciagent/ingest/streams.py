"""Byte streams that can be looked into, decompressed and recoded, whatever lies beneath."""

import codecs
import io
import zlib
from collections.abc import Callable, Iterator
from typing import Any, cast

from ciagent.core.errors import CiagentError
from ciagent.core.files.text import OR_WINDOWS_1252

# Real exports shrink up to about a hundredfold.
MAX_EXPANSION = 500
EXPANSION_FLOOR_BYTES = 256 * 2**20
_BLOCK_BYTES = 2**20
_HEAD_BYTES = 2**16
_EXPORT_AGAIN = "Download or export the file again."


class Stream(io.RawIOBase):
    """Blocks of bytes as a file. A fault ends it and is kept, so that what came before is read."""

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
        text = io.TextIOWrapper(io.BufferedReader(self, _BLOCK_BYTES), "utf-8-sig", OR_WINDOWS_1252)
        while line := text.readline(longest + 1):
            if len(line) > longest:
                raise CiagentError(f"a line is longer than the limit of {longest >> 20} MB")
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


def as_utf8(stream: Stream, encoding: str) -> Iterator[bytes]:
    for text in codecs.iterdecode(stream.blocks(), encoding, OR_WINDOWS_1252):
        yield text.encode()


def gunzipped(stream: Stream) -> Iterator[bytes]:
    return _decompressed(stream, "gzip", lambda: zlib.decompressobj(wbits=31), zlib.error, 2**14)


def unzstd(stream: Stream) -> Iterator[bytes]:
    import zstandard

    # Small steps, since one byte of zstd can stand for 32,000.
    start = zstandard.ZstdDecompressor(max_window_size=2**30).decompressobj
    return _decompressed(stream, "zstd", start, zstandard.ZstdError, 2**11)


def _decompressed(
    stream: Stream, name: str, start: Callable[[], Any], corrupt: type[Exception], step: int
) -> Iterator[bytes]:
    """Reads members joined end to end, and keeps all that precedes a cut."""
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


def refuse_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_FLOOR_BYTES, packed * MAX_EXPANSION):
        raise CiagentError(
            f"it unpacks to more than {MAX_EXPANSION} times its size",
            hint="If that is right, unpack it first.",
        )
