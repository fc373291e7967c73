"""A run for GitHub Actions: annotations, and a summary in Markdown."""

import os
from collections.abc import Callable
from pathlib import Path

from ciagent.core.outcome import Status
from ciagent.report.ci_text import annotation, markdown_code, markdown_text
from ciagent.report.run import sentences
from ciagent.report.terminal import excerpt
from ciagent.run.figures import figures_of
from ciagent.run.flips import FIXES
from ciagent.run.mock import NO_AGENT_TESTED
from ciagent.run.result import CaseResult, RunResult

Locate = Callable[[CaseResult], tuple[Path, int | None] | None]
"""Returns the file and line where a case is defined."""

# GitHub drops a summary of over 1 MiB.
_MAX_ROWS = 200
_WORDS = {Status.FAIL: "failed", Status.ERROR: "not measured", Status.SKIP: "not checked"}


def annotations(result: RunResult, locate: Locate | None) -> str:
    lines = [annotation("notice", {}, NO_AGENT_TESTED)] if result.mock else []
    for case in _noteworthy(result):
        properties = {"title": f"{_word(case)}: {excerpt(case.title, 80)}"}
        if locate and (place := locate(case)):
            root = os.environ.get("GITHUB_WORKSPACE") or "."
            line = {"line": str(place[1])} if place[1] else {}
            properties = {
                "file": Path(os.path.relpath(place[0], root)).as_posix(),
                **line,
                **properties,
            }
        is_error = case.verdict in (Status.FAIL, Status.ERROR) and not case.expectation
        level = "error" if is_error else "warning"
        message = "\n".join(excerpt(reason, 500) for reason in sentences.why(case)[:10])
        lines.append(annotation(level, properties, message))
    return "".join(lines)


def step_summary(result: RunResult) -> str:
    figures = figures_of(result)
    lines = [
        f"## {sentences.verdict_word(result, figures)} {markdown_text(sentences.subject(result))}"
    ]
    facts = [
        sentences.tally(figures),
        sentences.pass_rate(figures),
        *sentences.scores(result, figures),
    ]
    causes = sentences.why_nothing_was_measured(result, figures)
    lines += map(markdown_text, [NO_AGENT_TESTED] * result.mock + causes + facts + result.notes)
    if cases := _noteworthy(result):
        rows = (
            f"| {_word(case)} | {markdown_text(sentences.marks(case, result.runs))} "
            f"| {markdown_code(case.title)} "
            f"| {'<br>'.join(map(markdown_code, sentences.why(case)[:3]))} |"
            for case in cases[:_MAX_ROWS]
        )
        lines.append("\n".join(["| Result | Runs | Case | Why |", "|---|---|---|---|", *rows]))
    if len(cases) > _MAX_ROWS:
        lines.append(f"And {len(cases) - _MAX_ROWS:,} more.")
    lines += (f"**{source}**: {FIXES[source]}" for source in figures.flips)
    watched = result.watchlist[:_MAX_ROWS]
    lines += (f"Watchlist: {markdown_code(case.title)} {case.describe()}." for case in watched)
    return "".join(f"{line}\n\n" for line in lines)


def _noteworthy(result: RunResult) -> list[CaseResult]:
    """The cases that need attention, the worst first, since GitHub shows only a few."""
    order = (Status.FAIL, Status.ERROR, Status.WARN, Status.PASS, Status.SKIP)
    cases = (c for c in result.cases if c.verdict is not Status.PASS or c.flip or c.expectation)
    return sorted(cases, key=lambda case: order.index(case.verdict))


def _word(case: CaseResult) -> str:
    return case.expectation or _WORDS.get(case.verdict, "flaky" if case.flip else "warning")
