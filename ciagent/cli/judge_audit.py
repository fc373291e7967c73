import math
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ciagent.audit.options import AuditOptions
from ciagent.cli import shared
from ciagent.cli.shared import Exit
from ciagent.errors import CiagentError

if TYPE_CHECKING:
    from ciagent.judge.asking import Quote
    from ciagent.specfile.load import SpecFile

_FILE = click.Path(dir_okay=False, path_type=Path)
_POSITIVE = click.IntRange(min=1)
_CONFIRM_ABOVE_USD = 1.0
_CONFIRM_ABOVE_CALLS = 1000


def _amount(ctx: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter("give a number, 0 or more.")
    return value


@click.command("judge-audit")
@click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="NAME",
    help="A recorded judge, provider:model or python:module:function. Repeat it to compare.  "
    "[default: the spec's, else all recorded]",
)
@click.option(
    "--rubric",
    "rubrics",
    multiple=True,
    help="What a passing answer must do, where the spec does not say. Repeat it to compare.",
)
@click.option("--prompt-file", type=_FILE, help="Your own prompt, with {question} and {answer}.")
@click.option(
    "--repeats", "-r", type=_POSITIVE, help="Verdicts per answer.  [default: 3, or all stored]"
)
@click.option("--offline", is_flag=True, help="Use stored verdicts only; never ask a judge.")
@click.option(
    "--plant", is_flag=True, help="Also judge wrong and harmless copies of right answers."
)
@click.option("--dataset", "datasets", multiple=True, metavar="NAME", help="Audit these answers.")
@click.option("--answers", "answers_file", type=_FILE, help="Audit a `test --format json` file.")
@click.option(
    "--baseline-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Audit the goldens in this folder.",
)
@click.option("--sample", type=_POSITIVE, help="Audit this many answers, the labelled ones first.")
@click.option(
    "--labels", "label_files", multiple=True, type=_FILE, help="Labels: YAML, JSON, CSV or xlsx."
)
@click.option("--label-name", metavar="NAME", help="Hold the judge against these stored labels.")
@click.option("--to-label", type=_POSITIVE, help="Write this many answers to label to the -o file.")
@click.option(
    "--by", type=click.Choice(["tag", "model", "week", "dataset"]), help="Split the figures."
)
@click.option(
    "--require",
    type=click.Choice(["trustworthy"], case_sensitive=False),
    help="Exit 1 for any lesser verdict.",
)
@click.option(
    "--max-cost", "max_cost_usd", type=float, callback=_amount, metavar="USD", help="Spend no more."
)
@click.option(
    "--workers", "-w", type=_POSITIVE, default=4, show_default=True, help="Calls at once."
)
@click.option("--temperature", metavar="NUMBER|none", help="The judge's temperature.  [default: 0]")
@click.option("--max-tokens", type=_POSITIVE, help="The longest reply.  [default: 4096]")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    callback=_amount,
    metavar="SECONDS",
    help="The deadline of each call.  [default: 120]",
)
@shared.config_option
@shared.store_option
@shared.format_option()
@shared.output_option
@shared.yes_option
def command(
    *,
    spec_path: Path | None,
    store_path: Path | None,
    output_format: str,
    output: Path | None,
    yes: bool,
    require: str | None,
    prompt_file: Path | None,
    temperature: str | None,
    max_tokens: int | None,
    timeout: float | None,
    **choices: Any,
) -> None:
    """Find out whether an LLM judge can be believed.

    Holds its verdicts against checks, labels, planted errors and its own repeats. Exits 1 if it is
    UNRELIABLE, and 2 if it could not be measured.

    \b
    Examples:
      ciagent judge-audit --offline
      ciagent judge-audit --judge openai:gpt-4o-mini --rubric "Is correct" --repeats 5 --plant
      ciagent judge-audit --to-label 50 -o sheet.csv
    """
    from ciagent.audit.run import run_audit
    from ciagent.audit.verdict import Verdict
    from ciagent.report.audit import render_audit
    from ciagent.report.progress import progress
    from ciagent.store import Store

    sheet, output = (output, None) if choices["to_label"] else (None, output)
    # A judge that is a function may print, which must not end up in the JSON.
    with redirect_stdout(sys.stderr), ExitStack() as bar:
        show = []

        def approve(quote: "Quote") -> None:
            _announce(quote, confirm=not yes and choices["max_cost_usd"] is None)
            show.append(bar.enter_context(progress("Judging", "calls")))

        options = AuditOptions(
            spec_file=_spec(spec_path),
            settings=_settings(prompt_file, temperature, max_tokens, timeout),
            sheet=sheet,
            approve=approve,
            progress=lambda done, total: show[0](done, total),
            **choices,
        )
        audit = run_audit(Store(store_path), options)
    shared.emit(audit, render_audit, output_format, output)

    verdicts = {judge.verdict for judge in audit.report.judges or [audit.report]}
    lesser = verdicts - {Verdict.TRUSTWORTHY, Verdict.ERROR}
    if Verdict.UNRELIABLE in verdicts or (require and lesser):
        sys.exit(Exit.GATE_FAILED)
    sys.exit(Exit.NOT_MEASURED if Verdict.ERROR in verdicts else Exit.DONE)


def _spec(path: Path | None) -> "SpecFile | None":
    # Loading the spec's models takes as long as auditing a small store.
    if path is None and not any(Path().glob("*_spec.yaml")):
        return None
    from ciagent.specfile.load import find_spec

    return find_spec(path)


def _settings(
    prompt_file: Path | None, temperature: str | None, max_tokens: int | None, timeout: float | None
) -> dict[str, Any]:
    settings: dict[str, Any] = {"max_tokens": max_tokens, "timeout_s": timeout}
    settings = {name: value for name, value in settings.items() if value is not None}
    if prompt_file:
        from ciagent.judge.prompt import read_template

        settings["template"] = read_template(prompt_file)
    if temperature is not None:
        number = temperature.replace(".", "", 1).isdecimal()
        if not number and temperature.lower() != "none":
            raise CiagentError(f"--temperature is {temperature!r}", hint="Give a number, or none.")
        settings["temperature"] = float(temperature) if number else None
    return settings


def _announce(quote: "Quote", *, confirm: bool) -> None:
    from ciagent.report.terminal import count

    if quote.cost_usd is None:
        cost, large = "price unknown", quote.calls > _CONFIRM_ABOVE_CALLS
    else:
        cost, large = f"about ${quote.cost_usd:.4f}", quote.cost_usd > _CONFIRM_ABOVE_USD
    shared.warn(f"Asking {', '.join(quote.judges)}: {count(quote.calls, 'call')}, {cost}.")
    if large and confirm and shared.can_prompt() and not click.confirm("Go on?", err=True):
        raise CiagentError("no call was made", hint="Ask less with --sample or --repeats.")
