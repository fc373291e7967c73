"""Imports from a service, and remembers which period has been fetched."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ciagent.core.errors import CiagentError
from ciagent.core.progress import ShowProgress
from ciagent.ingest.bundles import Found, RawRecord
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.pipeline import import_records
from ciagent.ingest.plugin import registry
from ciagent.ingest.plugin.source import Window
from ciagent.ingest.result import ImportResult
from ciagent.store import Connection, Store
from ciagent.store.pulls import first_unfinished_start, pulled_period, record_pull

DEFAULT_LOOK_BACK = timedelta(days=7)
# Services are asked by start time, and a span reaches them only after it ends.
LATE_ARRIVAL = timedelta(minutes=15)
MAX_RUN_DURATION = timedelta(hours=6)


def pull(
    store: Store,
    source: str,
    options: ImportOptions,
    *,
    project: str | None = None,
    since: datetime | None = None,
    refetch: bool = False,
    show_progress: ShowProgress = lambda done, total: None,
) -> ImportResult:
    """Fetches what has not been fetched yet. Progress is counted in records."""
    service, environments = registry.source(source), options.environments
    if environments and not service.has_environments:
        raise CiagentError(f"{source} has no environments", hint="Leave out --environment.")
    feed = service.connect(project)
    # A pull of one environment says nothing about what has been fetched of the others.
    key = "#".join([feed.name, *sorted(set(environments))])
    window = replace(_window(store, source, key, since, refetch), environments=environments)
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
            record_pull(db, key, window.horizon, window.until)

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
    """Returns where earlier pulls began, and where to resume: before any unfinished run."""
    with store.read() as db:
        if not (period := pulled_period(db, feed)):
            return None
        since, until = period
        unfinished = first_unfinished_start(db, source, until - MAX_RUN_DURATION, until)
    return since, (unfinished or until) - LATE_ARRIVAL
