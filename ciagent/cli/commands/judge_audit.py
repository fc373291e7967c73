import math
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ciagent.audit.options import AuditOptions
from ciagent.cli import shared
from ciagent.cli.shared import Exit
from ciagent.cli.usercode import user_code
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile
    from ciagent.judge.calls import CostEstimate
    from ciagent.report.html.page import Page
    from ciagent.store import Store

_FILE = click.Path(dir_okay=False, path_type=Path)
_POSITIVE = click.IntRange(min=1)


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
    "--repeats",
    "-r",
    type=_POSITIVE,
    metavar="N",
    help="Verdicts per answer.  [default: 3, or all stored]",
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
@click.option("--live", is_flag=True, help="Audit fresh answers from the spec's agent.")
@click.option(
    "--sample",
    type=_POSITIVE,
    metavar="N",
    help="Audit this many answers, the labelled ones first.",
)
@click.option(
    "--labels", "label_files", multiple=True, type=_FILE, help="Labels: YAML, JSON, CSV or xlsx."
)
@click.option("--label-name", metavar="NAME", help="Hold the judge against these stored labels.")
@click.option(
    "--to-label",
    type=_POSITIVE,
    metavar="N",
    help="Write this many answers to label to the -o file.",
)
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
    "--workers",
    "-w",
    type=_POSITIVE,
    metavar="N",
    default=4,
    show_default=True,
    help="Calls at once.",
)
@click.option("--temperature", metavar="NUMBER|none", help="The judge's temperature.  [default: 0]")
@click.option(
    "--max-tokens", type=_POSITIVE, metavar="N", help="The longest reply.  [default: 4096]"
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    callback=_amount,
    metavar="SECONDS",
    help="The deadline of each call.  [default: 120]",
)
@shared.config_option
@shared.store_option
@shared.format_option("html")
@shared.output_option
@shared.yes_option
def command(
    *,
    spec_path: Path | None,
    store_path: Path | None,
    output_format: str,
    output: Path | None,
    yes: bool,
    live: bool,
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
    spec_file, store = _spec(spec_path), Store(store_path)
    load_env(*([spec_file.path.parent] if spec_file else []))
    live_ids = _answer_live(store, spec_file, choices) if live else None
    with user_code(), ExitStack() as bar:
        show = []

        def approve(quote: "CostEstimate") -> None:
            shared.announce_calls(quote, confirm=not yes and choices["max_cost_usd"] is None)
            show.append(bar.enter_context(progress("Judging", "calls")))

        options = AuditOptions(
            spec_file=spec_file,
            live_ids=live_ids,
            settings=_settings(prompt_file, temperature, max_tokens, timeout),
            sheet=sheet,
            keep_answers=output_format == "html",
            approve=approve,
            progress=lambda done, total: show[0](done, total),
            **choices,
        )
        audit = run_audit(store, options)

    def page() -> "Page":
        from ciagent.audit.listing import list_answers
        from ciagent.report.html.audit import audit_page

        return audit_page(audit, list_answers(store, audit, spec_file.spec if spec_file else None))

    shared.emit(audit, render_audit, output_format, output, page)

    verdicts = {judge.verdict for judge in audit.report.judges or [audit.report]}
    lesser = verdicts - {Verdict.TRUSTWORTHY, Verdict.ERROR}
    if Verdict.UNRELIABLE in verdicts or (require and lesser):
        sys.exit(Exit.GATE_FAILED)
    sys.exit(Exit.NOT_MEASURED if Verdict.ERROR in verdicts else Exit.DONE)


def _answer_live(
    store: "Store", spec_file: "SpecFile | None", choices: dict[str, Any]
) -> list[str]:
    from ciagent.cli.run_options import watching
    from ciagent.core.spec.load import require_spec
    from ciagent.run.options import RunOptions
    from ciagent.run.suite.execute import fresh_answers

    if any(choices[name] for name in ("datasets", "answers_file", "baseline_dir", "offline")):
        raise CiagentError("--live takes no --dataset, --answers, --baseline-dir or --offline")
    spec_file = spec_file or require_spec(None)
    options = RunOptions(
        command="judge-audit", workers=choices["workers"], judges=choices["judges"]
    )
    with watching(options, resumable=False):
        trace_ids, problems = fresh_answers(store, spec_file, options, choices["sample"])
    if problems:
        said = f"The agent gave no answer to {len(problems):,} of the queries; first: {problems[0]}"
        if not trace_ids:
            raise CiagentError(said, hint="`ciagent test` shows each cause.")
        shared.warn(said)
    return trace_ids


def _spec(path: Path | None) -> "SpecFile | None":
    # Loading the spec's models takes as long as auditing a small store.
    if path is None and not any(Path().glob("*_spec.yaml")):
        return None
    from ciagent.core.spec.load import find_spec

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
