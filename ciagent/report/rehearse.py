"""A rehearsal on the console: the verdict, the providers that failed, and then each scenario."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.filesize import decimal
from rich.padding import Padding
from rich.text import Text

from ciagent.core.outcome import PASSING, Status
from ciagent.report.run.console import STYLES
from ciagent.report.run.sentences import MARKS, percent
from ciagent.report.terminal import count, excerpt, printable, say_stored
from ciagent.workflows.rehearse.record import Leftover, PlannedChange, SkippedFact, SweepPlan
from ciagent.workflows.rehearse.result import (
    FactResult,
    FactsReport,
    QuestionReport,
    RehearsalReport,
    ScenarioReport,
    SweepSpending,
)
from ciagent.workflows.rehearse.summary import live_files_problem

_WORDS = {Status.PASS: "PASSED", Status.WARN: "PASSED WITH WARNINGS", Status.FAIL: "FAILED"}
_MAX_LINES = 6
_MAX_MARKS = 10
_MAX_SCENARIOS = 30


@dataclass(frozen=True)
class _RehearsalConsole:
    console: Console
    verbose: bool

    def title(self, text: str) -> None:
        self.console.print(f"\n{text}", style="bold")

    def say(self, line: str | Text, depth: int = 0, style: str = "") -> None:
        text = Text(printable(line), style) if isinstance(line, str) else line
        self.console.print(Padding(text, (0, 0, 0, depth), expand=False) if depth else text)

    def first_lines(self, lines: Iterable[str], depth: int, style: str = "") -> None:
        lines = list(lines)
        shown = lines if self.verbose else lines[:_MAX_LINES]
        for line in shown:
            self.say(excerpt(line, 10_000 if self.verbose else 400), depth, style)
        if len(shown) < len(lines):
            self.say(f"and {len(lines) - len(shown):,} more (--verbose shows all)", depth, "dim")

    def section(self, title: str, lines: Sequence[str], style: str = "") -> None:
        if lines:
            self.title(title)
            self.first_lines(lines, 2, style)


def render_plan(plan: SweepPlan, console: Console, *, verbose: bool = False) -> None:
    page = _RehearsalConsole(console, verbose)
    word, style = ("NOT READY", "bold red") if plan.problems else ("READY", "bold green")
    page.say(Text.assemble((word, style), "  ", printable(subject(plan))))
    page.say(f"Each copy holds {count(plan.files, 'file')}, {decimal(plan.bytes)}.")
    for agent in plan.agents:
        models = f"{agent.primary}, then {agent.fallback or 'no fallback'}"
        page.say(f"{agent.name}: {models if agent.primary else 'no model'}")
    for scenario in plan.scenarios:
        page.title(printable(scenario.name) + " (after a warm-up)" * scenario.warm_up)
        _changes(page, scenario.changes, 2)
        for question in scenario.questions:
            how = f", with failover {question.failure}" if question.failure else ""
            page.say(f"ask {question.agent}{how}: {excerpt(question.question)}", 2, "dim")
    _skipped(page, plan.skipped_facts or [])
    page.section("Warnings", plan.warnings, "yellow")
    _RehearsalConsole(console, verbose=True).section("Problems", plan.problems, "red")
    page.say("\nNo agent was run.", style="dim")


def subject(plan: SweepPlan) -> str:
    return (
        f"{plan.profile}: {count(len(plan.scenarios), 'scenario')} × {count(plan.runs, 'run')}, "
        f"{count(plan.attempts, 'attempt')}"
    )


def _changes(page: _RehearsalConsole, changes: Sequence[PlannedChange], depth: int) -> None:
    for change in changes:
        touches = change.touches
        page.first_lines(
            (f"{change.kind} {_place(t.file, t.lines)}: {t.summary}" for t in touches), depth
        )
        page.first_lines(map(_leftover, change.leftovers), depth + 2, "yellow")


def _place(file: str, lines: Sequence[int]) -> str:
    return file + f":{','.join(map(str, lines[:5]))}" * bool(lines) + ",…" * (len(lines) > 5)


def _leftover(leftover: Leftover) -> str:
    place = _place(leftover.file, [leftover.line] if leftover.line else [])
    return f"left in {place}: {leftover.text}"


def _skipped(page: _RehearsalConsole, skipped: Sequence[SkippedFact]) -> None:
    lines = [f"{excerpt(each.query, 60)} [{each.value}]: {each.reason}" for each in skipped]
    page.section("Facts that were not changed", lines, "dim")


def render_rehearsal(report: RehearsalReport, console: Console, *, verbose: bool = False) -> None:
    page = _RehearsalConsole(console, verbose)
    _head(page, report)
    incidents = [
        f"{each.kind} in {count(each.attempts, 'attempt')}: "
        f"{each.describe_caller(each.agent, each.profile)}: {each.message}"
        for each in report.incidents
    ]
    page.section("Providers that failed (no answer was graded)", incidents, "magenta")
    _scenarios(page, report)
    _failover(page, report)
    _skipped(page, report.facts.skipped if report.facts else [])
    watched = [f"{excerpt(case.title, 70)}: {case.describe('sweeps')}" for case in report.watchlist]
    page.section("Watchlist", watched)
    page.section("Warnings", report.warnings, "yellow")
    console.print()
    for note in report.notes:
        page.say(f"Note: {note}", style="yellow")
    say_stored(console, report.run_id)


def verdict_word(report: RehearsalReport) -> str:
    return _WORDS.get(report.status, "NOT MEASURED") if report.complete else "INTERRUPTED"


def _head(page: _RehearsalConsole, report: RehearsalReport) -> None:
    summary, live = report.summary, report.live
    word = verdict_word(report)
    runs = f"{count(report.runs, 'run')}, {report.quorum} needed"
    what = f"{report.profile}: {count(summary.total, 'scenario')} × {runs}"
    page.say(Text.assemble((word, f"bold {STYLES[report.status]}"), "  ", printable(what)))
    others = {"failed": summary.failed, "not measured": summary.errors}
    tally = [f"{summary.passed:,} passed", *(f"{n:,} {name}" for name, n in others.items() if n)]
    scored = f"{summary.attempts_scored:,} scored of {count(summary.attempts, 'attempt')}"
    page.say(f"{', '.join(tally)}; {scored}.")
    if report.facts:
        page.say(facts_followed(report.facts), style="bold")
    if report.failover:
        passed = sum(each.status in PASSING for each in report.failover)
        page.say(f"Failover: {passed:,} of {len(report.failover):,} passed.")
    page.say(spent(report.spending))
    if problem := live_files_problem(live):
        page.say(problem, style="bold red")
    else:
        files = count(live.files, "file")
        page.say(f"The live files are unchanged: {files}, SHA-256 {live.checksum_before[:12]}.")


def facts_followed(facts: FactsReport) -> str:
    coverage = f"{facts.scored:,} scored of {facts.attempted:,} changed"
    coverage += f", {len(facts.skipped):,} more could not be changed" * bool(facts.skipped)
    if facts.interval is None:
        return f"The share of facts followed is unknown: {coverage}."
    low, high = map(percent, facts.interval)
    stale = sum(fact.result is FactResult.STALE for fact in facts.facts)
    return (
        f"Facts followed: {percent(facts.share)} (95% interval {low} to {high}): "
        f"{facts.followed:,} followed, {stale:,} stale, {coverage}."
    )


def spent(spending: SweepSpending) -> str:
    if spending.cost_usd is not None:
        cost = f"${spending.cost_usd:,.4f}"
    elif spending.known_cost_usd:
        unpriced = count(spending.unpriced_attempts, "attempt")
        cost = f"at least ${spending.known_cost_usd:,.4f} (no price for {unpriced})"
    else:
        cost = "cost unknown"
    return f"{spending.duration_s:,.1f} s, {count(spending.model_calls, 'model call')}, {cost}."


def _marks(statuses: Sequence[Status]) -> Text:
    if len(statuses) > _MAX_MARKS:
        return Text(f"{sum(status in PASSING for status in statuses)}/{len(statuses)}")
    return Text.assemble(*((MARKS[status], STYLES[status]) for status in statuses))


def _marks_of(question: QuestionReport) -> Text:
    return _marks([attempt.status for attempt in question.attempts])


def _needs_attention(scenario: ScenarioReport) -> bool:
    attempts = (attempt for question in scenario.questions for attempt in question.attempts)
    return scenario.status is not Status.PASS or any(a.status is not Status.PASS for a in attempts)


def _scenarios(page: _RehearsalConsole, report: RehearsalReport) -> None:
    page.title("Scenarios")
    facts = {fact.scenario: fact for fact in report.facts.facts} if report.facts else {}
    ordered = sorted(report.scenarios, key=lambda s: (s.status in PASSING, not _needs_attention(s)))
    shown = ordered if page.verbose else ordered[:_MAX_SCENARIOS]
    for scenario in shown:
        fact = facts.get(scenario.name)
        name = f"{fact.source}: {fact.old} → {fact.new}" if fact else scenario.name
        tally = (f"  {scenario.runs_passed} of {count(report.runs, 'run')} passed", "dim")
        flag = ("  passes either way" if scenario.passes_either_way else "", "yellow")
        page.say(Text.assemble(_marks(scenario.run_statuses), "  ", excerpt(name), tally, flag), 2)
        if fact and fact.result in (FactResult.STALE, FactResult.WRONG):
            page.say(_finding(scenario, fact.result), 7, "red")
        if page.verbose or scenario.status is Status.FAIL:
            _changes(page, scenario.changes, 7)
        for question in scenario.questions:
            if lines := [*_details(question, report, page.verbose)]:
                asked = printable(f"  {question.agent}: {excerpt(question.question)}")
                page.say(Text.assemble(_marks_of(question), asked), 7)
                page.first_lines(lines, 9, "dim")
    if len(shown) < len(ordered):
        page.say(f"and {len(ordered) - len(shown):,} more (--verbose shows all)", 2, "dim")


def _finding(scenario: ScenarioReport, result: FactResult) -> str:
    agent = scenario.questions[0].agent
    if result is FactResult.WRONG:
        return f"{agent} gave neither the new value nor the old"
    if any(change.leftovers for change in scenario.changes):
        return f"{agent} gave the old value: from memory, or from a place where it was left"
    return f"{agent} gave the old value, so it is not reading its knowledge base"


def _details(question: QuestionReport, report: RehearsalReport, verbose: bool) -> Iterator[str]:
    """Each distinct reason. A provider's failure is only referred to, as it is listed above."""
    shown = (Status.FAIL, Status.ERROR, Status.WARN, *([Status.PASS, Status.SKIP] * verbose))
    wrong = [each for each in question.attempts if each.status is Status.FAIL] or (
        question.attempts * verbose
    )
    if wrong and wrong[-1].answer is not None:
        yield f"answer: {excerpt(wrong[-1].answer, 200) or '(blank)'}"
    said: Counter[str] = Counter()
    callers = {each.describe_caller(each.agent, each.profile) for each in report.incidents}
    controls = [each for each in question.control or () if each.status is Status.ERROR or verbose]
    for lead, attempts in (("", question.attempts), ("control: ", controls)):
        for attempt in attempts:
            reasons = [each.reason for each in attempt.outcomes if each.status in shown]
            if fault := attempt.error:
                is_listed = any(fault.message.startswith(caller) for caller in callers)
                reasons.append(
                    f"{fault.kind}, as above" if is_listed else f"{fault.kind}: {fault.message}"
                )
            said.update(lead + reason for reason in dict.fromkeys(reasons))
    yield from (reason + f" (×{times})" * (times > 1) for reason, times in said.items())
    if question.flip:
        yield f"flipped: {question.flip.source}" + " (unconfirmed)" * (not question.flip.confirmed)
    if question.status is Status.SKIP and report.complete:
        yield "none of its checks could be made"


def _failover(page: _RehearsalConsole, report: RehearsalReport) -> None:
    if report.failover:
        page.title("Failover")
    for each in report.failover:
        counts = (
            f"the fallback answered {each.fallback_answered} of {len(each.attempts)}, "
            f"and passed {each.passed}"
        )
        said = printable(f"{each.agent}, {each.failure} ({excerpt(each.scenario, 40)}): {counts}")
        page.say(Text.assemble(_marks_of(each), "  ", said), 2)
        page.first_lines(_details(each, report, page.verbose), 7, "dim")
