"""Staged failures and promotions on the console."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from ciagent.agents.world.calls import shown_arguments
from ciagent.core.messages import result_text
from ciagent.core.upstream.conversations import Envelope
from ciagent.report.terminal import count, excerpt, printable, say
from ciagent.workflows.regressions.promote import Promoted
from ciagent.workflows.regressions.staging import CLASSES, POINT_AT_THE_AGENT, Staged, group_by_bug
from ciagent.workflows.regressions.verify import Verified

_MARKS = {True: "✓", False: "✗", None: "!"}
_MAX_MARKS = 30


def next_step(entry: Staged, flags: str = "") -> str:
    verb = "promote" if entry.classification in POINT_AT_THE_AGENT else "stage verify"
    return f"ciagent {verb} {entry.short_id}{flags}"


def staged_note(staged: Sequence[Staged], flags: str) -> str:
    classes = Counter(entry.classification for entry in staged)
    said = ", ".join(f"{number:,} {name}" for name, number in classes.items())
    alone = len(group_by_bug(staged)) == 1
    command = next_step(staged[0], flags) if alone else f"ciagent stage list{flags}"
    return f"Staged {count(len(staged), 'failure')} ({said}). Next: {command}"


def _marks(entry: Staged) -> str:
    if len(entry.verdicts) > _MAX_MARKS:
        return f"{entry.verdicts.count(False)} of {len(entry.verdicts)} failed"
    return "".join(_MARKS[verdict] for verdict in entry.verdicts)


def render_list(entries: Sequence[Staged], console: Console, flags: str = "") -> None:
    if not entries:
        say(console, ["Nothing is staged. `ciagent test` and `simulate` stage what fails."])
        return
    for name, bugs in groupby(group_by_bug(entries), key=lambda alike: alike[0].classification):
        console.print(Text.assemble((printable(name), "bold"), f": {CLASSES.get(name, 'unknown')}"))
        for alike in bugs:
            first = alike[0]
            say(console, [f"  {_marks(first)}  {excerpt(first.title, 80)}"])
            say(console, [f"      {excerpt(first.summary, 200)}"])
            say(console, (f"      {entry.id}" for entry in alike), "dim")
        console.print()
    say(console, [f"Next: {next_step(entries[0], flags)}"])


def render_entry(entry: Staged, envelope: Envelope, console: Console, flags: str = "") -> None:
    say(console, [excerpt(entry.title, 200)], "bold")
    facts = [
        f"{entry.id}, staged by {entry.source or 'a file'} on {entry.staged_at:%Y-%m-%d %H:%M} UTC",
        f"{_marks(entry)}  {entry.classification}: {CLASSES.get(entry.classification, 'unknown')}",
    ]
    if entry.flip_source:
        facts.append(f"{entry.flip_source}: {excerpt(entry.flip_reason or '', 300)}")
    if not entry.reasons:
        facts.append(f"Why: {excerpt(entry.summary, 500)}")
    say(console, [*facts, ""])
    for number, turn in enumerate(envelope.recorded_turns(), 1):
        say(console, [f"{number}. user: {excerpt(turn.question or '', 2000)}"])
        for use in turn.tools or ():
            gave = use.error or ("unknown" if use.result is None else result_text(use.result))
            called = f"{use.name}({shown_arguments(use.arguments or {})})"
            say(console, [f"   {excerpt(called, 200)} → {excerpt(gave, 200) or 'nothing'}"], "dim")
        say(console, [f"   agent: {excerpt(turn.answer or '(no answer)', 2000)}"])
        say(console, (f"   Why: {excerpt(why, 500)}" for why in entry.reasons_at(number)), "red")
    console.print()
    say(console, ["It has been promoted." if entry.mark else f"Next: {next_step(entry, flags)}"])


def verified_lines(verified: Verified, flags: str = "") -> list[str]:
    before, after = verified.before, verified.after
    if not verified.reclassified:
        return [f"It stays {before.classification}: these runs do not show whether it fails."]
    if False not in after.verdicts:
        return [
            f"It did not fail again, so it is {after.classification}.",
            f"If it is fixed: ciagent promote {after.short_id} --force{flags}",
        ]
    changed = f"was {before.classification}, and is now"
    verb = "stays" if before.classification == after.classification else changed
    lines = [f"It {verb} {after.classification}: {CLASSES[after.classification]}."]
    is_ready = after.classification in POINT_AT_THE_AGENT
    return lines + [f"Next: {next_step(after, flags)}"] * is_ready


def render_promoted(promoted: Promoted, console: Console, flags: str = "") -> None:
    kind = "a known bug (xfail)" if promoted.lifecycle == "xfail" else "a gate"
    say(console, [f"Promoted as {kind}: {promoted.promoted}"], "bold")
    if promoted.failures:
        say(console, ["Its recorded turns fail these checks:"])
        say(console, (f"  {excerpt(reason, 300)}" for reason in promoted.failures))
    say(console, [f"It replays against {promoted.world}"] * bool(promoted.world))
    say(console, (f"Note: {note}" for note in promoted.notes))
    say(console, (f"Warning: {warning}" for warning in promoted.warnings), "yellow")
    say(console, [f"Next: {promoted.next_command}{flags}"])
