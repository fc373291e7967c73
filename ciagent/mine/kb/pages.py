"""Reads plain text, PDF and docx into blocks."""

import io
import logging
import re
import zipfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_bytes
from ciagent.mine.kb.outline import Outline

MAX_UNPACKED_BYTES = 256 * 2**20
_COLUMN_GAP = re.compile(r" {3,}|\t+")
_STARTS_ITEM = re.compile(r"\s*(?:[-*•\x7f]|\d{1,2}[.)])\s|[^\W\d][\w ]{0,40}: ")
_UNDERLINE = re.compile(r"\s*([=~#-])\1{2,}\s*$")


def read_plain(text: str) -> Outline:
    outline = Outline()
    _add_lines(outline, text.split("\n"), page=None)
    return outline


def _add_lines(outline: Outline, lines: list[str], page: int | None) -> None:
    """Add text whose only structure is its layout: blank lines, short titles and columns."""
    numbered = [(page or n, line) for n, line in enumerate(lines, 1) if not _UNDERLINE.match(line)]
    header: list[str] = []
    for width, group in groupby(numbered, key=lambda entry: len(_cells(entry[1]))):
        run = list(group)
        rows = [(number, _cells(line)) for number, line in run]
        if width > 1:
            # A PDF leaves blank lines between rows, so the header is kept across them.
            if len(header) != width and not re.search(r"\d", run[0][1]):
                header = rows.pop(0)[1]
            outline.add_table(header if len(header) == width else [], rows)
        elif width == 1:
            header = []
            for number, paragraph in _paragraphs(run):
                text = " ".join(paragraph.split()) if page else paragraph
                if _is_title(text):
                    outline.add_heading(number, 1, text)
                else:
                    outline.add_paragraph(number, text)


def _cells(line: str) -> list[str]:
    cells = _COLUMN_GAP.split(line.strip()) if line.strip() else []
    is_prose = len(cells) > 1 and (_STARTS_ITEM.fullmatch(cells[0] + " ") or cells[0][-1] == ".")
    return [line] if is_prose else cells


def _is_title(text: str) -> bool:
    return len(text.split()) <= 6 and not re.search(r"[\n\d@]|[.,;!]\s*$", text)


def _paragraphs(lines: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    first, joined = lines[0][0], [lines[0][1].strip()]
    for number, line in lines[1:]:
        after_title = len(joined) == 1 and _is_title(joined[0]) and line.strip()[0].isupper()
        if after_title or _STARTS_ITEM.match(line):
            yield first, "\n".join(joined)
            first, joined = number, []
        joined.append(line.strip())
    yield first, "\n".join(joined)


def read_pdf(path: Path) -> Outline:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it logs every repair that it makes
    content = read_bytes(path)
    try:
        pages = [
            page.extract_text(extraction_mode="layout") if "/Contents" in page else ""
            for page in PdfReader(io.BytesIO(content)).pages
        ]
    except Exception as error:  # pypdf raises many error types for a damaged or locked file
        raise CiagentError(f"not a readable PDF ({error})", hint="Export it again.") from None
    if not "".join(pages).strip():
        raise CiagentError("a PDF without text", hint="If it is a scan, run OCR on it first.")
    outline = Outline()
    for number, text in enumerate(pages, 1):
        _add_lines(outline, text.split("\n"), number)
    return outline


def read_docx(path: Path) -> Outline:
    import docx

    file = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise CiagentError(
                f"unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB",
                hint="Split the document, or remove its images.",
            )
        return _docx_outline(docx.Document(file))
    except CiagentError:
        raise
    except Exception as error:  # python-docx passes on whatever its zip and XML readers raise
        raise CiagentError(f"not a readable docx ({error})", hint="Save it again.") from None


def _docx_outline(document: Any) -> Outline:
    outline = Outline()
    styles = {style.style_id: style.name or "" for style in document.styles}
    number = 0
    for item in document.iter_inner_content():
        if hasattr(item, "rows"):
            rows = [
                (number + offset, [cell.text.replace("\n", "<br>") for cell in row.cells])
                for offset, row in enumerate(item.rows, 1)
            ]
            number += len(rows)
            has_header = len(rows) > 1 and not re.search(r"\d", " ".join(rows[0][1]))
            outline.add_table(rows[0][1] if has_header else [], rows[has_header:])
            continue
        number += 1
        # `item.text` would leave out words inserted with tracked changes.
        parts = item._p.xpath(".//w:r/w:t | .//w:r/w:br | .//w:r/w:tab")
        text = "".join(str(part) for part in parts).replace("\n", "<br>")
        if level := re.fullmatch(r"Title|Heading (\d)", styles.get(item._p.style, "")):
            outline.add_heading(number, int(level[1] or 0), text)
        else:
            outline.add_paragraph(number, text)
    return outline
