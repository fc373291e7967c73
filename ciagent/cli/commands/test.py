from pathlib import Path

import click

from ciagent.cli import replay_options, run_options, shared
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output
from ciagent.cli.shared import FOLDER
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env

_RESCORE_CONFLICT = "--rescore calls no agent, so it takes no --runs, --mock or --resume"
_SAMPLE_NOTE = "There is no ciagent_spec.yaml here, so this is a sample suite."


@click.command("test", cls=GroupedCommand)
@run_options.runs_option
@run_options.quorum_option
@run_options.flaky_options
@run_options.tags_option
@run_options.mock_option
@click.option(
    "--rescore", metavar="RUN", help="Grade this run's answers again; no agent is called."
)
@run_options.resume_option
@run_options.judge_option
@click.option(
    "--sample-ensemble",
    type=click.FloatRange(0, 1),
    default=1.0,
    metavar="SHARE",
    help="Ask every judge on this share of the queries, and only the first on the rest.",
)
@click.option(
    "--baseline-dir", type=FOLDER, help="The goldens to compare with.  [default: the spec's]"
)
@replay_options.staging_options
@run_options.workers_option
@run_options.verbose_option
@shared.config_option
@run_options.result_options
def command(
    *,
    runs: int | None,
    quorum: str | None,
    fail_on_flaky: bool,
    flaky_sources: tuple[str, ...],
    tags: tuple[str, ...],
    mock: bool,
    rescore: str | None,
    resume: str | None,
    judges: tuple[str, ...],
    sample_ensemble: float,
    baseline_dir: Path | None,
    stage: bool | None,
    staged_dir: Path | None,
    workers: int,
    verbose: bool,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
    baselines: bool = True,
) -> None:
    """Run the spec's queries against the agent, and name the cause of each flip.

    Exits 1 if a query fails in every run, misses its quorum or flips in a way that is gated, and 2
    if an attempt could not be measured.

    \b
    Examples:
      ciagent test --runs 3
      ciagent test --quorum 2/3 --format junit -o results.xml
      ciagent test --rescore latest
      CIAGENT_MOCK_FLAKY=1 ciagent test --mock --runs 3
    """
    from ciagent.run.garbage_collection import without_collection
    from ciagent.store import Store

    with Store(store_path).preparing(), without_collection():
        from ciagent.core.spec.load import find_spec, load_spec_file, require_spec
        from ciagent.report.run.reports import run_report
        from ciagent.run.gate import read_gate
        from ciagent.run.options import RunOptions
        from ciagent.run.suite import execute
        from ciagent.run.suite.cases import identified, select_cases

        gate, asked_runs = read_gate(quorum, runs, fail_on_flaky, flaky_sources)
        if rescore and (resume or mock or runs):
            raise CiagentError(_RESCORE_CONFLICT)
        spec_file = find_spec(spec_path) if mock else require_spec(spec_path)
        notes = [] if spec_file else [_SAMPLE_NOTE]
        spec_file = spec_file or load_spec_file(execute.SAMPLE_SPEC)
        load_env(spec_file.path.parent)
        selection = select_cases(
            spec_file, shared.split_commas(tags), baseline_dir, baselines=baselines
        )
    options = RunOptions(
        runs=asked_runs or 1,
        gate=gate,
        workers=workers,
        mock=mock,
        resume=resume,
        judges=judges,
        ensemble_share=sample_ensemble,
        notes=notes,
    )
    store = Store(store_path)  # only now, because .env may set CIAGENT_STORE
    with run_options.watching(options):
        if rescore:
            result = execute.rescore_suite(store, spec_file, selection, options, rescore)
        else:
            result = execute.run_suite(store, spec_file, selection, options)
    replay_options.stage_failures(store, spec_file, result, stage, staged_dir)
    locate = run_options.locator(spec_file, "queries", identified(spec_file.spec))
    report = run_report(result, run_options.history_in(store), verbose, locate)
    output.show(report)
    run_options.exit_for(result)
