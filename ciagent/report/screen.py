"""Shows in the terminal what the screen found."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from ciagent.mine.screen import Screening
from ciagent.report.mine import render_kb
from ciagent.report.terminal import count, excerpt

_MAX_FINDINGS = 10
_MAX_TO_REVIEW = 3
_REASON_WIDTH = 300


def render_screening(screening: Screening, console: Console) -> None:
    if screening.kb:
        render_kb(screening.kb, console)
    else:
        console.print("No knowledge base: answers are compared with what they retrieved.")
    _render_findings(screening, console)
    if screening.to_review:
        console.print()
        console.print("Not flagged, but worth reading: most words with no source", style="bold")
        for answer, _ in screening.to_review[:_MAX_TO_REVIEW]:
            line = Text(f"  {excerpt(answer.question or answer.answer, 60)}  ")
            console.print(line.append(excerpt(answer.trace_id, 36), "dim"))
    _render_totals(screening, console)


def _render_findings(screening: Screening, console: Console) -> None:
    for answer, outcome in screening.findings[:_MAX_FINDINGS]:
        console.print()
        question = excerpt(answer.question or "(no question)")
        console.print(Text.assemble((f"{outcome.cause}  ", "red"), (question, "bold")))
        console.print(_indented(excerpt(outcome.reason, _REASON_WIDTH)))
        console.print(_indented(excerpt(answer.trace_id)), style="dim")
    if len(screening.findings) > _MAX_FINDINGS:
        console.print()
        console.print(f"Showing the first {_MAX_FINDINGS} findings. Use --format html to see more.")


def _render_totals(screening: Screening, console: Console) -> None:
    counts = screening.counts
    console.print()
    console.print(
        f"Screened {count(counts.total(), 'answer')}: {counts['contradicted']:,} contradicted, "
        f"{counts['unsupported']:,} unsupported, {counts['supported']:,} supported, "
        f"{counts['unchecked']:,} with no figure that could be checked."
    )
    if screening.unchanged:
        console.print(f"{screening.unchanged:,} had not changed since the last screening.")
    console.print("Only figures are checked, so a supported answer can still be wrong.")
    if screening.without_sources:
        console.print(describe_missing_sources(screening), style="yellow")
    if not screening.saved:
        console.print("Nothing was saved.")
        return
    fitted = f", fitted to {screening.risk_labels:,} labels" if screening.risk_labels else ""
    console.print(f"Saved in the views `outcomes` and `risk` (a ranking for review{fitted}).")
    console.print(f"Next: {next_step(screening)}")


def describe_missing_sources(screening: Screening) -> str:
    return (
        f"{count(screening.without_sources, 'answer')} had nothing to be compared with: there is "
        "no knowledge base, and no context was recorded."
    )


def next_step(screening: Screening) -> str:
    if 2 * screening.without_sources > screening.counts.total():
        return "`ciagent mine-checks --traces --kb FOLDER` compares them with your documents."
    if screening.has_verdicts:
        return "`ciagent judge-audit` compares your judge with these outcomes."
    return (
        "read and label the answers in `ciagent ui`, or test a judge on them with "
        "`ciagent judge-audit --judge provider:model`."
    )


def _indented(text: str) -> Padding:
    return Padding(Text(text), (0, 0, 0, 2), expand=False)
