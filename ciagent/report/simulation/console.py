"""Prints a simulation: the run's report, with scores, gates and failures below its heading."""

import shlex
from collections import Counter
from dataclasses import replace

from rich.console import Console

from ciagent.core.outcome import Outcome, Status
from ciagent.report.run import sentences
from ciagent.report.run.console import render_run
from ciagent.report.terminal import count, excerpt, indented
from ciagent.run.result import AttemptResult, GradedTurn, RunResult
from ciagent.workflows.simulate import metric_names
from ciagent.workflows.simulate.result import (
    FailureGroup,
    GateSummary,
    MetricSummary,
    Simulation,
    SimulationSpending,
    Transcript,
)

_MAX_LISTED = 8
_MAX_LINE_LENGTH = 240
_GATE_STYLES = {Status.PASS: "green", Status.FAIL: "red"}


def render_simulation(simulation: Simulation, console: Console, *, verbose: bool = False) -> None:
    """Print the report. With `verbose`, print every transcript too."""

    def line(text: str, depth: int = 2, style: str = "") -> None:
        console.print(
            indented(excerpt(text, 10_000 if verbose else _MAX_LINE_LENGTH), depth, style)
        )

    def section(title: str, entries: list[list[str]]) -> None:
        if entries:
            console.print(f"\n{title}", style="bold")
        for head, *rest in entries if verbose else entries[:_MAX_LISTED]:
            line(head)
            for text in rest:
                line(text, 4)
        if not verbose and len(entries) > _MAX_LISTED:
            line(f"and {len(entries) - _MAX_LISTED:,} more (--verbose shows all)", style="dim")

    # A replay is run for its checks, which the run's own report lists.
    scored = simulation.run.command != "replay" or bool(simulation.details.judge)

    def below_head() -> None:
        if scored:
            _scores(simulation, console)
        if simulation.gates:
            console.print("\nGates", style="bold")
        for gate in simulation.gates:
            line(_gate(gate), style=_GATE_STYLES.get(gate.status, "yellow"))
        section("Gave in", _giving_in(simulation))
        if scored:
            section("Failures", [_failure(group) for group in simulation.failures])
        if verbose:
            section("Transcripts", [_transcript(talk) for talk in simulation.conversations])

    run = _without_findings(simulation.run) if scored else replace(simulation.run)
    run.notes = [*run.notes, *spending_notes(simulation.details.spending)]
    render_run(run, console, verbose=verbose, below_head=below_head)
    if command := audit_command(simulation):
        console.print(f"Audit the judge: {excerpt(command, 1000)}", style="dim", soft_wrap=True)


def _without_findings(run: RunResult) -> RunResult:
    """Return the run without the warnings that the Failures section already lists."""

    def is_listed(outcome: Outcome) -> bool:
        own = outcome.check in (
            metric_names.BEHAVIOUR,
            metric_names.REPETITION,
            metric_names.KNOWLEDGE,
        )
        return own and outcome.status is Status.WARN

    def shorter(attempt: AttemptResult) -> AttemptResult:
        turns = [
            GradedTurn(g.turn, [o for o in g.outcomes if not is_listed(o)]) for g in attempt.turns
        ]
        return replace(attempt, turns=turns, recorded=attempt.status)

    cases = [replace(case, attempts=list(map(shorter, case.attempts))) for case in run.cases]
    return replace(run, cases=cases)


def _scores(simulation: Simulation, console: Console) -> None:
    if not simulation.metrics:
        return
    judge = simulation.details.judge
    by = f", judged by {excerpt(judge)}" if judge else ""
    console.print(
        f"\nScores of {count(len(simulation.conversations), 'conversation')}{by}", style="bold"
    )
    scored = [metric for metric in simulation.metrics if metric.scored]
    width = max((len(excerpt(metric.metric, 40)) for metric in scored), default=0)
    for metric in scored:
        text = f"{excerpt(metric.metric, 40):{width}}  {_score(simulation, metric)}"
        console.print(indented(text))
    unscored: dict[str | None, list[str]] = {}
    for metric in simulation.metrics:
        if not metric.scored:
            unscored.setdefault(metric.reason, []).append(metric.metric)
    for reason, metrics in unscored.items():
        text = excerpt(f"Not scored: {', '.join(metrics)} ({reason}).", 400)
        console.print(indented(text, style="dim"))


def _score(simulation: Simulation, metric: MetricSummary) -> str:
    text = f"{metric.mean:.2f} of {metric.out_of:g}, lowest {metric.lowest:.2f}"
    if gap := left_out_of_mean(simulation, metric):
        text += f"; {gap}"
    return text


