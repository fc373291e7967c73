from pathlib import Path
from typing import TYPE_CHECKING

import click

from ciagent.cli import golden_options, run_options, shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import FILE
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env

if TYPE_CHECKING:
    from ciagent.core.turn import Turn


@click.command("bootstrap")
@click.option(
    "--queries",
    "queries_path",
    type=FILE,
    help="One question a line; or a table, JSON or YAML.  [default: type them]",
)
@click.option("--adapter", metavar="MODULE:FUNCTION", help="The agent.  [default: the spec's]")
@click.option(
    "--agent", "-a", metavar="NAME", help="Its name.  [default: the spec's, else my-agent]"
)
@click.option(
    "--output",
    "-o",
    "--config",
    "-c",
    "spec_path",
    type=FILE,
    help="The spec to write, or to add to.  [default: ciagent_spec.yaml]",
)
@click.option(
    "--baseline-dir",
    metavar="DIR",
    help="The goldens' folder, relative to the spec.  [default: the spec's, else ./baselines]",
)
@golden_options.redact_option
@run_options.workers_option
@shared.store_option
@output_options(to_file=False)
@shared.yes_option
def command(
    *,
    queries_path: Path | None,
    adapter: str | None,
    agent: str | None,
    spec_path: Path | None,
    baseline_dir: str | None,
    no_redact: bool,
    workers: int,
    store_path: Path | None,
    output: Output,
    yes: bool,
) -> None:
    """Ask the agent a list of questions, and keep them as a spec with goldens.

    In a terminal you accept or decline each answer; --yes accepts them all. Exits 2 if a question
    got no answer. The same command then asks only the questions that still have no golden.

    \b
    Example:
      ciagent bootstrap --adapter my_agent:answer --queries questions.txt --yes
    """
    from ciagent.core.spec.load import usual_spec_path
    from ciagent.report.goldens import render_golden_batch
    from ciagent.run.options import RunOptions
    from ciagent.store import Store
    from ciagent.workflows.setup import bootstrap
    from ciagent.workflows.setup.questions import read_questions

    if not shared.can_prompt() and not (yes and queries_path):
        hint = "Give --queries FILE and --yes, and read the goldens afterwards."
        raise CiagentError("there is no terminal in which to review the answers", hint=hint)
    entries = read_questions(queries_path) if queries_path else _typed_questions()
    path = spec_path or usual_spec_path()
    planned = bootstrap.plan(
        path, entries, adapter=adapter, agent=agent, baseline_dir=baseline_dir, redact=not no_redact
    )
    load_env(path.parent)
    options = RunOptions(command="record", workers=workers)
    with run_options.watching(options, resumable=False):
        answers = bootstrap.ask_agent(Store(store_path), planned, options)
    batch = bootstrap.keep(planned, answers, lambda turn: yes or _review(turn))
    output.emit(batch, render_golden_batch)
    golden_options.exit_for(batch)


def _typed_questions() -> list[dict[str, str]]:
    def ask() -> str:
        return str(click.prompt("Question", default="", show_default=False, err=True)).strip()

    shared.warn("Type questions that your users ask. An empty line ends the list.")
    questions = dict.fromkeys(iter(ask, ""))
    if not questions:
        raise CiagentError("no question was given", hint="Type some, or give --queries FILE.")
    return [{"query": question} for question in questions]


def _review(turn: "Turn") -> bool:
    tools = ", ".join(use.name for use in turn.tools or ())
    shared.warn(f"\n{turn.question}\n→ {turn.answer}" + f"\nTools: {tools}" * bool(tools))
    return click.confirm("Is it right?", default=True, err=True)
