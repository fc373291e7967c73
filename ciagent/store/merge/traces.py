"""The steps of a merge that build whole spans and traces, for files and for exports."""

from dataclasses import asdict

from ciagent.core.prices import rates
from ciagent.store import Connection, insert_rows
from ciagent.store.merge.context import add_session_history, read_merged_events, trace_batches
from ciagent.store.merge.scripts import count_changes, run_script
from ciagent.store.merge.tally import Tally

_SPANS_PER_MERGE = 25_000
_COLUMNS_WITH_OWN_RULE = ("trace_id", "span_id", "attributes", "events", "digests", "position")


def plan_spans(db: Connection) -> int:
    """Decides which spans are new. Returns how many lost attributes before they were exported."""
    [(documents, strays, tables, clipped)] = db.sql(
        """SELECT count(document_key), bool_or(trace_by_parent), bool_or(source = 'table'),
                  count(*) FILTER (dropped_attributes > 0) FROM spans_parts"""
    ).fetchall()
    steps = {
        "stage_spans": True,
        "rename_documents": documents,
        "adopt_strays": strays,
        "find_versions": True,
        "reject_id_conflicts": tables,
        "plan_spans": True,
    }
    for step in (step for step, has_work in steps.items() if has_work):
        run_script(db, step)
    return int(clipped)


def finish_traces(db: Connection, traces: Tally, spans: Tally, to_rebuild: str) -> None:
    """Runs after a plan has created `staged_spans`, `fresh`, `span_changes` and `known`.

    `to_rebuild` is the condition on `trace_changes` for a trace whose row must be made again.
    """
    _merge_repeated_spans(db)
    run_script(db, "plan_traces")
    _rebuild(db, to_rebuild)
    count_changes(db, "trace_changes", traces)
    count_changes(db, "span_changes", spans)


def _merge_repeated_spans(db: Connection) -> None:
    [(contested,)] = db.sql("SELECT count(*) FROM span_changes WHERE contested").fetchall()
    names = db.table("data.spans").columns if contested else []
    # A finished record beats an unfinished one, and then a later one an earlier.
    latest = ", ".join(
        f"arg_max({name}, rank) AS {name}" for name in names if name not in _COLUMNS_WITH_OWN_RULE
    )
    # Grouping long texts cannot spill to disk, so it is done in batches.
    shares = -(-contested // _SPANS_PER_MERGE)
    for share in range(shares):
        run_script(db, "merge_spans", latest=latest, shares=shares, share=share)
        read_merged_events(db)


def _rebuild(db: Connection, which: str) -> None:
    for has_spans_without_ids in trace_batches(db, which):
        if has_spans_without_ids:
            run_script(db, "nest_by_time")
        for script in ("build_tree", "choose_texts", "find_runs", "find_context"):
            run_script(db, script)
        _look_up_rates(db)
        run_script(db, "summarise")
    add_session_history(db)


def _look_up_rates(db: Connection) -> None:
    query = "SELECT DISTINCT model, day, size FROM priced WHERE model IS NOT NULL"
    known = [
        {"model": model, "day": day, "size": size, **asdict(found)}
        for model, day, size in db.sql(query).fetchall()
        if (found := rates(model, day, size))
    ]
    insert_rows(db, "rates", known)
