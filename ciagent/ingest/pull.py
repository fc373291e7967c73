"""Importing from a service, and remembering how far."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from ciagent.core.errors import CiagentError
from ciagent.ingest.bundles import Found, RawRecord
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.pipeline import import_records
from ciagent.ingest.plugin import registry
from ciagent.ingest.plugin.source import Window
from ciagent.ingest.result import ImportResult
from ciagent.store import Connection, Store

DEFAULT_LOOK_BACK = timedelta(days=7)
# Services are asked by start time, and a span reaches them only after it ends.
LATE_ARRIVAL = timedelta(minutes=15)
LONGEST_RUN = timedelta(hours=6)


def pull(
    store: Store,
    source: str,
    options: ImportOptions,
    *,
    project: str | None = None,
    since: datetime | None = None,
    refetch: bool = False,
    show_progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> ImportResult:
    """Fetch what has not been fetched yet. Progress is in records."""
    feed = registry.source(source).connect(project)
    window = _window(store, source, feed.name, since, refetch)
    complete = False

    def fetched() -> Iterator[Found]:
        nonlocal complete
        try:
            for number, record in enumerate(feed.records(window), 1):
                show_progress(number, None)
                yield RawRecord(feed.name, None, record)
            complete = True
        except CiagentError as error:
            yield error.at(feed.name)

    def remember(db: Connection) -> None:
        if complete:
            db.execute("DELETE FROM data.pulls WHERE feed = ?", [feed.name])
            times = (time.replace(tzinfo=None) for time in (window.horizon, window.until))
            db.execute("INSERT INTO data.pulls VALUES (?, ?, ?)", [feed.name, *times])

    result = import_records(store, fetched(), options, remember)
    result.pulled_since = window.since
    return result


def _window(store: Store, source: str, feed: str, since: datetime | None, refetch: bool) -> Window:
    now = datetime.now(UTC)
    start = since or now - DEFAULT_LOOK_BACK
    covered = _covered(store, source, feed) if store.exists() else None
    if covered is None:
        return Window(start, now, start)
    horizon, resume = covered
    if since is None:
        return Window(horizon if refetch else max(horizon, resume), now, horizon)
    if since > resume:  # what lies between was never fetched
        return Window(since, now, since)
    return Window(since if refetch or since < horizon else resume, now, min(since, horizon))


def _covered(store: Store, source: str, feed: str) -> tuple[datetime, datetime] | None:
    """Where earlier pulls began, and where to go on: before any run that was still under way."""
    with store.read() as db:
        pulled = db.execute("SELECT since, until FROM data.pulls WHERE feed = ?", [feed]).fetchone()
        if pulled is None:
            return None
        [(unfinished,)] = db.execute(
            """WITH recent AS (SELECT trace_id, span_id, parent_id, kind, started_at, ended_at
                               FROM data.spans WHERE source = ? AND started_at BETWEEN ? AND ?)
               SELECT min(started_at) FROM recent
               WHERE (ended_at IS NULL AND kind IN ('llm', 'agent', 'chain', 'tool', 'retriever'))
                  OR (parent_id IS NOT NULL AND parent_id NOT IN (SELECT span_id FROM recent))""",
            [source, pulled[1] - LONGEST_RUN, pulled[1]],
        ).fetchall()
    resume = (unfinished or pulled[1]) - LATE_ARRIVAL
    return pulled[0].replace(tzinfo=UTC), resume.replace(tzinfo=UTC)
