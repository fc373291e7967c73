"""Prints the result of `judge-align`, and builds its HTML page."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ciagent.audit.align.result import Alignment, AlignOutcome
from ciagent.audit.align.triage import Triage
from ciagent.report.terminal import count, excerpt, printable

if TYPE_CHECKING:
    from ciagent.report.html.page import Page

_STYLES = {AlignOutcome.IMPROVED: "bold green"}
_TONES = {AlignOutcome.IMPROVED: "pass", AlignOutcome.MORE_LABELS: "warn"}


def render_alignment(result: Alignment, console: Console) -> None:
    style = _STYLES.get(result.outcome, "bold yellow")
    console.print(Text.assemble((result.outcome, style), "  ", excerpt(result.judge)))
    for sentence in _lead(result):
        console.print(printable(sentence))
    for headings, rows in filter(lambda table: table[1], _tables(result)):
        table = Table(*headings, box=None, pad_edge=False)
        for column in table.columns[1:]:
            column.justify = "right"
        for row in rows:
            table.add_row(*map(Text, row))
        console.print()
        console.print(table)
    if result.triage:
        console.print("\n" + _triage(result.triage))
    if result.prompt:
        console.print("\nThe new prompt, to paste into Langfuse or LangSmith:", style="bold")
        console.print(printable(result.prompt), soft_wrap=True)
    console.print()
    for warning in result.warnings:
        console.print(printable(warning), style="yellow")
    for note in _notes(result):
        console.print(printable(note), style="dim")
    console.print(f"Next: {printable(result.next_step)}", soft_wrap=True)


def alignment_page(result: Alignment) -> "Page":
    from ciagent.report.html.page import Page

    context = {
        "result": result,
        "tone": _TONES.get(result.outcome, "skip"),
        "lead": _lead(result),
        "tables": [table for table in _tables(result) if table[1]],
        "triage": result.triage and _triage(result.triage),
        "notes": _notes(result),
    }
    return Page(f"Alignment of {result.judge}", "alignment.html", context)


def _lead(result: Alignment) -> list[str]:
    if result.change is None:
        return [result.summary]
    return [result.change if result.improved else f"Tried: {result.change}", result.summary]


def _tables(result: Alignment) -> list[tuple[list[str], list[list[str]]]]:
    """Return the headings and the rows of the held-out table and of the working table."""
    held_out = result.held_out
    sides = {"Original": held_out.before}
    if result.change:
        sides["Aligned" if result.improved else "Candidate"] = held_out.after
    measures = {
        "Cohen's κ": ("cohens_kappa", ".2f"),
        "Agrees with labels": ("label_agreement", ".1%"),
        "Wrong answers passed": ("false_pass_rate", ".1%"),
        "Right answers failed": ("false_fail_rate", ".1%"),
    }
    figures = [
        [title, *(format(getattr(side, name), style) for side in sides.values())]
        for title, (name, style) in measures.items()
        if getattr(held_out.before, name) is not None
    ]
    if planted := result.planted:
        caught = (planted.caught_before, planted.caught_after)
        figures.append(["Planted errors caught", *(f"{n} of {planted.errors}" for n in caught)])
    tried = [
        [each.method, f"{each.before.cohens_kappa or 0:.2f}", f"{each.after.cohens_kappa or 0:.2f}"]
        for each in result.tried
    ]
    return [
        ([f"Held out ({count(held_out.answers, 'answer')})", *sides], figures),
        (
            [f"Tried on {count(result.working_answers, 'other answer')}", "κ before", "κ after"],
            tried,
        ),
    ]


def _triage(triage: Triage) -> str:
    target, agreement = f"{triage.target_agreement:.0%}", triage.agreement
    if agreement is None or agreement.interval is None:
        return (
            f"These labels show no group of verdicts that is safe to accept at {target} agreement."
        )
    low, high = agreement.interval
    measured = f"agree with {agreement.value:.1%} of held-out labels ({low:.1%} to {high:.1%})"
    if not triage.confirmed:
        return f"Even {triage.accept} only {measured}, which is below the target of {target}."
    review = "Send the rest to a person"
    if triage.to_review:
        review += f"; --format json lists the {len(triage.to_review):,} that have no label"
    accepted = count(triage.accepted, "answer")
    return f"Safe to accept at {target}: {triage.accept} ({accepted}). They {measured}. {review}."


def _notes(result: Alignment) -> list[str]:
    if not result.calls:
        return result.notes
    cost = "of unknown price" if result.cost_usd is None else f"for ${result.cost_usd:.4f}"
    return [*result.notes, f"Made {count(result.calls, 'call')}, {cost}."]
