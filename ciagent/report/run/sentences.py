"""The sentences and marks that every format of a run's report shares."""

from collections import Counter

from ciagent.core.outcome import PASSING, Status
from ciagent.report.terminal import count, excerpt
from ciagent.run.figures import Figures
from ciagent.run.result import CaseResult, RunResult

MARKS = {Status.PASS: "✓", Status.WARN: "✓", Status.FAIL: "✗", Status.ERROR: "!", Status.SKIP: "-"}
_WORDS = {Status.FAIL: "FAILED", Status.ERROR: "NOT MEASURED", Status.SKIP: "NOT MEASURED"}
EXPECTATIONS = {
    "XFAIL": "the known bug is still there",
    "XPASS": "the known bug did not occur; turn it into a gate with `ciagent promote --flip`",
}
_NOUNS = {"test": ("query", "queries"), "import": ("case", "cases")}
_MAX_SCORES = 20
_MAX_CAUSES = 3


def verdict_word(result: RunResult, figures: Figures) -> str:
    known = max((case.expectation or "" for case in result.cases), default="")
    word = _WORDS.get(result.verdict, known or ("FLAKY" if figures.flips else "PASSED"))
    return f"MOCK ({word.lower()})" if result.mock else word


def cases(result: RunResult, number: int) -> str:
    return count(number, *_NOUNS.get(result.command, ("scenario", "scenarios")))


def subject(result: RunResult) -> str:
    runs = f" × {len(result.runs):,} runs" if len(result.runs) > 1 else ""
    needed = f", {result.gate.quorum} needed" if result.gate.quorum else ""
    return f"{result.name}: {cases(result, len(result.cases))}{runs}{needed}"


def why_nothing_was_measured(result: RunResult, figures: Figures) -> list[str]:
    """The most common causes, or nothing if any attempt was scored."""
    if figures.pass_rate.total:
        return []
    causes = Counter(
        attempt.problem or "no check applies, so add one to the spec or name a judge"
        for case in result.cases
        for attempt in case.attempts
    )
    return [
        f"Nothing was measured in {count(times, 'attempt')}: {excerpt(cause, 500)}"
        for cause, times in causes.most_common(_MAX_CAUSES)
    ]


def tally(figures: Figures) -> str:
    seen = figures.verdicts
    caveats = {"only in some runs": figures.flaky_passes, "with warnings": seen[Status.WARN]}
    said = ", ".join(f"{number:,} {words}" for words, number in caveats.items() if number)
    parts = [f"{seen[Status.PASS] + seen[Status.WARN]:,} passed" + (f" ({said})" if said else "")]
    others = {Status.FAIL: "failed", Status.ERROR: "not measured", Status.SKIP: "not checked"}
    parts += [f"{seen[status]:,} {word}" for status, word in others.items() if seen[status]]
    parts += [f"{times:,} {word}" for word, times in sorted(figures.expectations.items())]
    return ", ".join(parts) + "."


def percent(share: float | None) -> str:
    """Shows 0% and 100% only when they are exact."""
    if share is None:
        return "none"
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def pass_rate(figures: Figures) -> str:
    rate = figures.pass_rate
    coverage = f"{rate.total:,} scored of {figures.attempted:,} attempted"
    if rate.interval is None:
        return f"No pass rate: {coverage}."
    low, high = map(percent, rate.interval)
    interval = f"95% interval {low} to {high}"
    return f"Pass rate {percent(rate.value)} ({interval}): {rate.count:,} passed, {coverage}."


def scores(result: RunResult, figures: Figures) -> list[str]:
    if len(result.runs) < 2:
        return []
    uneven = len({score.scored for score in figures.scores}) > 1
    shown = [
        percent(score.share) + (f" (of {score.scored:,} scored)" if uneven else "")
        for score in figures.scores[:_MAX_SCORES]
    ]
    more = "  …" if len(figures.scores) > _MAX_SCORES else ""
    lines = [f"Score by run: {'  '.join(shown)}{more}"]
    if flipped := figures.flips.total():
        steady = len({score.share for score in figures.scores}) == 1
        lead = "The score held steady, yet " if steady else ""
        sources = ", ".join(f"{times:,} {source}" for source, times in figures.flips.most_common())
        lines.append(f"{lead}{cases(result, flipped)} flipped: {sources}.")
    elif figures.repeated:
        lines.append(f"No flip among the {cases(result, figures.repeated)} scored more than once.")
    return lines


def history(case: CaseResult, runs: list[str]) -> list[Status]:
    by_run = {attempt.run: attempt.status for attempt in case.attempts}
    return [by_run.get(run, Status.SKIP) for run in runs]


def marks(case: CaseResult, runs: list[str]) -> str:
    return "".join(MARKS[status] for status in history(case, runs))


def reasons(case: CaseResult, status: Status) -> list[str]:
    """Each distinct reason with this status, and how often it came up."""
    said: Counter[str] = Counter()
    for attempt in case.attempts:
        many = len(attempt.turns) > 1
        own = [
            (f"turn {number}: " if many else "") + outcome.reason
            for number, graded in enumerate(attempt.turns, 1)
            for outcome in graded.outcomes
            if outcome.status is status
        ]
        if status is Status.ERROR and (fault := attempt.fault):
            whose = f" at {fault.provider}" if fault.provider else ""
            own.append(f"{fault.kind}{whose}: {fault.message}")
        said.update(dict.fromkeys(own, 1))
    return [reason + (f" (×{times})" if times > 1 else "") for reason, times in said.items()]


def why(case: CaseResult) -> list[str]:
    """Why the case is not a plain pass. Checks that passed are left out."""
    flip = case.flip
    lines = (
        [f"{flip.source}{'' if flip.confirmed else ' (unconfirmed)'}: {flip.reason}"]
        if flip
        else []
    )
    if case.expectation:
        lines.insert(0, f"{case.expectation}: {EXPECTATIONS[case.expectation]}")
    if case.verdict in PASSING:
        lines += [*reasons(case, Status.FAIL), *reasons(case, Status.WARN)]
    else:
        lines += reasons(case, case.verdict)
    if case.verdict is Status.FAIL and any(attempt.missed_world for attempt in case.attempts):
        lines += reasons(case, Status.ERROR)
    return lines or ["nothing was checked" if case.verdict is Status.SKIP else "it did not pass"]


def skipped_checks(result: RunResult) -> list[str]:
    """Checks that were asked for and not made, in attempts that nothing else failed."""
    skipped = Counter(
        (outcome.check, outcome.reason)
        for case in result.cases
        for attempt in case.attempts
        for outcome in attempt.outcomes
        if outcome.status is Status.SKIP and attempt.status is not Status.FAIL
    )
    return [f"{check}: {reason} (×{times:,})" for (check, reason), times in skipped.most_common()]
