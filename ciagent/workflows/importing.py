"""`ciagent import` as a function: read files or pull from a service, then make goldens if asked."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.remote import is_url, reaching
from ciagent.core.files.text import codec_name
from ciagent.core.progress import ShowProgress
from ciagent.core.times import parse_since
from ciagent.ingest.options import ImportOptions, Setting, table_options
from ciagent.ingest.pipeline import import_paths
from ciagent.ingest.pull import pull
from ciagent.ingest.result import ImportResult
from ciagent.ingest.workers import default_workers
from ciagent.store import Store

if TYPE_CHECKING:
    from ciagent.workflows.regressions.from_traces import GoldenImport

_Path = str | os.PathLike[str]


class NothingImportedError(CiagentError):
    """An import stored nothing. `result` lists every reason."""

    def __init__(self, result: ImportResult) -> None:
        if result.left_out:
            first = result.left_out[0]
            line = first.lines[0] if first.lines else None
            super().__init__(first.cause, file=first.file, line=line, hint=first.hint)
        else:
            super().__init__(" ".join(["Nothing was stored.", *result.dropped]))
        self.result = result


def import_traces(
    paths: _Path | Iterable[_Path] = (),
    *,
    store: _Path | None = None,
    from_: str | None = None,
    project: str | None = None,
    since: str | datetime | None = None,
    refetch: bool = False,
    environment: str | Iterable[str] = (),
    listen: int | None = None,
    column: Setting = None,
    dataset: str | None = None,
    encoding: str | None = None,
    scale: Setting = None,
    pass_values: Setting = None,
    pass_at: Setting = None,
    pass_below: Setting = None,
    redact: bool = False,
    redact_pattern: str | Iterable[str] = (),
    strict: bool = False,
    dry_run: bool = False,
    workers: int | None = 1,
    scheduler: str | None = None,
    staging: str | None = None,
    golden: bool = False,
    where: str | None = None,
    limit: int | None = None,
    distinct: bool = False,
    version: str | None = None,
    baseline_dir: _Path | None = None,
    force_save: bool = False,
    no_redact: bool = False,
    config: _Path | None = None,
    show_progress: ShowProgress = lambda done, total: None,
    show_message: Callable[[str], None] = lambda line: None,
) -> ImportResult:
    """Read traces or tables into the store. The arguments are the options of `ciagent import`.

    An option that the command repeats takes one value, a list, or a mapping such as
    `column={"verdict": "gpt4"}`. Raises `CiagentError` if nothing was stored. If only some
    records were left out, the result's `left_out` names them.

    `workers=None` uses every core, as the command does. A script then needs Python's
    `if __name__ == "__main__"` guard, because the workers import it.
    """
    places = [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    options = ImportOptions(
        table_options(
            column=column,
            scale=scale,
            pass_values=pass_values,
            pass_at=pass_at,
            pass_below=pass_below,
        ),
        dataset=dataset,
        encoding=codec_name(encoding) if encoding else None,
        redact=redact,
        redact_patterns=_several(redact_pattern),
        redact_key=os.environ.get("CIAGENT_REDACT_KEY", ""),
        dry_run=dry_run,
        strict=strict,
        workers=workers or default_workers(),
        scheduler=scheduler,
        staging=staging,
        environments=_several(environment),
    )
    golden, listens = golden or bool(version), listen is not None
    of_goldens: dict[str, Any] = {
        "where": where,
        "limit": limit,
        "force": force_save,
        "distinct": distinct,
    }
    of_goldens["baseline_dir"] = baseline_dir and Path(baseline_dir)
    mistakes = {
        "Give either paths or --from, not both.": from_ and places,
        "--project, --since and --refetch go with --from.": not from_
        and (project or since or refetch),
        "--staging goes with --scheduler.": staging and not scheduler,
        "--scheduler goes with paths.": scheduler and not places,
        "--where, --limit and the goldens' options go with --golden.": not golden
        and (no_redact or any(of_goldens.values())),
        "--listen takes no paths, --from, --golden, --dry-run or --strict.": listens
        and (places or from_ or golden or dry_run or strict),
        "Name a file or folder to import, or pipe one in.": not (
            places or from_ or golden or listens
        ),
    }
    for message in (message for message, is_made in mistakes.items() if is_made):
        raise CiagentError(message)

    if scheduler and isinstance(store, str) and store.endswith("/") and not is_url(store):
        with reaching(store, "written"):
            Path(store).expanduser().mkdir(parents=True, exist_ok=True)
    target = Store(store)
    goldens = None
    if golden:
        spec_path = Path(config) if config else None
        goldens = _golden_import(
            spec_path=spec_path,
            version=version,
            redact=not no_redact,
            dry_run=dry_run,
            **of_goldens,
        )
        options = replace(options, after_merge=goldens.choose)
    if from_:
        start = parse_since(str(since)) if since else None
        result = pull(
            target,
            from_.lower(),
            options,
            project=project,
            since=start,
            refetch=refetch,
            show_progress=show_progress,
        )
    elif listen is not None:
        from ciagent.ingest.listen import listen as receive

        result = receive(target, listen, options, show_message)
    elif goldens and not places:
        with target.read() as db:
            goldens.choose(db, whole_store=True)
        return ImportResult(str(target), dry_run=dry_run, goldens=goldens.write())
    else:
        result = import_paths(target, places, options, show_progress)
    if not result.up_to_date and (not result.read_something or (strict and result.is_incomplete)):
        raise NothingImportedError(result)
    if goldens:
        result.goldens = goldens.write()
    return result


def _several(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _golden_import(**settings: Any) -> "GoldenImport":
    from ciagent.workflows.regressions.from_traces import GoldenImport

    return GoldenImport(**settings)
