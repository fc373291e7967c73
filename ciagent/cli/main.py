"""The `ciagent` command. A subcommand's module loads only when it runs, so `--help` is instant."""

import gc
import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from ciagent.cli.output import report_error
from ciagent.cli.shared import Exit
from ciagent.cli.streams import ignore_closed_pipes
from ciagent.cli.usercode import leave_despite_threads
from ciagent.core.errors import CiagentError, RefusedError, unexpected_error
from ciagent.core.version import __version__

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# section -> name -> (module in `commands`, summary)
SECTIONS = {
    "Main commands": {
        "import": ("import_", "Read traces or a table of results into the store."),
        "mine-checks": ("mine_checks", "Find wrong facts in answers, and mine checks."),
        "judge-audit": ("judge_audit", "Find out whether an LLM judge can be believed."),
        "judge-align": ("judge_align", "Improve a judge, and prove the gain on held-out labels."),
        "trend": ("trend", "See whether the agent or the judge has changed over time."),
    },
    "Run the agent": {
        "test": ("test", "Run the spec's queries, and name the cause of each flip."),
        "eval": ("eval_", "Run each query once, without goldens."),
        "stability": ("stability", "Report the flips in stored or imported attempts."),
        "simulate": ("simulate", "Put scripted or simulated users in front of the agent."),
        "evaluate": ("evaluate", "Score stored or imported conversations, without the agent."),
        "simulate-evaluate": ("simulate_evaluate", "Run an ArkSim config.yaml."),
        "rehearse": ("rehearse", "Change a copy of the agent's files, and ask it there."),
    },
    "Guard against regressions": {
        "record": ("record", "Keep the agent's passing answers as goldens."),
        "save": ("save", "Keep a trace file as a golden."),
        "baselines": ("baselines", "List the goldens."),
        "diff": ("diff", "Compare two versions or two runs, and say whether it is noise."),
        "stage": ("stage", "Look through the failures of earlier runs."),
        "promote": ("promote", "Turn a failure or a production trace into a gate."),
        "world": ("world", "Freeze what tools returned, and mutate it."),
        "atlas": ("atlas", "Run or copy small cases of known failure modes."),
    },
    "Look at results": {
        "sql": ("sql", "Query the store."),
        "export": ("export", "Write the store as date-partitioned Parquet."),
        "report": ("report", "Show a stored run or audit again, in any format."),
        "ui": ("ui", "Browse, label and review in a browser."),
    },
    "Set up": {
        "demo": ("demo", "Try the main commands on a bundled example, offline."),
        "init": ("init", "Write a first spec, an adapter and a CI workflow."),
        "examples": ("examples", "List the example projects, or copy one."),
        "bootstrap": ("bootstrap", "Turn a list of questions into a spec with goldens."),
        "validate": ("validate", "Check a spec without running anything."),
        "calibrate": ("calibrate", "Set each query's budgets from what it really uses."),
        "doctor": ("doctor", "Check the set-up, and name each fix."),
        "mcp": ("mcp", "Serve these commands to a coding agent."),
        "completion": ("completion", "Print a shell's completion script."),
    },
}
_ALIASES = {"generate-checks": "mine-checks"}
_MODULES = {name: entry[0] for section in SECTIONS.values() for name, entry in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _MODULES.get(_ALIASES.get(cmd_name, cmd_name))
        return import_module(f"ciagent.cli.commands.{module}").command if module else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), e[1]) for name, e in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        # click would load every command to read its summary.
        return [
            CompletionItem(name, help=summary)
            for section in SECTIONS.values()
            for name, (_, summary) in section.items()
            if name.startswith(incomplete)
        ] + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            click.echo("Interrupted.", err=True)
            ctx.exit(Exit.INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except CiagentError as error:
            report_error(error)
            if isinstance(error, RefusedError):
                ctx.exit(Exit.GATE_FAILED)
        except Exception as error:
            # Python's own exit code 1 would read as a failed gate.
            if os.environ.get("CIAGENT_DEBUG"):
                raise
            report_error(unexpected_error(error))
        raise click.exceptions.Exit(Exit.NOT_MEASURED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="ciagent %(version)s")
def cli() -> None:
    """Find out whether your agent's evals can be believed."""


def main() -> None:
    ignore_closed_pipes()
    # A run makes many long-lived objects without cycles. At the default threshold, the garbage
    # collector takes a fifth of its time.
    gc.set_threshold(100_000)
    try:
        cli(prog_name="ciagent")
    except SystemExit as ended:
        gc.freeze()  # or Python would search every object for cycles again as it exits
        leave_despite_threads(int(ended.code or 0))
        raise
