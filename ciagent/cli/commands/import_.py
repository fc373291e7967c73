import sys
from pathlib import Path
from typing import Any

import click

from ciagent.cli import golden_options, shared
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import COUNT, Exit
from ciagent.ingest.inputs import STANDARD_INPUT
from ciagent.ingest.plugin.roles import ROLES
from ciagent.report.progress import progress

_ROLES_HELP = "\b\nRoles of a table's columns, all optional:\n" + "\n".join(
    f"  {role:<11}{meaning}" for role, meaning in ROLES.items()
)


@click.command("import", cls=GroupedCommand, epilog=_ROLES_HELP)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(readable=False))
@click.option("--from", "from_", metavar="langfuse|langsmith", help="Pull from this service.")
@click.option("--project", help="With --from: the project.")
@click.option(
    "--since",
    metavar="7d|12h|DATE",
    help="With --from: how far back to pull.  [default: where the last pull ended, else 7d]",
)
@click.option("--refetch", is_flag=True, help="With --from: fetch again what was fetched before.")
@click.option(
    "--listen",
    is_flag=False,
    flag_value=4318,
    type=click.IntRange(0, 65535),
    metavar="[PORT]",
    help="Receive OTLP over HTTP on this machine until stopped.  [default port: 4318]",
)
@click.option(
    "--environment",
    multiple=True,
    metavar="NAME",
    help="Keep only this Langfuse environment.  [default: all but Langfuse's own]",
)
@click.option(
    "--column",
    multiple=True,
    metavar="ROLE=NAME",
    help="Read the input as a table, with this column in this role. A+B joins columns.",
)
@click.option("--dataset", help="The name of this set of answers.  [default: a table's file stem]")
@click.option("--encoding", metavar="NAME", help="The files' text encoding.  [default: detected]")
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
    multiple=True,
    metavar="REGEX",
    help="Also replace matches of this. Implies --redact.",
)
@click.option("--strict", is_flag=True, help="Store nothing if any of the input is left out.")
@click.option("--dry-run", is_flag=True, help="Say what would be stored, and store nothing.")
@shared.processes_option("Processes that read the files.")
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Use this Dask cluster. If --store is a folder (NAME/) or a URL, its workers also merge "
    "the traces and write them there as Parquet.",
)
@click.option(
    "--staging",
    metavar="DIR",
    help="With --scheduler: a folder or URL where the workers can leave their working files.  "
    "[default: beside a store file, or inside a folder]",
)
@click.option("--golden", is_flag=True, help="Also make redacted goldens and spec queries.")
@click.option("--where", metavar="SQL", help="With --golden: a condition on the view `traces`.")
@click.option("--limit", **COUNT, help="With --golden: the most goldens to make.  [default: 100]")
@click.option(
    "--distinct",
    is_flag=True,
    help="With --golden: one query for each group of reworded questions.",
)
@click.option("--version", help="The goldens' version. Implies --golden.  [default: imported-N]")
@golden_options.folder_option
@golden_options.force_option
@golden_options.redact_option
@shared.config_option
@shared.store_option
@output_options()
@shared.yes_option
def command(
    paths: tuple[str, ...],
    store_path: Path | None,
    spec_path: Path | None,
    force: bool,
    output: Output,
    yes: bool,
    **options: Any,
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
      Eval tools     promptfoo, Inspect, DeepEval, Ragas, MLflow, Harbor
      Tables         CSV, TSV, JSON Lines, Parquet, xlsx
      ciagent        a folder that `ciagent export` wrote, or several to merge

    A file may be in gzip, zstd or zip. Importing again changes nothing.
    With --golden and no PATH, the goldens are chosen from the traces already stored.

    Exits 1 if some records were left out, and 2 if nothing was stored.
    """
    from ciagent.report.imported import render_import, render_left_out
    from ciagent.report.terminal import make_console
    from ciagent.workflows.importing import NothingImportedError, import_traces

    has_input = paths or any(options[name] for name in ("from_", "golden", "version"))
    if not has_input and options["listen"] is None and not sys.stdin.isatty():
        paths = (STANDARD_INPUT,)
    title, unit, size = (
        ("Pulling", "records", 1) if options["from_"] else ("Importing", "MB", 10**6)
    )
    try:
        with progress(title, unit) as show:
            result = import_traces(
                paths,
                store=store_path,
                config=spec_path,
                force_save=force,
                show_progress=lambda done, total: show(done // size, total and total // size),
                show_message=lambda line: click.echo(line, err=True),
                **options,
            )
        code = Exit.GATE_FAILED if result.left_out else Exit.DONE
    except NothingImportedError as error:
        result, code = error.result, Exit.NOT_MEASURED
    output.emit(result, render_import)
    render_left_out(result, make_console(sys.stderr))
    if result.goldens and code is Exit.DONE:
        golden_options.exit_for(result.goldens)
    sys.exit(code)
