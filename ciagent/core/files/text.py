"""Reading text in the encoding that it was saved in."""

import codecs
import logging
import re
from functools import cache
from pathlib import Path

from ciagent.core.errors import CiagentError, system_error

MAX_TEXT_BYTES = 64 * 2**20
UTF_8 = "utf-8"

_SAMPLE_BYTES = 2**18
_NOT_ASCII = re.compile(rb"[^\x01-\x7f]")
_WORDS_WITH_ACCENTS = re.compile(r"[\w ]{0,15}[^\x00-\x7f][^\r\n]{0,15}")


def detect_encoding(content: bytes) -> str | None:
    """The name of the codec that decodes `content`, or None if it is not text."""
    first = _NOT_ASCII.search(content)
    if first is None:
        return UTF_8
    import chardet

    # ASCII says nothing about the encoding, so the sample starts at a line with other bytes.
    # A leading newline stops chardet from taking a first word such as "BMW" for a file signature.
    start = max(content.rfind(b"\n", 0, first.start()) + 1, first.start() - 200)
    sample = b"\n" * (first.start() > 1) + content[start : start + _SAMPLE_BYTES]
    return chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False)[
        "encoding"
    ]


def codec_name(encoding: str) -> str:
    """Python's own name for an encoding that the user gave."""
    try:
        b" ".decode(encoding, "ignore")
    except (LookupError, ValueError):
        hint = "Give a name such as utf-8, utf-16, cp1252, cp1251, cp932 or gbk."
        raise CiagentError(f"there is no text encoding named {encoding!r}", hint=hint) from None
    return codecs.lookup(encoding).name


def describe_encoding(file: Path | str, encoding: str, text: str) -> str | None:
    """A sentence that names a legacy encoding and shows some of its text. None for Unicode."""
    if encoding.startswith(("utf", "ascii")):
        return None
    example = _WORDS_WITH_ACCENTS.search(text, 0, _SAMPLE_BYTES)
    return f"{file} was read as {encoding}" + (
        f", as in {example[0].strip()!r}." if example else "."
    )


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    if len(content) > limit:
        hint = "Split it into smaller files."
        raise CiagentError(f"larger than the limit of {limit >> 20} MB", file=path, hint=hint)
    return content


def read_text(path: Path) -> str:
    """The file's text, without a byte-order mark and with `\\n` ending its lines."""
    return decode_text(read_bytes(path), path)


def decode_text(content: bytes, path: Path) -> str:
    """As `read_text`, for bytes that were read already. Logs the encoding unless it is Unicode."""
    encoding, hint = detect_encoding(content), "Save it as UTF-8 text."
    if encoding is None:
        raise CiagentError("a binary file, not text", file=path, hint=hint)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CiagentError(f"not valid {encoding} text", file=path, line=line, hint=hint) from None
    if description := describe_encoding(path, encoding, text):
        warn_once(f"{description} If that looks wrong, save the file as UTF-8.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


@cache
def warn_once(message: str) -> None:
    """Logs a warning, which goes to standard error unless the program has set up logging."""
    logging.getLogger("ciagent").warning("Note: %s", message)


def unreadable(path: Path | str, error: OSError) -> CiagentError:
    return system_error(error, "read", path)
