"""Ragas: the table of `result.to_pandas()`, saved in any format. Each metric is a judge."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ciagent.importer import Importer, Note, Origin, Score, Span, Translated
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.roles import ROLES
from ciagent_importers import table

# Ragas' names for our roles, now and before its version 0.2.
_ROLE_OF = {
    "user_input": "question",
    "response": "answer",
    "retrieved_contexts": "context",
    "contexts": "context",
    "ground_truth": "reference",
}
_OTHER_SAMPLE_FIELDS = {
    *("reference_contexts", "retrieved_context_ids", "reference_context_ids", "multi_responses"),
    *("rubrics", "persona_name", "query_style", "query_length", "index"),
}


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    if "user_input" in record and "response" in record:
        return isinstance(record["user_input"], str)
    is_older = "contexts" in record and "answer" in record and "verdict" not in record
    return is_older and isinstance(record.get("question"), str)


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    row = {_ROLE_OF.get(name, name): cell for name, cell in record.items()}
    row["context"] = _as_list(row.get("context"))
    keys = tuple(_ROLE_OF.get(name, name) for name in origin.keys)
    metrics = {name: cell for name, cell in row.items() if _is_metric(name, cell)}
    for item in table.importer.translate(row, replace(origin, keys=keys)):
        if isinstance(item, Note) and metrics and not item.dropped:
            continue  # it says that the table has no verdict column
        yield item
        if isinstance(item, Span):
            for name, cell in metrics.items():
                score = Score(trace_id=item.trace_id, name=name)
                score.lower_is_better = True if name.startswith("noise_sensitivity") else None
                score.set_value(fields.number(cell))
                yield score


def _is_metric(name: str, cell: Any) -> bool:
    """A metric that failed is NaN, which a file may hold as a blank or as null."""
    if name in ROLES or name in _OTHER_SAMPLE_FIELDS or name.startswith(("column ", "Unnamed")):
        return False
    return fields.number(cell) is not None or str(cell).lower() in ("", "none", "nan")


def _as_list(cell: Any) -> Any:
    """In CSV, pandas writes a list in Python's syntax."""
    if isinstance(cell, str) and cell.startswith("["):
        try:
            return fields.listed(cell) or ast.literal_eval(cell)
        except (SyntaxError, ValueError, MemoryError):
            pass
    return cell


importer = Importer(_recognises, _translate)
