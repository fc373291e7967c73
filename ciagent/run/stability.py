"""Flips in attempts that are stored already. No agent and no judge is called."""

from collections.abc import Sequence
from dataclasses import replace

from ciagent.core.errors import CiagentError
from ciagent.run import stored
from ciagent.run.flips import explain_flip
from ciagent.run.gate import verdict_of
from ciagent.run.result import CaseResult, Gate, RunResult
from ciagent.store import Store
from ciagent.store.runs import rows_of

_POOLED_BY_DEFAULT = 10


def stability(store: Store, names: Sequence[str], last: int | None, gate: Gate) -> RunResult:
    """Explains the flips of the named runs, or of the latest.

    Several runs are pooled as repetitions of one suite.
    """
    runs = stored.stored_runs(store)
    if not runs:
        raise CiagentError(
            "there are no attempts in the store",
            file=store.path,
            hint="Run `ciagent test --runs 3`, or import a table of case, run and passed.",
        )
    heads = [stored.find_run(runs, name) for name in dict.fromkeys(names)] or _latest(runs, last)
    for head in heads:
        stored.require_ended(store, head)
    if len({head.mock for head in heads}) > 1:
        raise CiagentError(
            "a mock run cannot be pooled with a real one", hint="Leave the mock run out."
        )
    loaded = [stored.load_run(store, head) for head in heads]
    result = loaded[0] if len(loaded) == 1 else _pooled(store, loaded)
    for case in result.cases:
        if len(loaded) > 1 or result.command == stored.IMPORTED:
            case.flip = explain_flip(case)
        case.verdict = verdict_of(case, gate)
    result.gate = gate
    return result


def _latest(runs: Sequence[RunResult], last: int | None) -> list[RunResult]:
    """The latest run. If it ran the suite only once, similar earlier runs are added."""
    newest = next((run for run in runs if run.ended_at), runs[0])
    imported = [run.name for run in runs if run.command == stored.IMPORTED]
    if newest.command == stored.IMPORTED and len(imported) > 1:
        raise CiagentError(
            f"the store holds several datasets of attempts: {', '.join(sorted(imported))}",
            hint=f"Name one, as in `ciagent stability {imported[0]}`.",
        )
    if newest.rescored_from or not newest.ended_at or (last is None and len(newest.runs) != 1):
        return [newest]
    alike = [
        run
        for run in runs
        if (run.command, run.name, run.mock) == (newest.command, newest.name, newest.mock)
        and run.ended_at
        and not run.rescored_from
    ]
    return alike[: last or _POOLED_BY_DEFAULT][::-1]


def _pooled(store: Store, runs: Sequence[RunResult]) -> RunResult:
    """A case's earlier attempts count only if it was defined as it is in its last run."""
    with store.read() as db:
        defined = [
            {row["case_id"]: row["definition"] for row in rows_of(db, "cases", run.run_id)}
            for run in runs
        ]
    current = {case_id: text for definitions in defined for case_id, text in definitions.items()}
    cases: dict[str, CaseResult] = {}
    repetitions = outdated = 0
    for run, definitions in zip(runs, defined, strict=True):
        if all(text != current[case_id] for case_id, text in definitions.items()):
            outdated += sum(len(case.attempts) for case in run.cases)
            continue
        number_of = {name: str(n) for n, name in enumerate(run.runs, repetitions + 1)}
        repetitions += len(run.runs)
        for case in run.cases:
            if definitions[case.case_id] != current[case.case_id]:
                outdated += len(case.attempts)
                continue
            pooled = cases.setdefault(case.case_id, replace(case, attempts=[]))
            pooled.attempts += [replace(each, run=number_of[each.run]) for each in case.attempts]
    notes = [
        f"{len(runs)} stored runs are pooled, from {runs[0].run_id} to {runs[-1].run_id}. "
        "A change to the agent between them looks like a flip."
    ]
    if outdated:
        notes.append(f"Left out {outdated:,} attempts from before their query was edited.")
    names = [str(number + 1) for number in range(repetitions)]
    return replace(runs[-1], runs=names, cases=list(cases.values()), notes=notes, watchlist=[])
