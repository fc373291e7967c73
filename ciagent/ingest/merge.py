"""Merging staged Parquet parts into the store. The set work is in `sql/`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from ciagent.errors import CiagentError
from ciagent.ingest import notes
from ciagent.ingest.result import ImportResult, Tally
from ciagent.ingest.rows import SCHEMAS
from ciagent.store import Connection, insert_rows, sql_literal
from ciagent.trace import Cutoff

MEMORY_LIMIT = "1500MB"
_SPANS_PER_MERGE = 25_000
_MERGED_APART = ("trace_id", "span_id", "attributes", "events", "digests", "position")
# Scores with these names measure a fault, so less is better.
_FAULT_NAMES = "toxic|hallucinat|bias|harm|offens|profan|malicious|pii|leak|jailbreak|injection"


def merge(
    db: Connection,
    parts: Mapping[str, Sequence[Path]],
    refused_files: Sequence[str],
    cutoffs: Mapping[str | None, Cutoff],
    result: ImportResult,
) -> None:
    db.execute(f"SET memory_limit = '{MEMORY_LIMIT}'; SET preserve_insertion_order = false")
    for table, schema in SCHEMAS.items():
        if table not in parts:
            db.register(f"{table}_parts", schema.empty_table())
            continue
        paths = ", ".join(map(sql_literal, parts[table]))
        refused = ", ".join(map(sql_literal, refused_files))
        kept = f"file NOT IN ({refused})" if refused else "true"
        db.execute(
            f"CREATE TEMP VIEW {table}_parts AS "
            f"FROM read_parquet([{paths}], hive_partitioning = false) WHERE {kept}"
        )
    _merge_spans(db)
    _summarise_traces(db)
    result.traces, result.spans = _tally(db, "trace_changes"), _tally(db, "span_changes")
    if "scores" in parts:
        _run(db, "merge_scores")
        result.judgments = _tally(db, "judgment_changes")
        result.labels = _tally(db, "label_changes")
        _set_cutoffs(db, cutoffs)
        result.notes += notes.on_scores(db, cutoffs)
    if "attempts" in parts:
        _run(db, "merge_attempts")
        result.attempts = _tally(db, "attempt_changes")
    for file, line, cause, hint in db.sql(
        "SELECT file, line, cause, hint FROM conflicts ORDER BY file, record"
    ).fetchall():
        result.set_aside(CiagentError(cause, file=file, line=line, hint=hint))
    result.traces_without_content, on_traces = notes.on_traces(db)
    result.notes += on_traces


def _run(db: Connection, script: str) -> None:
    db.execute((Path(__file__).parent / "sql" / f"{script}.sql").read_text(encoding="utf-8"))


def _tally(db: Connection, changes: str) -> Tally:
    return Tally(**dict(db.sql(f"SELECT change, count(*) FROM {changes} GROUP BY 1").fetchall()))


def _merge_spans(db: Connection) -> None:
    _run(db, "plan_spans")
    names = db.table("data.spans").columns
    # A finished record beats an unfinished one, and then a later one an earlier.
    latest = ", ".join(
        f"arg_max({name}, rank) AS {name}" for name in names if name not in _MERGED_APART
    )
    [(contested,)] = db.sql("SELECT count(*) FROM span_changes WHERE contested").fetchall()
    # Grouping long texts cannot spill to disk, so it is done a share at a time.
    shares = -(-contested // _SPANS_PER_MERGE)
    script = (Path(__file__).parent / "sql" / "merge_spans.sql").read_text(encoding="utf-8")
    for share in range(shares):
        db.execute(script.format(latest=latest, shares=shares, share=share))


def _summarise_traces(db: Connection) -> None:
    _run(db, "build_tree")
    unpriced = db.sql(
        "SELECT DISTINCT model, day, size FROM priced WHERE model IS NOT NULL"
    ).fetchall()
    if unpriced:
        from ciagent.llm.prices import rates

        known = [
            {"model": model, "day": day, "size": size, **asdict(found)}
            for model, day, size in unpriced
            if (found := rates(model, day, size))
        ]
        insert_rows(db, "rates", known)
    _run(db, "summarise")


def _set_cutoffs(db: Connection, given: Mapping[str | None, Cutoff]) -> None:
    """Scores between 0 and 1 are cut in the middle until the user says otherwise."""
    for name, in_unit_range, is_fault in db.sql(
        f"""SELECT name, min(score) >= 0 AND max(score) <= 1,
                   regexp_matches(name, '{_FAULT_NAMES}', 'i')
                   AND NOT regexp_matches(name, '^(no|non|not|un)[^a-z]|^(non|un)|free|less', 'i')
            FROM (SELECT judge_id AS name, score FROM data.judgments WHERE verdict IS NULL
                  UNION ALL SELECT name, score FROM data.labels WHERE label IS NULL)
            SEMI JOIN staged_scores USING (name) GROUP BY name"""
    ).fetchall():
        cutoff = given.get(name) or given.get(None)
        db.execute(
            "DELETE FROM data.cutoffs WHERE name = ? AND (assumed OR ?)", [name, bool(cutoff)]
        )
        if chosen := cutoff or (Cutoff(0.5, is_fault) if in_unit_range else None):
            db.execute(
                "INSERT INTO data.cutoffs SELECT $1, $2, $3, $4 "
                "WHERE $1 NOT IN (SELECT name FROM data.cutoffs)",
                [name, chosen.pass_at, chosen.lower_is_better, cutoff is None],
            )
