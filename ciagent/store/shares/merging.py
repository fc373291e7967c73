"""The queries that let a merge run in shares. The merge itself is in `store/merge/`."""

from collections.abc import Sequence

from ciagent.store.merge.scripts import run_script
from ciagent.store.shares.scratch_store import BY_SESSION, BY_TRACE, ScratchStore, Shuffled

_IN_A_SESSION = "data.traces WHERE session_id IS NOT NULL"


def stage_moves(store: ScratchStore) -> list[str]:
    """Stages the trace id of each span in `spans_parts` that takes it from another record."""
    for script in ("stage_spans", "adopt_strays"):
        run_script(store.db, script)
    return store.stage(
        """SELECT seq, trace_id FROM staged_spans
           WHERE seq IN (SELECT seq FROM spans_parts WHERE trace_by_parent OR source = 'harbor')"""
    )


def shuffle_spans(
    store: ScratchStore, moves: Sequence[str], shares: int
) -> tuple[Shuffled, list[str]]:
    """Shuffles `spans_parts` by trace, and stages the keys of those traces."""
    store.db.execute("CREATE TABLE moves (seq BIGINT, trace_id VARCHAR)")
    store.load("moves", moves)
    spans = """
        SELECT s.* REPLACE (coalesce(m.trace_id, s.trace_id) AS trace_id, false AS trace_by_parent)
        FROM spans_parts s LEFT JOIN moves m USING (seq)"""
    keys = store.stage(f"SELECT DISTINCT {BY_TRACE} AS key FROM ({spans})")
    return store.shuffle(spans, BY_TRACE, shares), keys


def stage_conflicts(store: ScratchStore) -> list[str]:
    """Stages the records that the merge left out, so that their scores are left out too."""
    return store.stage("FROM conflicts")


def stage_changed_answers(store: ScratchStore) -> list[str]:
    """Stages the ids of the stored answers that the merge may have changed."""
    return store.stage("SELECT trace_id FROM changing_answers")


def shuffle_sessions(store: ScratchStore, shares: int) -> tuple[Shuffled, list[str]]:
    """Moves the traces that have a session to their session's share, and stages the sessions."""
    keys = store.stage(f"SELECT DISTINCT session_id AS key FROM {_IN_A_SESSION}")
    shuffled = store.shuffle(f"FROM {_IN_A_SESSION}", BY_SESSION, shares)
    store.run(f"DELETE FROM {_IN_A_SESSION}")
    return shuffled, keys


def mark_all_traces_changed(store: ScratchStore) -> None:
    store.db.execute(
        "CREATE TEMP VIEW trace_changes AS SELECT trace_id, 'updated' AS change FROM data.traces"
    )


def remember_rated_answers(store: ScratchStore, changed_answers: Sequence[str]) -> None:
    """Must run while `data.traces` still shows the answers from before the import."""
    if changed_answers:
        rows = store.fetched_rows(changed_answers)
        store.db.execute(
            f"CREATE TEMP VIEW span_changes AS SELECT *, 'updated' AS change FROM {rows}"
        )
        run_script(store.db, "remember_rated_answers")


def restore_conflicts(store: ScratchStore, conflicts: Sequence[str]) -> None:
    """Leaves the temporary tables as merging all the spans in this store would have."""
    run_script(store.db, "stage_spans")
    if conflicts:
        store.db.execute(f"INSERT INTO conflicts FROM {store.fetched_rows(conflicts)}")
