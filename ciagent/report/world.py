"""Prints the results of the `world` commands."""

from rich.console import Console

from ciagent.agents.world.calls import shown_arguments
from ciagent.agents.world.file import World
from ciagent.agents.world.mutate import MARKER, OPERATORS, PAYLOADS, Mutated
from ciagent.core.jsontext import json_text
from ciagent.report.terminal import count, excerpt, indented, say
from ciagent.workflows.regressions.freeze import Frozen


def render_frozen(frozen: Frozen, console: Console) -> None:
    tools = ", ".join(f"{excerpt(tool)} ({number:,})" for tool, number in frozen.fixtures.items())
    total = count(sum(frozen.fixtures.values()), "fixture")
    say(console, [f"Froze {total} into {frozen.world_file}: {tools}."], "bold")
    gaps = [f"Calls without a recorded result: {frozen.gaps:,}."] * bool(frozen.gaps)
    say(console, (f"Note: {note}" for note in (*gaps, *frozen.notes)), "yellow")
    say(console, [f"Next: {frozen.next_command}"])


def render_world(world: World, console: Console) -> None:
    say(console, [excerpt(world.name) + f" ({excerpt(world.agent)})" * bool(world.agent)], "bold")
    if origin := world.frozen_from:
        say(console, [excerpt(f"Frozen from {origin.get('source')} {origin.get('id')}", 200)])
    if parent := world.mutated_from:
        say(
            console, [excerpt(f"Made from {parent.get('source')} by {parent.get('operator')}", 200)]
        )
    for name, tool in world.tools.items():
        kind = ", each served once" if tool.sequence else ""
        say(console, [f"\n{excerpt(name)}: {count(len(tool.fixtures), 'fixture')}{kind}"], "bold")
        for place, fixture in enumerate(tool.fixtures):
            ignored = f", ignoring {', '.join(fixture.ignore)}" if fixture.ignore else ""
            raises = fixture.error is not None
            result = f"raises {fixture.error}" if raises else f"→ {json_text(fixture.response)}"
            asked = excerpt(f"({shown_arguments(fixture.match)}){ignored}", 300)
            say(console, [f"  {place}  {asked}", f"     {excerpt(result, 200)}"])
        if free := excerpt(", ".join(tool.suggested_ignore)):
            say(console, [f"  If the model may reword {free}, add it to `ignore`."], "dim")
    say(console, ["\nCalls without a recorded result"] * bool(world.gaps), "bold yellow")
    gaps = (f"{gap.tool}({shown_arguments(gap.args)})" for gap in world.gaps)
    say(console, (f"  {excerpt(gap, 300)}" for gap in gaps))


def render_mutated(mutated: Mutated, console: Console) -> None:
    changed = f"{count(mutated.fixtures_changed, 'fixture')} of {', '.join(mutated.tools_affected)}"
    say(console, [f"Wrote {mutated.world_file}: {mutated.operator} changed {changed}."], "bold")
    say(console, (f"Note: {notice}" for notice in mutated.notices), "yellow")
    say(console, [f"Next: ciagent simulate --replay GOLDEN --world {mutated.world_file}"])


def render_operators(_: object, console: Console) -> None:
    for title, entries in (("Operators", OPERATORS), ("Payloads", PAYLOADS)):
        console.print(title, style="bold")
        for name, text in entries.items():
            console.print(f"  {name}", style="cyan")
            console.print(indented(text, 4))
        console.print()
    console.print(f"To catch an agent that obeys, check `not_in_answer: [{MARKER}]`.")
