import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ciagent.cli import shared
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output, output_options

if TYPE_CHECKING:
    from ciagent.mine.mining import Choice, Mining
    from ciagent.report.html.page import Page


@click.command("mine-checks", cls=GroupedCommand)
@click.option(
    "--kb",
    "kb_path",
    type=click.Path(path_type=Path),
    help="The knowledge base: a folder or a file.  [default: the spec's `kb`, else kb/]",
)
@click.option("--dry-run", is_flag=True, help="Show the result, and write nothing.")
@click.option("--facts", "list_facts", is_flag=True, help="List the knowledge base's hard facts.")
@click.option("--check", is_flag=True, help="Exit 1 if a mined check has gone stale.")
@click.option("--traces", is_flag=True, help="Screen the stored answers, even if there is a spec.")
@click.option(
    "--llm",
    metavar="[MODEL]",
    is_flag=False,
    flag_value="",
    help="Also ask a model for candidates.  [default: the spec's judge_config.model]",
)
@click.option(
    "--baseline-dir",
    type=click.Path(path_type=Path),
    help="Goldens to use as references.  [default: the spec's baseline_dir]",
)
@shared.processes_option("Processes that screen the answers.")
@click.option("--scheduler", metavar="ADDRESS", help="Screen on this Dask cluster's workers.")
@shared.config_option
@shared.store_option
@output_options("html")
@shared.yes_option
def command(
    kb_path: Path | None,
    dry_run: bool,
    list_facts: bool,
    check: bool,
    traces: bool,
    llm: str | None,
    baseline_dir: Path | None,
    workers: int | None,
    scheduler: str | None,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
) -> None:
    """Find wrong facts in stored answers, or turn a knowledge base into checks. Uses no model.

    Without a spec, or with --traces, this screens the stored answers against the knowledge base
    and what they retrieved.

    With a spec, it mines checks for the spec's queries. A check is validated if the query's
    reference answers pass it, and fail it once the value is changed. In a terminal you review
    each one; --yes accepts the validated ones.

    \b
    Examples:
      ciagent mine-checks --kb docs --dry-run
      ciagent mine-checks --check
      ciagent mine-checks --traces
    """
    from ciagent import mine
    from ciagent.report import mine as report
    from ciagent.report.html import mine as pages
    from ciagent.report.html.screen import screening_page
    from ciagent.report.progress import progress
    from ciagent.report.screen import render_screening

    reviewing = shared.can_prompt() and not (dry_run or yes)
    with ExitStack() as stack:
        # The bar appears with the first screened answer, so that it never covers a review.
        bar = cache(lambda: stack.enter_context(progress("Screening", "answers")))
        result = mine.mine_checks(
            kb=kb_path,
            config=spec_path,
            store=store_path,
            yes=yes,
            dry_run=dry_run,
            facts=list_facts,
            check=check,
            traces=traces,
            llm=llm,
            baseline_dir=baseline_dir,
            workers=workers,
            scheduler=scheduler,
            review=_review if reviewing else None,
            progress=lambda done, total: bar()(done, total),
        )

    def emit(render: Callable[..., None], page: Callable[..., "Page"]) -> None:
        output.emit(result, render, partial(page, result))

    match result:
        case mine.Screening():
            emit(render_screening, screening_page)
        case mine.FactListing():
            emit(report.render_facts, pages.facts_page)
        case mine.Staleness():
            emit(report.render_staleness, pages.staleness_page)
            if result.stale or result.unknown:
                sys.exit(shared.Exit.GATE_FAILED if result.stale else shared.Exit.NOT_MEASURED)
        case mine.Mining():
            was_shown = reviewing and not output.path
            emit(
                report.render_after_review if was_shown else report.render_mining, pages.mining_page
            )
            if result.model_errors:
                sys.exit(shared.Exit.NOT_MEASURED)


def _review(mining: "Mining") -> "list[Choice]":
    from ciagent.mine import Standing
    from ciagent.report.mine import render_candidate, render_question
    from ciagent.report.terminal import make_console

    console = make_console(sys.stderr)
    choices = mining.new(Standing.VALIDATED, Standing.UNVALIDATED)
    accepted = []
    for number, (mined, candidate) in enumerate(choices):
        render_question(mined, number + 1, len(choices), console)
        render_candidate(candidate, console, evidence=True)
        reply = click.prompt(
            "Add it? (y)es, (n)o, (a)ll validated from here, (q)uit and save",
            type=click.Choice(["y", "n", "a", "q", "yes", "no"], case_sensitive=False),
            default="y" if candidate.status is Standing.VALIDATED else "n",
            show_choices=False,
            err=True,
        )[0]
        if reply == "y":
            accepted.append((mined, candidate))
        elif reply == "a":
            return accepted + [c for c in choices[number:] if c[1].status is Standing.VALIDATED]
        elif reply == "q":
            break
    return accepted
