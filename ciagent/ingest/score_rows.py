"""Scores and attempts as the rows that the store merges."""

from typing import Any

import msgspec
import pyarrow as pa

from ciagent.core.jsontext import json_bytes
from ciagent.core.redact import Redactor
from ciagent.core.score import Score

_TEXT, _TIME, _FLAG = pa.string(), pa.timestamp("us"), pa.bool_()
# The columns follow the fields of `Score` and `Attempt`, in order.
SCORE_COLUMNS = {
    **dict.fromkeys(("trace_id", "name", "span_id"), _TEXT),
    "human": _FLAG,
    "rater": _TEXT,
    "verdict": _TEXT,
    "score": pa.float64(),
    "reason": _TEXT,
    "repeat": pa.int32(),
    "score_id": _TEXT,
    "scored_at": _TIME,
    "attributes": _TEXT,
}

ATTEMPT_COLUMNS = dict.fromkeys(("trace_id", "dataset", "case_id", "run", "status"), _TEXT)


def score_row(score: Score, redactor: Redactor | None) -> tuple[Any, ...]:
    if redactor:
        for name in ("rater", "reason", "attributes"):
            setattr(score, name, redactor.redact(getattr(score, name)))
    attributes = json_bytes(score.attributes) if score.attributes else None
    return (*msgspec.structs.astuple(score)[:-1], attributes)
