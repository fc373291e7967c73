import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from ciagent.cli import golden_options, shared
from ciagent.cli.shared import Exit
from ciagent.core.times import parse_since
from ciagent.ingest.inputs import STANDARD_INPUT
from ciagent.ingest.options import ImportOptions, table_options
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
    "--scale",
    multiple=True,
    metavar="[NAME=]SCALE",
    help="The scale of the scores and labels: a range such as 1-5 or 0-1, categories, or pairwise.",
)
@click.option("--pass-values", multiple=True, metavar="[NAME=]A,B", help="These categories pass.")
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
    scale: tuple[str, ...],
    pass_values: tuple[str, ...],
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
        table=table_options(
            column=columns,
            scale=scale,
            pass_values=pass_values,
            pass_at=pass_at,
            pass_below=pass_below,
        ),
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
            since=parse_since(since) if since else None,
            refetch=refetch,
            show_progress=show,
        )


def _exit_code(result: ImportResult, strict: bool) -> Exit:
    if result.up_to_date:
        return Exit.DONE
    if not result.read_something or (strict and result.left_out):
        return Exit.NOT_MEASURED
    return Exit.GATE_FAILED if result.left_out else Exit.DONE
