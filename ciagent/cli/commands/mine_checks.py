import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ciagent.cli import shared
from ciagent.core.errors import CiagentError

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile
    from ciagent.mine.kb import KnowledgeBase
    from ciagent.mine.mining import Choice, Mining


@click.command("mine-checks")
@click.option(
    "--kb",
    "kb_path",
    type=click.Path(path_type=Path),
    help="The knowledge base: a folder or a file.  [default: the spec's `kb`, else kb/]",
)
@click.option("--dry-run", is_flag=True, help="Show the result, and write nothing.")
@click.option("--facts", "list_facts", is_flag=True, help="List the knowledge base's hard facts.")
@click.option("--check", is_flag=True, help="Exit 1 if a mined check has gone stale.")
@click.option("--traces", is_flag=True, help="Screen the stored answers. Needs no spec.")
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
@shared.config_option
@shared.store_option
@shared.format_option("html")
@shared.output_option
@shared.yes_option
def command(
    kb_path: Path | None,
    dry_run: bool,
    list_facts: bool,
    check: bool,
    traces: bool,
    llm: str | None,
    baseline_dir: Path | None,
    spec_path: Path | None,
    store_path: Path | None,
    output_format: str,
    output: Path | None,
    yes: bool,
) -> None:
    """Turn a knowledge base's hard facts into checks of the spec's queries, without a model.

    A check is validated if the query's reference answers pass it, and fail it once the value is
    changed. In a terminal you review each one; --yes accepts the validated ones.

    \b
    Examples:
      ciagent mine-checks --kb docs --dry-run
      ciagent mine-checks --check
      ciagent mine-checks --traces
    """
    from ciagent import mine
    from ciagent.core.spec.load import find_spec
    from ciagent.mine.kb import read_kb
    from ciagent.report import mine as report
    from ciagent.report.html import mine as pages
    from ciagent.report.progress import progress
    from ciagent.store import Store
    from ciagent.store.checks import replace_facts

    if list_facts + check + traces + (llm is not None) > 1:
        raise CiagentError("--facts, --check, --traces and --llm do not combine", hint="Give one.")
    spec_file = None if kb_path and (list_facts or traces) else find_spec(spec_path)
    if spec_file is None and not (list_facts or traces):
        raise CiagentError(
            "there is no ciagent_spec.yaml here",
            hint="`ciagent import --golden` writes one from the stored traces, and `ciagent init` "
            "a new one. Or name one with --config; --facts and --traces need none.",
        )
    kb_path = kb_path or _usual_kb(spec_file)
    if kb_path is None and not traces:
        raise CiagentError("no knowledge base was found", hint="Name its folder with --kb.")
    kb = read_kb(kb_path) if kb_path else None
    store = Store(store_path)
    code = shared.Exit.DONE
    if traces:
        with progress("Screening", "answers") as show:
            screening = mine.screen_store(store, kb, save=not dry_run, progress=show)
        page = partial(pages.screening_page, screening)
        shared.emit(screening, report.render_screening, output_format, output, page)
    elif kb and list_facts:
        show_facts, page = partial(report.render_facts, kb), partial(pages.facts_page, kb)
        shared.emit(_FactListing(kb), lambda _, to: show_facts(to), output_format, output, page)
    elif kb and spec_file and check:
        staleness = mine.find_stale(spec_file, kb)
        page = partial(pages.staleness_page, staleness)
        shared.emit(staleness, report.render_staleness, output_format, output, page)
        code = shared.Exit.NOT_MEASURED if staleness.unknown else code
        sys.exit(shared.Exit.GATE_FAILED if staleness.stale else code)
    elif kb and spec_file:
        model = None if llm is None else llm or _default_model(spec_file)
        mining = mine.mine_checks(
            spec_file, kb, store=store, baseline_dir=baseline_dir, model=model
        )
        reviewing = not (dry_run or yes) and shared.can_prompt()
        reviewing &= bool(mining.new(mine.Standing.VALIDATED, mine.Standing.UNVALIDATED))
        if reviewing:
            mining.write(_review(mining))
        elif yes and not dry_run:
            mining.write(mining.new(mine.Standing.VALIDATED))
        render = report.render_after_review if reviewing and not output else report.render_mining
        shared.emit(mining, render, output_format, output, partial(pages.mining_page, mining))
        code = shared.Exit.NOT_MEASURED if mining.model_errors else code
    if kb and not dry_run:
        try:
            replace_facts(store, str(kb.root.resolve()), [fact.to_json() for fact in kb.facts])
        except CiagentError as error:  # the job itself is done, and has been reported
            shared.warn(f"The `facts` view was not updated: {error}")
    sys.exit(code)


@dataclass(frozen=True)
class _FactListing:
    kb: "KnowledgeBase"

    def to_json(self) -> dict[str, Any]:
        return {"kb": self.kb.summary(), "facts": [fact.to_json() for fact in self.kb.facts]}


def _usual_kb(spec_file: "SpecFile | None") -> Path | None:
    from ciagent.mine.kb import usual_kb

    if spec_file and spec_file.spec.kb:
        return spec_file.resolve(spec_file.spec.kb)
    return usual_kb(spec_file.path.parent if spec_file else Path())


def _default_model(spec_file: "SpecFile") -> str:
    config = spec_file.spec.judge_config
    if config is None or config.model is None:
        raise CiagentError("--llm names no model", hint="Write --llm provider:model.")
    return config.model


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
