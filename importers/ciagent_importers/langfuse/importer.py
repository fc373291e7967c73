"""Langfuse: trace downloads, API pages, and the tables of UI and blob exports."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from ciagent.importer import Importer, Note, Origin, Translated, translate_each
from ciagent.ingest.plugin.fields import listed, mapping
from ciagent_importers.langfuse.observations import observation_span, trace_records
from ciagent_importers.langfuse.rows import RowKind, kind_of, normalised
from ciagent_importers.langfuse.scores import score

_DEFAULT_ENVIRONMENT = "default"
_OWN_ENVIRONMENTS = "langfuse-"
_MANIFEST = ("files", "projectId", "project_id", "version", "tables")


def _page(record: dict[str, Any]) -> list[Any] | None:
    rows = record.get("data")
    return rows if isinstance(rows, list) and "meta" in record else None


def _is_manifest(record: dict[str, Any], origin: Origin) -> bool:
    """Whether the record is a blob export's list of its own files."""
    return _is_among_manifests(origin.file) and not record.keys().isdisjoint(_MANIFEST)


@lru_cache(maxsize=16)
def _is_among_manifests(file: str) -> bool:
    return "manifests" in PurePath(file).parts[-3:-1]


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    if isinstance(record.get("trace"), dict):
        return "observations" in record or kind_of(record["trace"]) is not None
    if (rows := _page(record)) is not None:
        return not rows or (isinstance(rows[0], dict) and kind_of(rows[0]) is not None)
    return kind_of(record) is not None or _is_manifest(record, origin)


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    wanted = origin.environments
    if isinstance(record.get("trace"), dict):
        trace = dict(record["trace"])
        for part in ("observations", "scores"):
            trace[part] = listed(trace.get(part)) + listed(record.get(part))
        yield from _row(trace, wanted, RowKind.TRACE)
    elif (rows := _page(record)) is not None:
        yield from translate_each(rows, lambda row: _row(row, wanted), "a Langfuse row")
    elif not _is_manifest(record, origin):
        yield from _row(record, wanted)


def _row(
    row: dict[str, Any], environments: tuple[str, ...], kind: RowKind | None = None
) -> Iterator[Translated]:
    kind, row = kind or kind_of(row), normalised(row)
    if skipped := _skipped_environment(row, kind, environments):
        yield skipped
    elif kind is RowKind.SCORE:
        yield score(row)
    elif kind is RowKind.TRACE:
        yield from _trace(row)
    else:
        yield from observation_span(row)


def _skipped_environment(
    row: dict[str, Any], kind: RowKind | None, wanted: tuple[str, ...]
) -> Note | None:
    """Returns a note if the row's environment is not to be imported."""
    environment = str(row.get("environment") or _DEFAULT_ENVIRONMENT)
    if environment in wanted:
        return None
    if environment.startswith(_OWN_ENVIRONMENTS):
        return Note(
            f"Records in the environment {environment[:60]!r} were skipped: they are Langfuse's "
            "own model calls, not your agent's. To import them, name it with --environment."
        )
    # A score that is sent without an environment can be about a trace in any of them.
    if not wanted or (kind is RowKind.SCORE and environment == _DEFAULT_ENVIRONMENT):
        return None
    return Note(
        f"Records in the environment {environment[:60]!r} were skipped, because --environment "
        "does not name it."
    )


def _trace(trace: dict[str, Any]) -> Iterator[Translated]:
    yield from trace_records(trace)

    def within(part: str) -> Iterator[dict[str, Any]]:
        # A list of traces names its observations and scores by id only. Of an observation that
        # is listed twice, the later copy has more fields.
        rows = [normalised(row) for row in map(mapping, listed(trace.get(part))) if row]
        for row in {str(row.get("id", at)): row for at, row in enumerate(rows)}.values():
            yield {**row, "traceId": row.get("traceId") or trace["id"]}

    yield from translate_each(within("observations"), observation_span, "a Langfuse observation")
    yield from translate_each(within("scores"), lambda row: [score(row)], "a Langfuse score")


importer = Importer(_recognises, _translate)
