"""Text in whichever encoding it was saved."""

import codecs
from pathlib import Path

from ciagent.core.errors import CiagentError

MAX_TEXT_BYTES = 64 * 2**20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    stray = error.object[error.start : error.end]
    return stray.decode("cp1252", "replace") if error.encoding == "utf-8" else "\ufffd", error.end


# A stream cannot be checked to its end first, so the choice is made byte by byte.
OR_WINDOWS_1252 = "ciagent-windows-1252"
codecs.register_error(OR_WINDOWS_1252, _as_windows_1252)


def detect_encoding(head: bytes) -> str | None:
    """The codec to use with `OR_WINDOWS_1252` on a file that starts so; None if it is not text."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    start = head[:4096]
    if b"\0" in start and (unmarked := _unmarked_utf16(start)):
        return unmarked
    controls = len(start) - len(start.translate(None, bytes([*range(9), *range(14, 26)])))
    return None if controls * 50 > max(len(start), 50) else "utf-8"


def _unmarked_utf16(start: bytes) -> str | None:
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) * 2 > len(high_bytes):
            text = start.decode(encoding, "ignore")
            if "".join(text.split()).isprintable():
                return encoding
    return None


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    if len(content) > limit:
        raise CiagentError(f"larger than the limit of {limit >> 20} MB", file=path)
    return content


def read_text(path: Path) -> str:
    """The file's text, without a byte-order mark and with `\\n` ending its lines."""
    content = read_bytes(path)
    encoding = detect_encoding(content)
    if encoding is None:
        raise CiagentError("a binary file, not text", file=path, hint="Save it as UTF-8 text.")
    return content.decode(encoding, OR_WINDOWS_1252).replace("\r\n", "\n").replace("\r", "\n")


def unreadable(path: Path | str, error: OSError) -> CiagentError:
    cause = (error.strerror or str(error)).lower()
    return CiagentError(f"cannot be read: {cause}", file=path, hint="Check the path.")
