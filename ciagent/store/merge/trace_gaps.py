"""Counts what is missing or doubtful in the traces of an import."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ciagent.core.jsontext import json_text
from ciagent.store.duckdb_helpers import Connection


@dataclass(frozen=True)
class TraceGap:
    """The imported traces of one source that share one kind of gap."""

    kind: str
    source: str
    traces: int
    without_content: int
    """How many of them have neither a question nor an answer."""
    example_id: str
    detail: str | None
    """The example's attribute prefixes, or its two totals."""


def changed_trace_ids(db: Connection) -> list[str]:
    return [trace_id for (trace_id,) in db.sql("SELECT trace_id FROM trace_changes").fetchall()]


def set_changed_traces(db: Connection, trace_ids: Iterable[str]) -> None:
    """Fills the temporary table `trace_changes`, as a merge of these traces would have."""
    db.execute(
        "CREATE TEMP TABLE trace_changes AS SELECT unnest(?::JSON::VARCHAR[]) AS trace_id",
        [json_text(list(trace_ids))],
    )


def find_trace_gaps(db: Connection) -> list[TraceGap]:
    """Looks at the traces in the temporary table `trace_changes`."""
    rows = db.sql(
        """WITH gaps AS (
               SELECT trace_id, source, unknown_dialect, total_mismatch,
                      question IS NULL AND answer IS NULL AS is_empty,
                      unnest([CASE WHEN is_damaged THEN 'damaged'
                                   WHEN unknown_dialect IS NOT NULL THEN 'unknown_dialect'
                                   WHEN is_empty THEN 'no_content'
                                   WHEN answer IS NULL THEN 'no_answer' END,
                              if(has_several_runs, 'several_runs', NULL),
                              if(total_mismatch IS NULL, NULL, 'total_mismatch')]) AS kind
               FROM data.traces SEMI JOIN trace_changes USING (trace_id)
               ANTI JOIN data.pairs USING (trace_id))  -- a pair's answers are stored there
           SELECT kind, if(kind = 'no_content', source, ''), count(*),
                  count_if(is_empty AND kind NOT IN ('several_runs', 'total_mismatch')),
                  min(trace_id),
                  arg_min(if(kind = 'total_mismatch', total_mismatch, unknown_dialect), trace_id)
           FROM gaps WHERE kind IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2"""
    ).fetchall()
    return [TraceGap(*row) for row in rows]


def add_up_gaps(gaps: Iterable[TraceGap]) -> list[TraceGap]:
    """Joins the gaps that were found in separate shares of an import's traces."""
    totals: dict[tuple[str, str], TraceGap] = {}
    for gap in sorted(gaps, key=lambda gap: (gap.kind, gap.source, gap.example_id)):
        if (first := totals.setdefault((gap.kind, gap.source), gap)) is not gap:
            totals[gap.kind, gap.source] = replace(
                first,
                traces=first.traces + gap.traces,
                without_content=first.without_content + gap.without_content,
            )
    return list(totals.values())
