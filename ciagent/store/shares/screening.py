"""The queries that let the screen run in shares of an export's traces."""

from collections.abc import Mapping, Sequence

from ciagent.store.manifest import ExportedTable
from ciagent.store.shares.scratch_store import ScratchStore, Shuffled

RESULT_TABLES = ("screened", "outcomes")
_IS_SCREENED = "trace_id IN (SELECT trace_id FROM data.screened)"


def shuffle_traces(store: ScratchStore, files: ExportedTable, shares: int) -> Shuffled:
    """Keeps each session whole, since an answer may use what an earlier turn retrieved."""
    rows = store.downloaded_rows("traces", files)
    return store.shuffle(rows, "coalesce(session_id, trace_id)", shares)


def load_earlier_results(store: ScratchStore, tables: Mapping[str, ExportedTable]) -> None:
    """Loads the export's results for the traces in this store."""
    for table in RESULT_TABLES:
        store.run(
            f"INSERT INTO data.{table} FROM ({store.exported_rows(table, tables[table])}) "
            "WHERE trace_id IN (SELECT trace_id FROM data.traces)"
        )


def stage_results(store: ScratchStore) -> dict[str, list[str]]:
    return {name: store.stage(f"FROM data.{name} WHERE {_IS_SCREENED}") for name in RESULT_TABLES}


def replace_results(store: ScratchStore, staged: Sequence[Mapping[str, Sequence[str]]]) -> None:
    """Puts what the shares staged in place of this store's rows for the same answers."""
    paths = {name: [path for share in staged for path in share[name]] for name in RESULT_TABLES}
    answers = store.fetched_rows(paths["screened"])
    for table in RESULT_TABLES:
        store.run(f"DELETE FROM data.{table} WHERE trace_id IN (SELECT trace_id FROM {answers})")
        store.load(f"data.{table}", paths[table])
