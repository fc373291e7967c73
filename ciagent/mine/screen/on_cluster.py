"""Screens on a Dask cluster. The workers read and write an export themselves.

A store file has one reader and writer, so its answers go from the client to the workers in batches.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from ciagent.core.progress import ShowProgress
from ciagent.ingest.cluster.client import Cluster, connected
from ciagent.ingest.cluster.staging import staging_folder
from ciagent.ingest.workers import map_in_order
from ciagent.mine.kb import KnowledgeBase
from ciagent.mine.screen.batches import BatchResult
from ciagent.mine.screen.result import RiskyAnswer, Screening
from ciagent.mine.screen.stored_answers import first_findings, rank, screen_store
from ciagent.store import Store
from ciagent.store.checks import replace_facts
from ciagent.store.manifest import ExportedTable
from ciagent.store.shares import screening
from ciagent.store.shares.scratch_store import Places, Shuffled, by_share, scratch_store
from ciagent.store.shares.shared_folder import SharedFolder
from ciagent.store.shares.updating import Tables, for_any_machine, in_groups, publish, updating

# An answer takes far longer to screen than a span takes to merge.
_ROWS_PER_ANSWER = 20
_BATCHES_PER_THREAD = 8
_WRITTEN_TABLES = (*screening.RESULT_TABLES, "facts")
_READ_TABLES = ("labels", "scales", "cutoffs", "runs")

_Staged = dict[str, list[str]]


def screen_on_cluster(
    address: str, kb: KnowledgeBase | None, store: Store, dry_run: bool, progress: ShowProgress
) -> Screening:
    if not store.is_export:
        with connected(address) as cluster:
            return screen_store(kb, store, dry_run, progress, partial(_map_batches, cluster))
    store.exists()  # raises if the folder holds no export
    place = for_any_machine(store.place)
    with (
        updating(place) as tables,
        staging_folder(None, store) as staging,
        connected(address) as cluster,
    ):
        places = Places(staging, SharedFolder(place))
        total, staged = _screen_shares(cluster, places, tables, kb, progress)
        if dry_run or not total.counts:
            return total
        facts = (str(kb.root.resolve()), [fact.to_json() for fact in kb.facts]) if kb else None
        [(written, to_review, labels)] = cluster.run(
            [partial(_save, places, tables, staged, facts)]
        )
        publish(place, tables | written)
    return replace(total, to_review=to_review, risk_labels=labels, saved=True)


def _map_batches(
    cluster: Cluster, job: Callable[[int, bytes], BatchResult], batches: Iterator[bytes]
) -> Iterator[BatchResult]:
    numbered = enumerate(batches)
    while some := list(islice(numbered, _BATCHES_PER_THREAD * cluster.threads)):
        yield from cluster.run([partial(job, *batch) for batch in some])


def _screen_shares(
    cluster: Cluster,
    places: Places,
    tables: Tables,
    kb: KnowledgeBase | None,
    progress: ShowProgress,
) -> tuple[Screening, list[_Staged]]:
    traces = tables["traces"]
    size = -(-cluster.rows_for_a_task(traces.rows * _ROWS_PER_ANSWER) // _ROWS_PER_ANSWER)
    groups = in_groups(((file, file.rows) for file in traces.files if file.rows), size)
    shuffle = partial(_shuffle, places, shares=-(-traces.rows // size))
    shares = by_share(
        cluster.run([partial(shuffle, ExportedTable(traces.columns, files)) for files in groups])
    )
    counts: Counter[str] = Counter()

    def count(_: int, share: tuple[Screening, _Staged]) -> None:
        counts.update(share[0].counts)
        progress(counts.total(), None)

    earlier = {table: tables[table] for table in screening.RESULT_TABLES}
    work = partial(_screen_share, places, kb, earlier)
    done = cluster.run([partial(work, paths) for paths in shares.values()], count)
    unchanged = sum(share.unchanged for share, _ in done)
    findings = first_findings([flagged for share, _ in done for flagged in share.findings])
    without_sources = sum(share.without_sources for share, _ in done)
    has_verdicts = tables["judgments"].rows > 0
    total = Screening(kb, counts, unchanged, findings, [], 0, False, without_sources, has_verdicts)
    return total, [staged for _, staged in done]


def _shuffle(places: Places, files: ExportedTable, shares: int) -> Shuffled:
    with scratch_store(places) as store:
        return screening.shuffle_traces(store, files, shares)


def _screen_share(
    places: Places, kb: KnowledgeBase | None, earlier: Tables, traces: Sequence[str]
) -> tuple[Screening, _Staged]:
    with scratch_store(places) as store:
        store.load("data.traces", traces)
        screening.load_earlier_results(store, earlier)
        in_this_thread = partial(map_in_order, workers=1)
        with store.as_a_file() as file:
            result = screen_store(kb, file, False, lambda done, total: None, in_this_thread)
        return replace(result, kb=None, to_review=[]), screening.stage_results(store)


def _save(
    places: Places,
    tables: Tables,
    staged: Sequence[_Staged],
    facts: tuple[str, Sequence[Mapping[str, object]]] | None,
) -> tuple[Tables, list[RiskyAnswer], int]:
    """One task, because the risk ranking is fitted to all the labels."""
    with scratch_store(places) as store:
        store.load_exported({table: tables[table] for table in _WRITTEN_TABLES + _READ_TABLES})
        screening.replace_results(store, staged)
        if facts:
            with store.as_a_file() as file:
                replace_facts(file, *facts)
        store.read_in_place("traces", tables["traces"])
        to_review, labels = rank(store.db)
        store.keep_only_dates_of_traces(_WRITTEN_TABLES)
        return store.export(_WRITTEN_TABLES), to_review, labels
