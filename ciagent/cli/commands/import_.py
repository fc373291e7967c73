import math
import os
import re
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from ciagent.cli import golden_options, shared
from ciagent.cli.shared import Exit
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.score import Cutoff
from ciagent.ingest.inputs import STANDARD_INPUT
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.plugin.roles import ROLES
from ciagent.ingest.result import ImportResult
from ciagent.ingest.workers import default_workers
from ciagent.report.progress import progress

if TYPE_CHECKING:
    from rich.console import Console

    from ciagent.workflows.regressions.from_traces import GoldenImport

_ROLES_HELP = "\b\nRoles of a table's columns, all optional:\n" + "\n".join(
    f"  {role:<11}{meaning}" for role, meaning in ROLES.items()
)


@click.command("import", epilog=_ROLES_HELP)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(readable=False))
@click.option("--from", "source", metavar="langfuse|langsmith", help="Pull from this service.")
@click.option("--project", help="With --from: the project.")
@click.option(
    "--since",
    metavar="7d|12h|DATE",
    help="With --from: how far back.  [default: where the last pull ended, else 7d]",
)
@click.option("--refetch", is_flag=True, help="With --from: fetch again what was fetched before.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=NAME",
    help="Read the input as a table, with this column in this role. A+B joins columns.",
)
@click.option("--dataset", help="The name of this set of answers.  [default: a table's file stem]")
@click.option(
    "--pass-at", multiple=True, metavar="[NAME=]NUMBER", help="Scores at or above this pass."
)
@click.option(
    "--pass-below", multiple=True, metavar="[NAME=]NUMBER", help="Scores below this pass."
)
@click.option("--redact", is_flag=True, help="Replace keys, emails, phones and card numbers.")
@click.option(
    "--redact-pattern",
    "redact_patterns",
    multiple=True,
    metavar="REGEX",
    help="Replace this too. Implies --redact.",
)
@click.option("--strict", is_flag=True, help="Store nothing if any record must be left out.")
@click.option("--dry-run", is_flag=True, help="Say what would be stored, and store nothing.")
@click.option(
    "--workers",
    "-w",
    type=click.IntRange(1, 61),
    metavar="N",
    help="Processes that translate.  [default: one for each core, up to 8]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Translate on this Dask cluster's workers.")
@click.option(
    "--staging",
    metavar="DIR",
    help="With --scheduler: a folder or URL where the workers can leave their parts for this "
    "machine.  [default: beside the store]",
)
@click.option("--golden", is_flag=True, help="Also make redacted goldens and spec queries.")
@click.option("--where", metavar="SQL", help="With --golden: a condition on the view `traces`.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="With --golden: at most.  [default: 100]",
)
@click.option("--version", help="The goldens' version. Implies --golden.  [default: imported-N]")
@golden_options.folder_option
@golden_options.force_option
@golden_options.redact_option
@shared.config_option
@shared.store_option
@shared.format_option()
@shared.output_option
@shared.yes_option
def command(
    paths: tuple[str, ...],
    source: str | None,
    project: str | None,
    since: str | None,
    refetch: bool,
    columns: tuple[str, ...],
    dataset: str | None,
    pass_at: tuple[str, ...],
    pass_below: tuple[str, ...],
    redact: bool,
    redact_patterns: tuple[str, ...],
    strict: bool,
    dry_run: bool,
    workers: int | None,
    scheduler: str | None,
    staging: str | None,
    store_path: Path | None,
    output_format: str,
    output: Path | None,
    yes: bool,
    golden: bool,
    **of_goldens: Any,
) -> None:
    """Read traces, or a table of results, into the store.

    Each PATH is a file, a folder, a URL such as s3://bucket/traces, or "-" for standard input.
    The format is detected:

    \b
      OpenTelemetry  OTLP JSON and protobuf, collector files, console output,
                     span lists, Tempo, Jaeger
      Langfuse       trace downloads, API pages, UI and blob exports
      LangSmith      runs, post/patch batches, feedback, bulk exports
      ATIF           versions 1.0 to 1.8
      Tables         CSV, TSV, JSON Lines, Parquet, xlsx
      ciagent        a folder that `ciagent export` wrote, or several to merge

    A file may be in gzip, zstd or zip. Importing again changes nothing.
    With --golden and no PATH, the goldens are chosen from the traces already stored.

    Exits 1 if some records were left out, and 2 if nothing was stored.
    """
    from ciagent.report.imported import render_import, render_left_out
    from ciagent.report.terminal import make_console
    from ciagent.store import Store

    options = ImportOptions(
        table=TableOptions(_roles(columns), _cutoffs(pass_at, False) | _cutoffs(pass_below, True)),
        dataset=dataset,
        redact=redact,
        redact_patterns=redact_patterns,
        redact_key=os.environ.get("CIAGENT_REDACT_KEY", ""),
        dry_run=dry_run,
        strict=strict,
        workers=workers or default_workers(),
        scheduler=scheduler,
        staging=staging,
    )
    if source and paths:
        raise click.UsageError("Give either paths or --from, not both.")
    if not source and (project or since or refetch):
        raise click.UsageError("--project, --since and --refetch go with --from.")
    if (staging and not scheduler) or (scheduler and (source or not paths)):
        raise click.UsageError("--staging goes with --scheduler, and --scheduler with paths.")
    wanted = _golden_import(golden, dry_run, of_goldens)
    options = replace(options, after_merge=wanted.choose if wanted else None)
    if wanted and not (source or paths):
        with Store(store_path).read() as db:
            wanted.choose(db, whole_store=True)
        _finish_goldens(wanted, None, output_format, output)
    if source:
        result = _pull(store_path, source, options, project, since, refetch)
    else:
        result = _import(store_path, paths, options)
    code = _exit_code(result, strict)
    if wanted and code is not Exit.NOT_MEASURED:
        render_left_out(result, make_console(sys.stderr))
        _finish_goldens(wanted, result, output_format, output)
    shared.emit(result, render_import, output_format, output)
    render_left_out(result, make_console(sys.stderr))
    sys.exit(code)


