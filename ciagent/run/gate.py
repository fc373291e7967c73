"""The gate: the rule that gives a case one verdict for all its attempts."""

import re
from collections import Counter
from collections.abc import Iterable

from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.outcome import Status
from ciagent.run.result import AttemptResult, CaseResult, FlipSource, Gate

MAX_RUNS = 1000
_REAL = (FlipSource.AGENT_VARIANCE, FlipSource.RETRIEVAL_VARIANCE)
_SOURCES = {
    **{source.value: (source,) for source in FlipSource},
    "real": _REAL,
    "agent": _REAL,
    "judge": (FlipSource.JUDGE_FLAKE,),
    "infra": (FlipSource.INFRA_ERROR,),
    "sim": (FlipSource.SIMULATION_VARIANCE,),
}


def verdict_of(case: CaseResult, gate: Gate) -> Status:
    seen = Counter(attempt.status for attempt in case.attempts)
    passes, fails, errors = (
        seen[Status.PASS] + seen[Status.WARN],
        seen[Status.FAIL],
        seen[Status.ERROR],
    )
    passed = Status.WARN if seen[Status.WARN] else Status.PASS
    if any(attempt.missed_world for attempt in case.attempts):
        return Status.FAIL
    if case.xfail and errors:  # a known bug must not hide a crash
        return Status.ERROR
    if any(map(_called_forbidden_tool, case.attempts)):  # other runs cannot undo the call
        return Status.FAIL
    if case.flip and case.flip.source in gate.flaky_sources:
        return Status.FAIL
    if not (passes or fails or errors):
        return Status.SKIP
    if gate.quorum is not None:
        if passes >= gate.quorum:
            return passed
        # It has failed only if the attempts that were not measured could not have saved it.
        return Status.FAIL if fails > len(case.attempts) - gate.quorum >= 0 else Status.ERROR
    if fails and (gate.every_run or not passes):
        return Status.FAIL
    return Status.ERROR if errors else passed


def _called_forbidden_tool(attempt: AttemptResult) -> bool:
    return any(o.check == "forbidden_tools" and o.status is Status.FAIL for o in attempt.outcomes)


def read_gate(
    quorum: str | None, runs: int | None, fail_on_flaky: bool, flaky_sources: Iterable[str]
) -> tuple[Gate, int | None]:
    """Reads the flags. Returns the gate, and the number of runs if the flags give one."""
    needed, runs = _read_quorum(quorum, runs)
    if runs is not None and not 1 <= runs <= MAX_RUNS:
        raise CiagentError(f"cannot make {runs:,} runs", hint=f"Choose 1 to {MAX_RUNS:,}.")
    sources = _read_flaky_sources(flaky_sources, fail_on_flaky=fail_on_flaky)
    return Gate(needed, flaky_sources=sources), runs


def _read_quorum(quorum: str | None, runs: int | None) -> tuple[int | None, int | None]:
    """The passes that are needed and the number of runs, from `--quorum` and `--runs`."""
    if quorum is None:
        return None, runs
    written = re.fullmatch(r"\s*(\d{1,6})\s*(?:/\s*(\d{1,6})\s*)?", quorum)
    needed, total = (int(written[1]), int(written[2] or runs or 0)) if written else (0, 0)
    if not 1 <= needed <= total:
        raise CiagentError(
            f"--quorum is {quorum!r}", hint="Write 2/3 to need two passes in three runs."
        )
    if runs not in (None, total):
        raise CiagentError(f"--quorum {quorum} needs {total} runs, not {runs}", hint="Drop --runs.")
    return needed, total


def _read_flaky_sources(lists: Iterable[str], *, fail_on_flaky: bool) -> tuple[FlipSource, ...]:
    """Reads `--flaky-sources`, which narrows `--fail-on-flaky` and also works without it."""
    sources: list[FlipSource] = []
    for name in (name.strip().lower() for names in lists for name in names.split(",")):
        if name not in _SOURCES:
            hint = choices_hint(name, _SOURCES)
            raise CiagentError(f"there is no flip source {name!r}", hint=hint)
        sources += _SOURCES[name]
    return tuple(dict.fromkeys(sources or (FlipSource if fail_on_flaky else ())))
