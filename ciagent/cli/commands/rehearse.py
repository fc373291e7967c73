import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ciagent.cli import run_options, shared
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output
from ciagent.cli.shared import COUNT, FILE, Exit
from ciagent.core.errors import CiagentError

if TYPE_CHECKING:
    from ciagent.workflows.rehearse.record import SweepPlan

_CONFIRM_ABOVE_ATTEMPTS = 200


@click.command("rehearse", cls=GroupedCommand)
@click.argument("scenarios", nargs=-1)
@click.option(
    "--profile",
    "-p",
    "profile_path",
    type=FILE,
    help="The agents and the folders to copy.  [default: rehearsal.yaml]",
)
@click.option(
    "--agent", "-a", "agents", multiple=True, metavar="A,B", help="Ask only these agents."
)
@run_options.tags_option
@click.option("--dry-run", is_flag=True, help="Show what each change would touch; run no agent.")
@click.option("--control", is_flag=True, help="Also ask in an unchanged copy.")
@click.option(
    "--failover",
    is_flag=False,
    flag_value="all",
    metavar="[A,B]",
    help="Also ask while the primary fails: auth, 429, 5xx, timeout.  [default: all]",
)
@click.option("--from-facts", is_flag=True, help="Change each fact that the spec checks.")
@click.option("--sample", **COUNT, help="With --from-facts, change only N facts.")
@click.option("--warm-up", is_flag=True, help="Ask once before the changes too, to fill caches.")
@click.option("--runs", "-n", **COUNT, help="How often to ask; most runs must pass.  [default: 3]")
@run_options.quorum_option
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too.")
@run_options.resume_option
@run_options.judge_option
@run_options.workers_option
@run_options.verbose_option
@shared.config_option
@run_options.result_options
def command(
    *,
    scenarios: tuple[str, ...],
    profile_path: Path | None,
    agents: tuple[str, ...],
    tags: tuple[str, ...],
    dry_run: bool,
    control: bool,
    failover: str | None,
    from_facts: bool,
    sample: int | None,
    warm_up: bool,
    runs: int | None,
    quorum: str | None,
    strict: bool,
    resume: str | None,
    judges: tuple[str, ...],
    workers: int,
    verbose: bool,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
) -> None:
    """Change a copy of the agents' files on purpose, and ask the real agents there.

    SCENARIOS are names, files or folders; by default, all in the profile's `scenarios` folder.
    Exits 1 if a question misses its quorum, and 2 if a scenario is faulty, a provider failed, or a
    live file changed.

    \b
    rehearsal.yaml:
      name: production
      copy: [agent.py, kb]
      agents:
        support: {adapter: "agent:answer", primary: "openai:gpt-4o-mini"}

    \b
    scenarios/shorter-returns.yaml:
      changes:
        - replace: {file: kb/returns.md, old: 30 days, new: 14 days}
      questions:
        - {ask: "How long do I have to return it?", must_contain: 14 days}

    \b
    Examples:
      ciagent rehearse --dry-run
      ciagent rehearse --control --failover
      ciagent rehearse --from-facts --sample 20
    """
    from ciagent.report.rehearse import render_plan
    from ciagent.report.run.reports import rehearsal_report
    from ciagent.run.gate import read_gate
    from ciagent.store import Store
    from ciagent.workflows.rehearse.options import RehearseOptions, failures_named
    from ciagent.workflows.rehearse.record import SweepChoices
    from ciagent.workflows.rehearse.sweep import check_ready, prepared_sweep, run_sweep

    choices = SweepChoices(
        scenarios=[*scenarios],
        tags=shared.split_commas(tags),
        agents=[*dict.fromkeys(shared.split_commas(agents))],
        from_facts=from_facts,
        spec=str(spec_path) if spec_path else None,
        sample=sample,
        control=control,
        failures=[]
        if failover is None
        else failures_named(shared.split_commas([failover.lower()])),
        warm_up=warm_up,
        strict=strict,
        judges=[*judges],
    )
    gate, runs = read_gate(quorum, runs, False, ())
    if resume and (choices != SweepChoices() or runs):
        raise CiagentError(
            "--resume restores the options of the interrupted sweep", hint="Give it alone."
        )
    if from_facts and scenarios:
        raise CiagentError("--from-facts writes its own scenarios", hint="Leave the scenarios out.")
    if (sample or spec_path) and not from_facts:
        hint = "A profile is named with --profile."
        raise CiagentError("--sample and --config go with --from-facts", hint=hint)
    if dry_run and output.format not in ("console", "json"):
        raise CiagentError(f"--dry-run has no {output.format} format", hint="Use console or json.")
    options = RehearseOptions(
        choices=choices,
        profile_path=profile_path,
        runs=runs or RehearseOptions.runs,
        gate=gate,
        workers=workers,
        resume=resume,
        report_path=output.path,
        echo=shared.warn if verbose else None,
    )
    store = Store(store_path)
    with prepared_sweep(store, options) as sweep:
        if dry_run:
            output.emit(sweep.plan, partial(render_plan, verbose=verbose))
            sys.exit(Exit.NOT_MEASURED if sweep.problems else Exit.DONE)
        check_ready(sweep)
        _announce(sweep.plan, confirm=not yes)
        with run_options.watching(sweep.options):
            rehearsal = run_sweep(store, sweep)
    report = rehearsal_report(rehearsal, run_options.history_in(store), verbose)
    output.show(report)
    exits = {"pass": Exit.DONE, "warn": Exit.DONE, "fail": Exit.GATE_FAILED}
    sys.exit(exits.get(rehearsal.report.status, Exit.NOT_MEASURED))


def _announce(plan: "SweepPlan", *, confirm: bool) -> None:
    from ciagent.report.rehearse import subject

    shared.warn(f"Rehearsing {subject(plan)}.")
    is_large = confirm and plan.attempts > _CONFIRM_ABOVE_ATTEMPTS
    if is_large and shared.can_prompt() and not click.confirm("Continue?", err=True):
        raise CiagentError("no agent was run", hint="Name scenarios, or use --tags or --sample.")
