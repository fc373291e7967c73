"""A run as a page: the grid of cases by runs, the transcripts behind it, and the history."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ciagent.core.outcome import PASSING, Outcome, Status
from ciagent.report.html.page import Page
from ciagent.report.run import sentences
from ciagent.run.figures import figures_of
from ciagent.run.flips import FIXES
from ciagent.run.history import Background, PastRun
from ciagent.run.mock import NO_AGENT_TESTED
from ciagent.run.result import AttemptResult, CaseResult, RunResult

_TONES = {"PASSED": "pass", "STABLE": "pass", "FAILED": "fail", "NOT MEASURED": "error"}
# Whatever needs attention comes first.
_KINDS = {
    "failed": "Failed",
    **{source.value: source.value for source in FIXES},
    "unmeasured": "Not measured",
    **{word: word for word in sentences.EXPECTATIONS},
    "warned": "With warnings",
    "unchecked": "Not checked",
    "passed": "Passed",
}
_KIND_OF_VERDICT = {
    Status.FAIL: "failed",
    Status.ERROR: "unmeasured",
    Status.WARN: "warned",
    Status.SKIP: "unchecked",
    Status.PASS: "passed",
}


@dataclass(frozen=True)
class GridRow:
    case: CaseResult
    kinds: list[str]
    marks: list[Status]
    transcripts: list[tuple[list[str], AttemptResult]]
    """Identical attempts are shown once, with the list of their runs."""


@dataclass
class FailureSection:
    name: str
    attempts: int = 0
    examples: dict[str, tuple[str, Outcome]] = field(default_factory=dict)
    """A title and an outcome for each case."""


def run_page(result: RunResult, background: Background) -> Page:
    context = run_context(result, background)
    return Page(f"{context['word']} · {result.name}", "run.html", context)


def stability_page(result: RunResult, background: Background) -> Page:
    context = run_context(result, background)
    figures = context["figures"]
    word = f"MOCK ({figures.stability.lower()})" if result.mock else figures.stability
    lead = [*sentences.scores(result, figures)[1:], sentences.pass_rate(figures)]
    if not figures.repeated:
        lead.insert(0, "Nothing was scored twice, so no flip could show. Use --runs 3.")
    context |= {"kicker": "stability", "word": word, "tone": _tone_of(word), "lead": lead}
    return Page(f"{word} · {result.name}", "run.html", context)


def _tone_of(word: str) -> str:
    return _TONES.get(word, "warn")


def run_context(
    result: RunResult, background: Background, *, fold_alike: bool = True
) -> dict[str, Any]:
    """What run.html needs, and so every template that extends it."""
    figures = figures_of(result)
    word = sentences.verdict_word(result, figures)
    order = list(_KINDS)
    rows = [_row(case, result.runs, fold_alike) for case in result.cases]
    rows.sort(key=lambda row: min(map(order.index, row.kinds)))
    sizes = Counter(kind for row in rows for kind in row.kinds)
    lead = [sentences.tally(figures), *sentences.scores(result, figures)[1:]]
    if figures.flips and result.verdict in PASSING:  # the flips then matter most
        lead.reverse()
    titles = _KINDS | ({"passed": "Always passed"} if figures.flips else {})
    return {
        "result": result,
        "figures": figures,
        "kicker": result.command,
        "word": word,
        "tone": _tone_of(word),
        "subject": sentences.subject(result),
        "warning": NO_AGENT_TESTED if result.mock else None,
        "causes": sentences.why_nothing_was_measured(result, figures),
        "lead": [*lead, sentences.pass_rate(figures)],
        "nouns": sentences.cases(result, 2).split()[1],
        "rows": rows,
        "kinds": [(kind, title, sizes[kind]) for kind, title in titles.items() if sizes[kind]],
        "fixes": FIXES,
        "failures": _failures(result.cases),
        "skipped": sentences.skipped_checks(result),
        "notes": result.notes,
        "expectations": sentences.EXPECTATIONS,
        "passages": background.passages,
        "own_passages": {},
        "past": background.past,
        "charts": list(_charts(background.past)),
    }


def _row(case: CaseResult, runs: list[str], fold_alike: bool) -> GridRow:
    kinds = [case.flip.source.value] if case.flip else []
    if case.expectation:
        kinds.append(case.expectation)
    elif not case.flip or case.verdict not in PASSING:
        kinds.append(_KIND_OF_VERDICT[case.verdict])
    alike: dict[object, tuple[list[str], AttemptResult]] = {}
    for attempt in case.attempts:
        said = tuple(
            (g.turn.question, g.turn.answer, repr(g.turn.tools), *g.outcomes) for g in attempt.turns
        )
        key = (said, attempt.fault, attempt.status) if fold_alike else attempt.run
        alike.setdefault(key, ([], attempt))[0].append(attempt.run)
    return GridRow(case, kinds, sentences.history(case, runs), list(alike.values()))


def _failures(cases: Sequence[CaseResult]) -> list[FailureSection]:
    groups: dict[str, FailureSection] = {}
    for case in cases:
        for attempt in case.attempts:
            failed = {_name(o): o for o in attempt.outcomes if o.status is Status.FAIL}
            for name, outcome in failed.items():
                group = groups.setdefault(name, FailureSection(name))
                group.attempts += 1
                group.examples.setdefault(case.case_id, (case.title, outcome))
    return sorted(groups.values(), key=lambda group: -group.attempts)


def _name(outcome: Outcome) -> str:
    return f"{outcome.check}: {outcome.cause}" if outcome.cause else outcome.check


@dataclass(frozen=True)
class Point:
    """`x` and `y` are in per cent of the chart, from its upper left corner."""

    run: PastRun
    x: float
    y: float | None
    span: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    measure: str
    top: float
    points: list[Point]


def _charts(past: Sequence[PastRun]) -> Iterator[Chart]:
    if len(past) < 2:
        return

    def y(value: float, top: float = 1) -> float:
        return round(100 - 100 * value / top, 2)

    placed = [(run, round(3 + 94 * n / (len(past) - 1), 2)) for n, run in enumerate(past)]
    rates = [
        Point(run, x, y(run.pass_rate.value or 0), (y(ends[0]), y(ends[1])))
        if (ends := run.pass_rate.interval)
        else Point(run, x, None)
        for run, x in placed
    ]
    yield Chart("rate", 1, rates)
    if most := max(run.cost_usd or 0 for run in past):
        unit = 10 ** math.floor(math.log10(most))
        top = next(step * unit for step in (2, 4, 6, 8, 10, 20) if step * unit >= 1.05 * most)
        costs = [Point(r, x, None if r.cost_usd is None else y(r.cost_usd, top)) for r, x in placed]
        yield Chart("cost", top, costs)
