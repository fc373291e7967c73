"""Scores, attempts, pairs and checks as the rows that the store merges."""

from functools import lru_cache
from typing import Any

import msgspec
import pyarrow as pa

from ciagent.core.jsontext import json_bytes
from ciagent.core.redact import Redactor
from ciagent.core.scale import Scale
from ciagent.core.score import AnswerPair, Attempt, Recorded, RecordedCheck, Score

_TEXT, _FLAG = pa.string(), pa.bool_()
# The columns follow the fields of each type, in order.
_SCORE_COLUMNS = {
    **dict.fromkeys(("trace_id", "name", "span_id", "session_id", "call_id", "criterion"), _TEXT),
    **dict.fromkeys(("swapped", "human"), _FLAG),
    **dict.fromkeys(("rater", "verdict"), _TEXT),
    "score": pa.float64(),
    **dict.fromkeys(("category", "scale"), _TEXT),
    "lower_is_better": _FLAG,
    "reason": _TEXT,
    "repeat": pa.int32(),
    "score_id": _TEXT,
    "scored_at": pa.timestamp("us"),
    "attributes": _TEXT,
}
COLUMNS = {
    "scores": _SCORE_COLUMNS,
    "attempts": dict.fromkeys(Attempt.__struct_fields__, _TEXT),
    "pairs": dict.fromkeys(AnswerPair.__struct_fields__, _TEXT),
    "checks": dict.fromkeys(RecordedCheck.__struct_fields__, _TEXT) | {"position": pa.int32()},
}
# For each type: its table, and the fields that may hold personal data.
_TABLES = {
    Score: ("scores", ("rater", "reason", "attributes", "category", "session_id")),
    Attempt: ("attempts", ()),
    AnswerPair: ("pairs", ("answer_a", "answer_b")),
    RecordedCheck: ("checks", ("reason", "expected")),
}


def table_row(item: Recorded, redactor: Redactor | None) -> tuple[str, tuple[Any, ...]]:
    """The name of the item's table, and its row. The item is changed and must not be reused."""
    table, texts = _TABLES[type(item)]
    if redactor:
        for name in texts:
            setattr(item, name, redactor.redact(getattr(item, name)))
    if isinstance(item, Score):
        stored: Any = item
        stored.scale = item.scale and _scale_json(item.scale)
        stored.attributes = json_bytes(item.attributes) if item.attributes else None
    return table, msgspec.structs.astuple(item)


@lru_cache(maxsize=256)
def _scale_json(scale: Scale) -> bytes:
    return msgspec.json.encode(scale)
