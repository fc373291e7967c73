from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ciagent.cli import golden_options, replay_options, shared
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output, output_options
from ciagent.cli.usercode import user_code
from ciagent.core.errors import CiagentError, RefusedError

if TYPE_CHECKING:
    from ciagent.workflows.regressions.staging import StagingArea

_CHECKS = {
    "--fact": ("correctness", "facts", "A right answer states this value."),
    "--expected-in-answer": ("correctness", "expected_in_answer", "A right answer has this text."),
    "--not-in-answer": ("correctness", "not_in_answer", "A right answer lacks this text."),
    "--forbidden-tool": ("path", "forbidden_tools", "The last turn must not call this tool."),
    "--rubric": ("correctness", "llm_judge", "The spec's judge must pass it by this rule."),
}


@click.command("promote", cls=GroupedCommand)
@click.argument("name", metavar="[ID]", required=False)
@click.option("--xfail", is_flag=True, help="A known bug: its replay exits 0 until it is flipped.")
@click.option("--flip", is_flag=True, help="Turn an xfail golden, by path or name, into a gate.")
@click.option("--force", is_flag=True, help="Promote it even where that would be refused.")
@shared.together(
    *(
        click.option(flag, field, multiple=True, metavar="TEXT", help=meaning)
        for flag, (_, field, meaning) in _CHECKS.items()
    )
)
@click.option("--freeze", is_flag=True, help="Freeze its tool calls too, and replay against them.")
@replay_options.world_option
@golden_options.redact_option
@golden_options.folder_option
@shared.config_option
@shared.store_option
@replay_options.staged_dir_option
@output_options()
@shared.yes_option
def command(
    *,
    name: str | None,
    xfail: bool,
    flip: bool,
    force: bool,
    freeze: bool,
    world: Path | None,
    no_redact: bool,
    baseline_dir: Path | None,
    spec_path: Path | None,
    store_path: Path | None,
    staged_dir: Path | None,
    output: Output,
    yes: bool,
    **written: tuple[str, ...],
) -> None:
    """Turn a staged failure or an imported trace into a golden that fails until the bug is fixed.

    Nothing is written unless the redacted golden, read back, still fails. Exits 1 if it is refused.

    \b
    Examples:
      ciagent promote 20260105T093000-1a2b3c4d
      ciagent promote TRACE_ID --not-in-answer "90 days" --freeze --xfail
      ciagent promote --flip send-it-back
    """
    from ciagent.report.stage import render_promoted
    from ciagent.workflows.regressions import promote as promoting

    area = replay_options.open_area(spec_path, store_path, staged_dir)
    checks: dict[str, dict[str, Any]] = {}
    for layer, field, _ in _CHECKS.values():
        if values := [{"rule": text} if field == "llm_judge" else text for text in written[field]]:
            checks.setdefault(layer, {})[field] = values
    if flip:
        if xfail or freeze or world or checks:
            hint = "Leave out --xfail, --freeze, --world and any checks."
            raise CiagentError("--flip only turns an xfail golden into a gate", hint=hint)
        path = promoting.flip(area, name, baseline_dir)
        line = f"{path} is now a gate: its replay exits 1 if the bug comes back."
        output.emit_lines({"flipped": path}, line)
        return
    promotion = promoting.Promotion(
        xfail=xfail,
        force=force,
        confirm=lambda question: yes or (shared.can_prompt() and click.confirm(question, err=True)),
        checks=checks,
        freeze=freeze,
        world=world,
        redact=False if no_redact else None,
        baseline_dir=baseline_dir,
    )
    name = name or _pick(area, force=force, may_ask=not yes)
    with user_code():  # a judge may be the user's function
        promoted = promoting.promote(area, name, promotion)
    render = partial(render_promoted, flags=replay_options.same_flags(["spec_path"]))
    output.emit(promoted, render)


def _pick(area: "StagingArea", *, force: bool, may_ask: bool) -> str:
    from ciagent.report.terminal import excerpt
    from ciagent.workflows.regressions.promote import candidates

    found = candidates(area, force=force)
    if not found:
        raise RefusedError(
            "nothing is staged", hint="Run `ciagent test --runs 3`, or name an imported trace."
        )
    if len(found) == 1:
        return found[0].id
    if not (may_ask and shared.can_prompt()):
        raise CiagentError(
            f"{len(found):,} scenarios have staged failures",
            hint=f"Name one from `ciagent stage list`, such as {found[0].short_id}.",
        )
    for number, entry in enumerate(found, 1):
        shared.warn(f"{number:3}  {entry.classification:12} {excerpt(entry.title, 70)}")
    chosen: int = click.prompt("Promote", type=click.IntRange(1, len(found)), err=True)
    return found[chosen - 1].id