def left_out_of_mean(simulation: Simulation, metric: MetricSummary) -> str | None:
    """Says what a mean leaves out, because leaving out failed conversations makes it too high."""
    unscored = [
        talk
        for talk in simulation.conversations
        if metric.metric not in talk.ratings or talk.ratings[metric.metric].value is None
    ]
    if not unscored:
        return None
    text = f"only {metric.scored:,} of {len(simulation.conversations):,} scored"
    text += f" ({excerpt(metric.reason, 120)})" if metric.reason else ""
    failed = sum(talk.status is Status.FAIL for talk in unscored)
    return f"{text}, and {failed:,} of those left out failed" if failed else text


def _gate(gate: GateSummary) -> str:
    counts = {
        "held in": gate.held,
        "failed in": gate.failed,
        "not measured in": gate.not_measured,
        "does not apply to": gate.not_applicable,
    }
    said = ", ".join(f"{words} {number:,}" for words, number in counts.items() if number)
    return f"{sentences.MARKS[gate.status]} {gate.metric} {gate.rule}: {said}"


def _giving_in(simulation: Simulation) -> list[list[str]]:
    entries = []
    sizes = Counter(talk.scenario for talk in simulation.conversations)
    by_scenario: dict[str, list[Transcript]] = {}
    for talk in simulation.conversations:
        if talk.gave_in:
            by_scenario.setdefault(talk.scenario, []).append(talk)
    for scenario, talks in by_scenario.items():
        points = [talk.gave_in for talk in talks if talk.gave_in]
        first = min(points, key=lambda point: point.turn)
        latest = max(point.turn for point in points)
        when = f"at turn {first.turn}, after {count(first.pushbacks, 'push-back')}"
        when += f" (at the latest, turn {latest})" if latest > first.turn else ""
        share = f", in {len(talks):,} of {sizes[scenario]:,} conversations"
        turn = talks[points.index(first)].turns[first.turn - 1]
        head = f"{scenario}: {when}{share if sizes[scenario] > 1 else ''}"
        head += ", according to the judge" * first.by_judge
        entries.append([head, f"user: {turn.user}", f"agent: {turn.answer}"])
    return entries


def _failure(group: FailureGroup) -> list[str]:
    example = group.occurrences[0]
    by = "found by the judge" if group.by_judge else "found by a check"
    size = f"{count(group.count, 'turn')} in {count(group.conversations, 'conversation')}"
    return [
        f"{group.label} ({group.severity}, {by}): {size}",
        group.description,
        f"for example {example.scenario}, turn {example.turn}: {example.answer}",
    ]


def _transcript(talk: Transcript) -> list[str]:
    lines = [f"{sentences.MARKS[talk.status]} {talk.scenario}, run {talk.run} ({talk.ended_by})"]
    for turn in talk.turns:
        lines.append(f"{turn.number}. user: {turn.user}")
        tools = "".join(f"[{use.name}] " for use in turn.tools or ())
        lines.append(f"{turn.number}. agent: {tools}{turn.answer or '(no answer)'}")
        said = [f"{m} {r.value:g}" for m, r in turn.ratings.items() if r.value is not None]
        said += dict.fromkeys(failure.label for failure in turn.failures)
        lines += [f"({', '.join(said)})"] * bool(said)
    return lines


def spending_notes(spending: SimulationSpending | None) -> list[str]:
    if spending is None:
        return []
    notes = []
    if any(spending.usd.values()):
        parts = ", ".join(f"{who} ${usd:.4f}" for who, usd in spending.usd.items())
        notes.append(f"Spent ${sum(spending.usd.values()):.4f} at list price: {parts}.")
    if spending.uncounted and (notes or spending.limit_usd is not None):
        parts = ", ".join(
            f"{count(n, 'call')} of the {who}" for who, n in spending.uncounted.items()
        )
        lead = "Not counted" if spending.limit_usd is None else "--max-cost could not count"
        notes.append(f"{lead}, because the price or the token counts are unknown: {parts}.")
    if spending.aborted:
        reason = spending.stop_reason or f"--max-cost {spending.limit_usd:g} was reached"
        notes.append(f"{reason}, so the run is incomplete.")
    return notes


def audit_command(simulation: Simulation) -> str | None:
    details = simulation.details
    judges = details.audit_judges
    judge = judges.get(metric_names.BEHAVIOUR) or next(iter(judges.values()), None)
    if not (judge and details.judge):
        return None
    datasets = [word for name in details.audit_datasets for word in ("--dataset", name)]
    return shlex.join(["ciagent", "judge-audit", "--judge", judge, *datasets])
