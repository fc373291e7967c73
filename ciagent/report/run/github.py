"""A run for GitHub Actions: annotations, and a summary in Markdown."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ciagent.core.outcome import Status
from ciagent.report.run import wording
from ciagent.report.terminal import excerpt, printable
from ciagent.run.figures import figures_of
from ciagent.run.flips import FIXES
from ciagent.run.mock import NO_AGENT_TESTED
from ciagent.run.result import CaseResult, RunResult

Locate = Callable[[CaseResult], tuple[Path, int | None] | None]
"""Where a case is written."""

# GitHub drops a summary of over 1 MiB.
_MOST_ROWS = 200
_WORDS = {Status.FAIL: "failed", Status.ERROR: "not measured", Status.SKIP: "not checked"}


def annotations(result: RunResult, locate: Locate) -> str:
    lines = [f"::notice::{NO_AGENT_TESTED}"] if result.mock else []
    for case in _noteworthy(result):
        properties = {"title": f"{_word(case)}: {excerpt(case.title, 80)}"}
        if place := locate(case):
            root = os.environ.get("GITHUB_WORKSPACE") or "."
            line = {"line": str(place[1])} if place[1] else {}
            properties = {
                "file": Path(os.path.relpath(place[0], root)).as_posix(),
                **line,
                **properties,
            }
        is_error = case.verdict in (Status.FAIL, Status.ERROR) and not case.expectation
        level = "error" if is_error else "warning"
        said = ",".join(f"{key}={_property(text)}" for key, text in properties.items())
        message = "\n".join(excerpt(reason, 500) for reason in wording.why(case)[:10])
        lines.append(f"::{level} {said}::{_data(message)}")
    return "".join(f"{line}\n" for line in lines)


def without_commands(text: str) -> str:
    """`text` fenced off, so that the runner obeys no `::command` in an answer."""
    token = os.urandom(16).hex()
    return f"::stop-commands::{token}\n{text}::{token}::\n"


def step_summary(result: RunResult) -> str:
    figures = figures_of(result)
    lines = [f"## {wording.verdict_word(result, figures)} {_plain(wording.subject(result))}"]
    facts = [wording.tally(figures), wording.pass_rate(figures), *wording.scores(result, figures)]
    lines += map(_plain, [NO_AGENT_TESTED] * result.mock + facts + result.notes)
    if cases := _noteworthy(result):
        rows = (
            f"| {_word(case)} | {_plain(wording.marks(case, result.runs))} "
            f"| {_code(case.title)} | {'<br>'.join(map(_code, wording.why(case)[:3]))} |"
            for case in cases[:_MOST_ROWS]
        )
        lines.append("\n".join(["| Result | Runs | Case | Why |", "|---|---|---|---|", *rows]))
    if len(cases) > _MOST_ROWS:
        lines.append(f"And {len(cases) - _MOST_ROWS:,} more.")
    lines += (f"**{source}**: {FIXES[source]}" for source in figures.flips)
    lines += _watchlist(result)
    return "".join(f"{line}\n\n" for line in lines)


def _watchlist(result: RunResult) -> Iterator[str]:
    for case in result.watchlist[:_MOST_ROWS]:
        times = f"{case.narrow_passes} of the last {case.of_last} runs"
        yield f"Watchlist: {_code(case.title)} only just met the quorum in {times}."


def _noteworthy(result: RunResult) -> list[CaseResult]:
    """The worst first, since GitHub shows only a few."""
    order = (Status.FAIL, Status.ERROR, Status.WARN, Status.PASS, Status.SKIP)
    cases = (c for c in result.cases if c.verdict is not Status.PASS or c.flip or c.expectation)
    return sorted(cases, key=lambda case: order.index(case.verdict))


def _word(case: CaseResult) -> str:
    return case.expectation or _WORDS.get(case.verdict, "flaky" if case.flip else "warning")


def _data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&~$@!]", r"\\\g<0>", excerpt(text, 500))


def _code(text: str) -> str:
    """In a code span nothing becomes a link, a mention or an image."""
    line = re.sub(r"\\*\|", r"\\|", excerpt(text, 200))
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}"
