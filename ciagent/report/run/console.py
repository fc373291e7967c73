"""A run on the console: the verdict, the scores, and then the cases that need attention."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from ciagent.core.outcome import Status
from ciagent.report.run import sentences
from ciagent.report.terminal import excerpt, indented, printable, say_next, say_stored, say_wrapped
from ciagent.run.figures import Figures, figures_of
from ciagent.run.flips import FIXES
from ciagent.run.mock import NO_AGENT_TESTED
from ciagent.run.result import CaseResult, RunResult
from ciagent.run.stored import IMPORTED

STYLES = {
    Status.PASS: "green",
    Status.WARN: "yellow",
    Status.FAIL: "red",
    Status.ERROR: "magenta",
    Status.SKIP: "dim",
}
_MAX_CASES = 10
_MAX_REASONS = 4
_MAX_MARKS = 30
_MAX_LENGTH_OF_REASON = 300


@dataclass(frozen=True)
class _RunConsole:
    result: RunResult
    console: Console
    verbose: bool

    def say(self, lines: Iterable[str], style: str = "") -> None:
        say_wrapped(self.console, lines, style)

    def indented(self, lines: Sequence[str], depth: int, style: str = "") -> None:
        shown = lines if self.verbose else lines[:_MAX_REASONS]
        more = [f"and {len(lines) - len(shown):,} more"] if len(shown) < len(lines) else []
        for line in (*shown, *more):
            text = excerpt(line, 10_000 if self.verbose else _MAX_LENGTH_OF_REASON)
            self.console.print(indented(text, depth, style))

    def section(
        self, title: str, cases: Sequence[CaseResult], details: Callable[[CaseResult], list[str]]
    ) -> None:
        if not cases:
            return
        self.console.print(f"\n{title}", style="bold")
        shown = cases if self.verbose else cases[:_MAX_CASES]
        for case in shown:
            marks = self._marks(case)
            room = self.console.width - len(marks) - 4
            self.console.print(Text.assemble("  ", marks, "  ", excerpt(case.title, max(room, 20))))
            self.indented(details(case), min(len(marks), 5) + 4)
        if len(shown) < len(cases):
            self.say([f"  and {len(cases) - len(shown):,} more (--verbose shows all)"], "dim")

    def _marks(self, case: CaseResult) -> Text:
        history = sentences.history(case, self.result.runs)
        if len(history) > _MAX_MARKS:
            return Text("{}/{}".format(*case.tries))
        return Text.assemble(*((sentences.MARKS[status], STYLES[status]) for status in history))


def render_run(
    result: RunResult,
    console: Console,
    *,
    verbose: bool = False,
    below_head: Callable[[], None] = lambda: None,
) -> None:
    figures = figures_of(result)
    page = _RunConsole(result, console, verbose)
    _head(page, figures, sentences.verdict_word(result, figures), [sentences.tally(figures)])
    below_head()
    render_cases(result, console, verbose=verbose)
    _notes(page)
    say_stored(console, result.run_id)


def render_stability(result: RunResult, console: Console, *, verbose: bool = False) -> None:
    figures = figures_of(result)
    page = _RunConsole(result, console, verbose)
    _head(page, figures, figures.stability, [])
    if not figures.repeated:
        page.say(["Nothing was scored twice, so no flip could show. Use `ciagent test --runs 3`."])
    _flips(page)
    steady = [case for case in result.cases if not case.flip]
    never = [case for case in steady if case.having(Status.FAIL)]
    page.section("Never passed", never, lambda case: sentences.reasons(case, Status.FAIL))
    _unmeasured(page, steady)
    _notes(page)
    if result.command == IMPORTED:
        say_next(console, "See it as a page", f"report {shlex.quote(result.run_id)} --open")
    else:
        say_next(console, "Measure it again", f"{_repeated_command(result)} --runs 3")


def _repeated_command(result: RunResult) -> str:
    return result.command if result.command in ("simulate", "rehearse") else "test"


def render_cases(result: RunResult, console: Console, *, verbose: bool = False) -> None:
    """Shows the cases that need attention, grouped by kind."""
    page = _RunConsole(result, console, verbose)

    def judged(status: Status) -> list[CaseResult]:
        plain = (case for case in result.cases if not (case.flip or case.expectation))
        return [case for case in plain if case.verdict is status]

    page.section("Failed", judged(Status.FAIL), _failure)
    for word, meaning in sentences.EXPECTATIONS.items():
        known = [case for case in result.cases if case.expectation == word]
        page.section(f"{word}: {meaning}", known, _failure)
    _flips(page)
    _unmeasured(page, [case for case in result.cases if not case.flip])
    warned = [case for case in result.cases if sentences.reasons(case, Status.WARN)]
    page.section("Warnings", warned, lambda case: sentences.reasons(case, Status.WARN))
    page.section("Not checked", judged(Status.SKIP), lambda case: [])
    if verbose:
        page.section(
            "Passed", judged(Status.PASS), lambda case: sentences.reasons(case, Status.PASS)
        )
    if skipped := sentences.skipped_checks(result):
        console.print("\nSkipped checks", style="bold")
        page.indented(skipped, 2, "dim")
    if result.watchlist:
        console.print("\nWatchlist", style="bold")
        lines = [f"{excerpt(case.title, 50)}: {case.describe()}" for case in result.watchlist]
        page.indented(lines, 2)


def _head(page: _RunConsole, figures: Figures, word: str, lines: list[str]) -> None:
    result = page.result
    style = {"PASSED": "green", "STABLE": "green", "FAILED": "red"}.get(word, "yellow")
    page.console.print(
        Text.assemble((word, f"bold {style}"), "  ", printable(sentences.subject(result)))
    )
    if result.mock:
        page.say([NO_AGENT_TESTED], "bold yellow")
    if result.rescored_from:
        page.say([f"These are the stored answers of {result.rescored_from}, graded again."])
    page.say(sentences.why_nothing_was_measured(result, figures), STYLES[Status.ERROR])
    page.say([*lines, sentences.pass_rate(figures), *sentences.scores(result, figures)])


def _failure(case: CaseResult) -> list[str]:
    turns = case.typical.turns if case.typical else []
    failing = [graded for graded in turns if any(o.status is Status.FAIL for o in graded.outcomes)]
    answer = next((graded.turn.answer for graded in failing or turns[-1:]), None)
    said = [] if answer is None else [f"answer: {excerpt(answer, 160) or '(blank)'}"]
    return [*said, *sentences.reasons(case, Status.FAIL), *sentences.reasons(case, Status.ERROR)]


def _flips(page: _RunConsole) -> None:
    for source, fix in FIXES.items():
        flipped = [case for case in page.result.cases if case.flip and case.flip.source is source]
        flipped.sort(key=lambda case: case.verdict is not Status.FAIL)
        page.section(f"Flipped: {source}", flipped, _evidence)
        if flipped:
            page.indented([f"Fix: {fix}"], 2, "cyan")


def _evidence(case: CaseResult) -> list[str]:
    assert case.flip
    gated = "fails the gate; " if case.verdict is Status.FAIL and not case.expectation else ""
    return [f"{gated}{'' if case.flip.confirmed else 'unconfirmed: '}{case.flip.reason}"]


def _unmeasured(page: _RunConsole, cases: Sequence[CaseResult]) -> None:
    errored = [case for case in cases if case.verdict is Status.ERROR]
    page.section("Not measured", errored, lambda case: sentences.reasons(case, Status.ERROR))


def _notes(page: _RunConsole) -> None:
    page.console.print()
    page.say((f"Note: {note}" for note in page.result.notes), "yellow")
