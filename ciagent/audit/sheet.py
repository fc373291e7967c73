"""The blind sheet of answers to label."""

import hashlib
import io
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ciagent.audit.evidence import Evidence
from ciagent.audit.label_files import read_labels
from ciagent.audit.result import Sheet
from ciagent.audit.sampling import STRATA, draw, strata_of
from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.files.spreadsheet import to_csv_text
from ciagent.store.audit import Audited

_TEXTS = ("question", "answer", "context", "reference")
_LONGEST_CELL = 32_000  # Excel holds 32,767 characters


def sheet_id(trace_id: str) -> str:
    """An id that gives nothing away, and that no spreadsheet takes for a number or a date."""
    return "answer-" + hashlib.sha256(trace_id.encode(errors="replace")).hexdigest()[:12]


def check_sheet_path(path: Path | None) -> Path:
    if path is None or path.suffix.lower() not in (".csv", ".xlsx"):
        raise CiagentError("--to-label needs a file to write", hint="Add -o sheet.csv, or .xlsx.")
    if path.is_file() and path.stat().st_size:
        try:
            is_blank_sheet = not any(row.label for row in read_labels(path))
        except CiagentError:
            is_blank_sheet = False
        if not is_blank_sheet:
            raise CiagentError(
                "exists, and is not a blank sheet", file=path, hint="Name another file with -o."
            )
    return path


def write_sheet(
    path: Path, size: int, audited: Audited, evidence: Evidence
) -> tuple[Sheet, list[dict[str, object]]]:
    """Write the sheet. Returns its summary, and the rows that record the draw."""
    trace_ids, strata = audited.trace_ids(), strata_of(evidence)
    eligible = (strata >= 0) & ~evidence.labelled & (evidence.lengths >= 0)
    # Seeded by the answers, so that the same audit draws the same sheet.
    order = np.argsort(np.array(trace_ids, object))
    seed = zlib.crc32("".join(trace_ids[n] for n in order if eligible[n]).encode(errors="replace"))
    drawn = order[draw(strata[order], eligible[order], size, np.random.default_rng(seed))].tolist()
    if not drawn:
        raise CiagentError(
            "there is nothing to label: every judged answer has a label already, or has no text"
        )
    texts = audited.texts(_TEXTS, drawn)
    shown = [i for i, name in enumerate(_TEXTS) if any(texts[n][i] for n in drawn) or i < 2]
    rows = [["id", *(_TEXTS[i] for i in shown), "label", "notes"]]
    rows += [[sheet_id(trace_ids[n]), *(_cell(texts[n][i]) for i in shown), "", ""] for n in drawn]
    # Without the mark, Excel reads UTF-8 as the local code page.
    is_csv = path.suffix.lower() == ".csv"
    write_atomically(path, "\ufeff" + to_csv_text(rows) if is_csv else _workbook(rows))

    summary = {
        name: (int(np.sum(strata[drawn] == place)), int(np.sum(eligible & (strata == place))))
        for place, name in enumerate(STRATA)
    }
    chosen, now = set(drawn), datetime.now(UTC).replace(tzinfo=None)
    draw_id = f"{zlib.crc32(strata[order].tobytes(), seed):08x}-{len(drawn)}"
    record: list[dict[str, object]] = [
        {
            "draw_id": draw_id,
            "trace_id": trace_ids[n],
            "stratum": STRATA[strata[n]],
            "drawn": n in chosen,
            "drawn_at": now,
        }
        for n in np.flatnonzero(strata >= 0).tolist()
    ]
    return Sheet(str(path), summary), record


def _cell(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + " … (cut)"


def _workbook(rows: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book = Workbook()
    page = book.worksheets[0]
    wrapped = Alignment(wrap_text=True, vertical="top")
    for row_number, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            cell = page.cell(row_number, column, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
            cell.data_type = "s"  # openpyxl would store text that starts with "=" as a formula
            cell.number_format = "@"
            cell.alignment = wrapped
    for column, name in enumerate(rows[0], 1):
        page.column_dimensions[get_column_letter(column)].width = 60 if name in _TEXTS else 20
    page.freeze_panes = "A2"
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
