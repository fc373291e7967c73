"""A run in Prometheus's text format. What was not measured has no sample."""

from collections.abc import Iterable, Iterator

from ciagent.core.outcome import PASSING, Layer, Status, worst_status
from ciagent.report.terminal import printable
from ciagent.run.figures import figures_of
from ciagent.run.result import CaseResult, RunResult

_Sample = tuple[dict[str, str], float | None]


def prometheus_text(result: RunResult) -> str:
    figures = figures_of(result)
    own = {"agent": result.name, **({"mock": "true"} if result.mock else {})}

    def each(values: Iterable[float | None]) -> list[_Sample]:
        return [({"query": c.case_id}, v) for c, v in zip(result.cases, values, strict=True)]

    def mean(field: str) -> list[_Sample]:
        return each(_mean(case, field) for case in result.cases)

    gauges: dict[str, tuple[str, list[_Sample]]] = {
        "queries": (
            "Queries by verdict.",
            [({"status": status}, figures.verdicts[status]) for status in Status],
        ),
        "attempts": ("Attempts made.", [({}, figures.attempted)]),
        "attempts_scored": ("Attempts that passed or failed.", [({}, figures.pass_rate.total)]),
        "pass_rate": ("Passed over scored attempts.", [({}, figures.pass_rate.value)]),
        "run_score": ("Pass rate of a run.", [({"run": s.run}, s.share) for s in figures.scores]),
        "flipped": ("Flips by source.", [({"source": s}, n) for s, n in figures.flips.items()]),
        "query_pass": ("1 if the query passed the gate.", each(map(_passed, result.cases))),
        "correctness_pass": (
            "Share of attempts that passed the correctness layer.",
            each(map(_correct, result.cases)),
        ),
        "cost_usd": ("Mean cost of an answer.", mean("cost_usd")),
        "total_tokens": ("Mean tokens of an answer.", mean("total_tokens")),
        "llm_calls": ("Mean model calls of an answer.", mean("llm_calls")),
        "latency_ms": ("Mean milliseconds to an answer.", mean("duration_ms")),
    }
    return "".join(
        f"{line}\n"
        for name, (meaning, samples) in gauges.items()
        for line in _gauge(f"ciagent_{name}", meaning, samples, own)
    )


def _passed(case: CaseResult) -> int | None:
    return int(case.verdict in PASSING) if case.verdict in (*PASSING, Status.FAIL) else None


def _correct(case: CaseResult) -> float | None:
    statuses = [
        worst_status(o.status for o in attempt.outcomes if o.layer is Layer.CORRECTNESS)
        for attempt in case.attempts
    ]
    scored = statuses.count(Status.PASS) + statuses.count(Status.FAIL)
    return statuses.count(Status.PASS) / scored if scored else None


def _mean(case: CaseResult, field: str) -> float | None:
    values = [getattr(a.last, field) for a in case.attempts if a.last and not a.fault]
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _gauge(name: str, meaning: str, samples: list[_Sample], own: dict[str, str]) -> Iterator[str]:
    known = [(labels, value) for labels, value in samples if value is not None]
    if known:
        yield f"# HELP {name} {meaning}\n# TYPE {name} gauge"
    for labels, value in known:
        pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in (own | labels).items())
        yield f"{name}{{{pairs}}} {value:.12g}"


def _escaped(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