def _golden_import(golden: bool, dry_run: bool, given: dict[str, Any]) -> "GoldenImport | None":
    if not (golden or given["version"]):
        if any(value for name, value in given.items() if name != "spec_path"):
            raise click.UsageError("--where, --limit and the goldens' options go with --golden.")
        return None
    from ciagent.workflows.regressions.from_traces import GoldenImport

    return GoldenImport(redact=not given.pop("no_redact"), dry_run=dry_run, **given)


def _finish_goldens(
    wanted: "GoldenImport", result: ImportResult | None, output_format: str, output: Path | None
) -> NoReturn:
    from ciagent.report.goldens import render_savings
    from ciagent.report.imported import render_import

    def render(_: object, console: "Console") -> None:
        if result:
            render_import(result, console)
            console.print()
        render_savings(savings, console)

    savings = wanted.write()
    document = (result.to_json() if result else {}) | {"goldens": savings}
    shared.emit(document, render, output_format, output)
    if result and result.left_out:
        sys.exit(Exit.GATE_FAILED)
    golden_options.exit_for(savings)


def _import(
    store_path: Path | None, paths: tuple[str, ...], options: ImportOptions
) -> ImportResult:
    from ciagent.ingest.pipeline import import_paths
    from ciagent.store import Store

    if not paths and sys.stdin.isatty():
        raise click.UsageError("Name a file or folder to import, or pipe one in.")
    with progress("Importing", "MB") as show:
        return import_paths(
            Store(store_path),
            paths or [STANDARD_INPUT],
            options,
            lambda done, total: show(done // 10**6, total and total // 10**6),
        )


def _pull(
    store_path: Path | None,
    source: str,
    options: ImportOptions,
    project: str | None,
    since: str | None,
    refetch: bool,
) -> ImportResult:
    from ciagent.ingest.pull import pull
    from ciagent.store import Store

    with progress("Pulling", "records") as show:
        return pull(
            Store(store_path),
            source.lower(),
            options,
            project=project,
            since=_time(since) if since else None,
            refetch=refetch,
            show_progress=show,
        )


def _time(since: str) -> datetime:
    now = datetime.now(UTC)
    try:
        if ago := re.fullmatch(r"(\d+)\s*([mhdw])", since):
            unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[ago[2]]
            return now - timedelta(**{unit: int(ago[1])})
        time = datetime.fromisoformat(since)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        hint = "Write 30m, 12h, 7d, 2w, or a date such as 2026-01-31."
        raise CiagentError(f"--since {since} is not a time", hint=hint) from None
    if time > now:
        raise CiagentError(f"--since {since} is in the future")
    return time


def _exit_code(result: ImportResult, strict: bool) -> Exit:
    if result.up_to_date:
        return Exit.DONE
    if not result.read_something or (strict and result.left_out):
        return Exit.NOT_MEASURED
    return Exit.GATE_FAILED if result.left_out else Exit.DONE


def _roles(columns: tuple[str, ...]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for given in columns:
        role, _, name = (part.strip() for part in given.partition("="))
        role = role.lower()
        if not name:
            raise CiagentError(f"--column {given} names no column", hint="Write it as ROLE=NAME.")
        if role not in ROLES:
            hint = did_you_mean(role, ROLES) or f"The roles are: {', '.join(ROLES)}."
            raise CiagentError(f"--column {given}: {role!r} is not a role", hint=hint)
        if roles.setdefault(role, name) != name:
            raise CiagentError(
                f"--column gives the role {role!r} twice",
                hint="Import the file once for each column; its answers are stored only once.",
            )
    return roles


def _cutoffs(given: tuple[str, ...], lower_is_better: bool) -> dict[str | None, Cutoff]:
    cutoffs: dict[str | None, Cutoff] = {}
    for setting in given:
        name, _, number = setting.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise CiagentError(
                f"the cut-off {setting!r} is not a number", hint="Write 0.7, or NAME=0.7."
            )
        cutoffs[name or None] = Cutoff(value, lower_is_better)
    return cutoffs
