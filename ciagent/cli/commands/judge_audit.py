import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ciagent.audit.options import DEFAULT_EPSILON, DEFAULT_TARGET_WIDTH, GROUPINGS, LEVELS
from ciagent.cli import shared
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import COUNT, FILE, FOLDER
from ciagent.core.files.env import load_env

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile


@click.command("judge-audit", cls=GroupedCommand)
@click.option(
    "--judge",
    multiple=True,
    metavar="NAME",
    help="A recorded judge, provider:model or python:module:function. Repeat it to compare.  "
    "[default: the spec's, else all recorded]",
)
@click.option(
    "--rubric",
    multiple=True,
    help="What a passing answer must do, where the spec does not say. Repeat it to compare.",
)
@click.option(
    "--prompt-file",
    multiple=True,
    type=FILE,
    help="Your own prompt, with {question} and {answer}. Repeat it to compare.",
)
@click.option("--repeats", "-r", **COUNT, help="Verdicts per answer.  [default: 3, or all stored]")
@click.option("--offline", is_flag=True, help="Use stored verdicts only; never ask a judge.")
@click.option(
    "--plant", is_flag=True, help="Also judge wrong and harmless copies of right answers."
)
@click.option(
    "--scale",
    multiple=True,
    metavar="[NAME=]SCALE",
    help="What the judge gives: a range such as 1-5, categories, or pairwise.  "
    "[default: as imported, else pass or fail]",
)
@click.option(
    "--pass-at",
    multiple=True,
    metavar="[NAME=]NUMBER",
    help="Try this cut-off: scores at or above it pass.",
)
@click.option(
    "--pass-below",
    multiple=True,
    metavar="[NAME=]NUMBER",
    help="Try this cut-off: scores below it pass.",
)
@click.option("--pass-values", multiple=True, metavar="[NAME=]A,B", help="These categories pass.")
@click.option("--criterion", metavar="NAME", help="Audit only this criterion.")
@click.option(
    "--level",
    type=click.Choice(LEVELS),
    help="What the judge rates: an answer, an answer with its tool calls, one step, or a session.",
)
@click.option("--dataset", multiple=True, metavar="NAME", help="Audit these answers.")
@click.option("--answers", type=FILE, help="Audit the answers in a `test --format json` file.")
@click.option("--baseline-dir", type=FOLDER, help="Audit the goldens in this folder.")
@click.option("--live", is_flag=True, help="Audit fresh answers from the spec's agent.")
@click.option(
    "--since", metavar="WHEN", help="Audit only answers since a date, or a period such as 7d."
)
@click.option("--sample", **COUNT, help="Audit this many answers, the labelled ones first.")
@click.option("--labels", multiple=True, type=FILE, help="A file of labels: a table, YAML or JSON.")
@click.option("--label-name", metavar="NAME", help="Compare the judge with these stored labels.")
@click.option("--to-label", **COUNT, help="Write this many answers to label to the -o file.")
@click.option("--by", type=click.Choice(GROUPINGS), help="Also give the figures for each group.")
@click.option(
    "--epsilon",
    type=float,
    default=DEFAULT_EPSILON,
    show_default=True,
    help="How far the judge may trail a rater and still stand in for them.",
)
@click.option(
    "--target-width",
    type=float,
    default=DEFAULT_TARGET_WIDTH,
    show_default=True,
    help="Say how many labels narrow the corrected pass rate's interval to this.",
)
@click.option(
    "--require",
    type=click.Choice(["trustworthy"], case_sensitive=False),
    help="Exit 1 for any lesser verdict.",
)
@click.option("--max-cost", type=float, metavar="USD", help="The most to spend on judge calls.")
@click.option("--workers", "-w", **COUNT, default=4, show_default=True, help="Calls at once.")
@click.option("--temperature", metavar="NUMBER|none", help="The judge's temperature.  [default: 0]")
@click.option("--max-tokens", **COUNT, help="The longest reply.  [default: 4096]")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="The time limit of each call.  [default: 120]"
)
@shared.config_option
@shared.store_option
@output_options("html", "junit", "github")
@shared.yes_option
def command(
    *,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
    **flags: Any,
) -> None:
    """Find out whether an LLM judge can be believed.

    Compares its verdicts with checks, labels, planted errors and its own repeats. Exits 1 if it is
    UNRELIABLE, and 2 if it could not be measured.

    \b
    Examples:
      ciagent judge-audit --offline
      ciagent judge-audit --judge openai:gpt-4o-mini --rubric "Is correct" --repeats 5 --plant
      ciagent judge-audit --to-label 50 -o sheet.csv
      ciagent judge-audit --pass-at 4 --since 30d --by week
    """
    from ciagent.audit.audit_judge import run_audit
    from ciagent.audit.flags import options_from_flags
    from ciagent.report.audit.formats import audit_report
    from ciagent.store import Store

    sheet = None
    if flags["to_label"]:
        sheet, output = output.path, replace(output, path=None)
    spec_file = _spec(spec_path)
    load_env(*([spec_file.path.parent] if spec_file else []))
    options = options_from_flags(spec_file=spec_file, sheet=sheet, **flags)
    options = replace(options, keep_answers=output.format == "html", watch_agent=_watch_agent)
    confirm = not yes and flags["max_cost"] is None
    with shared.watching_judge(options, "Judging", confirm=confirm) as options:
        audit = run_audit(Store(store_path), options)
    output.show(audit_report(audit))
    sys.exit(audit.exit_code)


def _watch_agent(run_options: Any) -> Any:
    from ciagent.cli.run_options import watching

    return watching(run_options, resumable=False)


def _spec(path: Path | None) -> "SpecFile | None":
    # Importing the spec's models takes as long as auditing a small store.
    if path is None and not any(Path().glob("*_spec.yaml")):
        return None
    from ciagent.core.spec.load import find_spec

    return find_spec(path)
