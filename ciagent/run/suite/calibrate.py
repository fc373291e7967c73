"""Budgets for each query, from what the agent really uses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ciagent.core.digest import digest
from ciagent.core.spec.edit import set_limits
from ciagent.core.spec.load import SpecFile
from ciagent.core.turn import Turn
from ciagent.run.options import RunOptions
from ciagent.run.suite.cases import identified, select_cases
from ciagent.run.suite.execute import run_suite
from ciagent.store import Store

HEADROOM = 1.5
# Latency depends on the machine and the hour far more than usage does.
LATENCY_HEADROOM = 3.0
_MIN_LATENCY_MS = 1000
_MEASURES: dict[tuple[str, str], Callable[[Turn], float | None]] = {
    ("cost", "max_llm_calls"): lambda turn: turn.llm_calls,
    ("cost", "max_total_tokens"): lambda turn: turn.total_tokens,
    ("cost", "max_cost_usd"): lambda turn: turn.cost_usd,
    ("cost", "max_latency_ms"): lambda turn: turn.duration_ms,
    ("path", "max_tool_calls"): lambda turn: None if turn.tools is None else len(turn.tools),
}


@dataclass(frozen=True, slots=True)
class Budgets:
    query: str
    id: str
    most_seen: dict[str, float]
    suggested: dict[str, float]
    """The budgets by spec key. A figure that was not captured has none."""
    error: str | None


@dataclass
class Calibration:
    run_id: str
    runs: int
    queries: list[Budgets] = field(default_factory=list)
    written: bool = False


def calibrate(
    store: Store, spec_file: SpecFile, options: RunOptions, samples: int | None
) -> Calibration:
    selection = select_cases(spec_file, options.tags, baselines=False)
    sample = {
        case.case_id for case in sorted(selection.cases, key=lambda c: digest(c.case_id))[:samples]
    }
    cases = [case for case in selection.cases if case.case_id in sample]
    # No judge is asked, so its key is not needed either.
    unjudged = replace(spec_file, spec=spec_file.spec.model_copy(update={"judge_config": None}))
    run = run_suite(
        store, unjudged, replace(selection, cases=cases), replace(options, skip_rubrics=True)
    )
    calibration = Calibration(run.run_id, options.runs)
    for case in run.cases:
        turns = [attempt.last for attempt in case.attempts if attempt.last and not attempt.fault]
        seen = {
            key: max(values)
            for (_, key), measure in _MEASURES.items()
            if (values := [value for turn in turns if (value := measure(turn)) is not None])
        }
        error = next((attempt.problem for attempt in case.attempts if attempt.fault), None)
        suggested = {key: _with_headroom(key, most) for key, most in seen.items()}
        calibration.queries.append(Budgets(case.title, case.case_id, seen, suggested, error))
    return calibration


def _with_headroom(key: str, most: float) -> float:
    """Rounded up to two digits."""
    is_latency = key == "max_latency_ms"
    room = max(most * LATENCY_HEADROOM, _MIN_LATENCY_MS) if is_latency else most * HEADROOM
    if not room:
        return 0
    places = 1 - math.floor(math.log10(room))
    rounded = round(math.ceil(round(room * 10.0**places, 6)) / 10.0**places, places)
    return rounded if key == "max_cost_usd" else math.ceil(rounded)


def write_budgets(spec_file: SpecFile, calibration: Calibration) -> None:
    places = {case_id: place for place, (case_id, _) in enumerate(identified(spec_file.spec))}
    limits = {
        (layer, key): {
            places[b.id]: b.suggested[key] for b in calibration.queries if key in b.suggested
        }
        for layer, key in _MEASURES
    }
    set_limits(spec_file, {place: numbers for place, numbers in limits.items() if numbers})
    calibration.written = True
