"""Reading the stored alignments back."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from ciagent.audit.align.result import Alignment
from ciagent.store import Store
from ciagent.store.alignments import alignment_rows


@dataclass(frozen=True)
class PastAlignment:
    alignment_id: str
    aligned_at: datetime
    result: Alignment


def list_alignments(store: Store) -> list[PastAlignment]:
    """The results of `judge-align`, newest first."""
    if not store.exists():
        return []
    with store.read() as db:
        rows = alignment_rows(db)
    return [
        PastAlignment(key, moment, msgspec.json.decode(result, type=Alignment))
        for key, moment, result in rows
    ]
