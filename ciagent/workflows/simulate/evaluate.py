"""`ciagent evaluate`: scores stored or imported conversations without calling the agent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.jsontext import decoded
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.spec.load import SpecFile, unwritten_spec
from ciagent.core.spec.schema import Scenario
from ciagent.mine.kb import KnowledgeBase, read_kb
from ciagent.run import stored
from ciagent.run.attempt_log import fold_interrupted
from ciagent.run.case import Case
from ciagent.run.rejudge import ROUNDS
from ciagent.run.result import RunResult
from ciagent.run.runner import grade_stored
from ciagent.store import Store
from ciagent.store.audit import stored_datasets
from ciagent.store.runs import Row, rows_of
from ciagent.store.simulations import stored_conversations
from ciagent.workflows.simulate.assemble import conclude
from ciagent.workflows.simulate.cases import case_of, chosen, identified, scenario_of
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.prompts import briefing
from ciagent.workflows.simulate.result import Details, Simulation
from ciagent.workflows.simulate.setup import make_evaluator, simulation_setup

COMMAND = "evaluate"
_NOT_HELD = Fault(FaultKind.CRASH, "the run was interrupted before this conversation ended")
_NOTHING = "Run `ciagent simulate`, or import conversations with `ciagent import`."


def evaluate(
    store: Store,
    spec_file: SpecFile | None,
    options: SimulateOptions,
    run_id: str | None = None,
    datasets: Sequence[str] = (),
    sample: int | None = None,
) -> Simulation:
    """Score a run or some datasets. The default is the latest simulation, or else all imports."""
    if run_id and (datasets or sample):
        raise CiagentError(
            "--dataset and --sample do not apply to a run",
            hint="Give either a run or those options.",
        )
    if not store.exists():
        raise CiagentError("there is no conversation to evaluate", file=store.path, hint=_NOTHING)
    runs = stored.stored_runs(store)
    if run_id and run_id != stored.LATEST:
        return _evaluate_run(store, spec_file, options, stored.find_run(runs, run_id))
    own = [
        run
        for run in runs
        if run.command == "simulate"
        and not run.mock
        and (spec_file is None or run.name == spec_file.spec.agent)
    ]
    if own and not (datasets or sample):
        return _evaluate_run(store, spec_file, options, own[0])
    if run_id:
        raise CiagentError("the store holds no simulation", file=store.path, hint=_NOTHING)
    return _evaluate_imported(store, spec_file, options, datasets, sample)


def _evaluate_run(
    store: Store, spec_file: SpecFile | None, options: SimulateOptions, run: RunResult
) -> Simulation:
    """Score a stored run. Scenarios that are still in the spec are read from it, with any edits."""
    if run.mock:
        raise CiagentError(f"{run.run_id} is a mock run: no agent answered", hint=_NOTHING)
    if run.ended_at is None:
        fold_interrupted(store, run)
        note = f"This run was interrupted. `{stored.resume_command(run)}` finishes it."
        options = replace(options, notes=[*options.notes, note])
    with store.read() as db:
        attempts = rows_of(db, "attempts", run.run_id)
    scenarios = _scenarios_of(store, run.run_id)
    held_under = _scenarios_of(store, run.rescored_from) if run.rescored_from else dict(scenarios)
    if spec_file and spec_file.spec.agent == run.name:
        scenarios |= {name: now for name, now in identified(spec_file.spec) if name in scenarios}
    names = chosen(scenarios, options.scenarios, options.tags)
    attempts = [row for row in attempts if row["case_id"] in names]
    if not attempts or run.command == stored.IMPORTED:
        raise CiagentError(f"the run {run.run_id} holds no conversation", hint=_NOTHING)
    held = {(row["case_id"], row["run"]) for row in attempts}
    planned = product(names, run.runs if run.ended_at is None else ())
    attempts += [stored.attempt_row("", *k, [], None, _NOT_HELD) for k in planned if k not in held]
    cases = [case_of(scenarios[name], name) for name in names]
    spec_file = _named(spec_file, run.name)
    first, revision = run.rescored_from or run.run_id, _revision(held_under, scenarios)
    return score(store, spec_file, cases, attempts, options, first, revision=revision)


def _scenarios_of(store: Store, run_id: str) -> dict[str, Scenario]:
    with store.read() as db:
        rows = rows_of(db, "cases", run_id)
    return {row["case_id"]: scenario_of(decoded(row["definition"]) or {}) for row in rows}


def _revision(before: Mapping[str, Scenario], now: Mapping[str, Scenario]) -> str | None:
    told = {name: briefing(scenario) for name, scenario in now.items()}
    edited = {name: own for name, own in told.items() if own != briefing(before[name])}
    return digest(edited) if edited else None


def _evaluate_imported(
    store: Store,
    spec_file: SpecFile | None,
    options: SimulateOptions,
    datasets: Sequence[str],
    sample: int | None,
) -> Simulation:
    """Score each conversation as its own case, with the goal and checks of a chosen scenario."""
    with store.read() as db:
        known = stored_datasets(db)
        for name in (name for name in datasets if name not in known):
            raise CiagentError(f"the store has no dataset {name!r}", hint=choices_hint(name, known))
        conversations = stored_conversations(db, datasets or None, sample)
    if not conversations:
        raise CiagentError("there is no conversation to evaluate", file=store.path, hint=_NOTHING)
    scenario = Scenario()
    if options.scenarios or options.tags:
        scenarios = dict(identified(spec_file.spec)) if spec_file else {}
        first, *more = chosen(scenarios, options.scenarios, options.tags)
        if more:
            raise CiagentError(
                "imported conversations can be scored against one scenario only",
                hint="Choose one with --scenario.",
            )
        scenario = scenarios[first]
    kb = read_kb(spec_file.resolve(spec_file.spec.kb)) if spec_file and spec_file.spec.kb else None
    return score(
        store,
        _named(spec_file, ", ".join(datasets) or "imported"),
        [case_of(scenario, key) for key, _ in conversations],
        [stored.attempt_row("", key, "1", traces, None, None) for key, traces in conversations],
        options,
        details=Details(conversation_ids={traces[0]: key for key, traces in conversations}),
        kb=kb,
        revision=_revision({"": Scenario()}, {"": scenario}),
    )


def _named(spec_file: SpecFile | None, name: str) -> SpecFile:
    if spec_file:
        return replace(spec_file, spec=spec_file.spec.model_copy(update={"agent": name}))
    return unwritten_spec(Path("ciagent_spec.yaml"), {"agent": name})


def score(
    store: Store,
    spec_file: SpecFile,
    cases: Sequence[Case],
    attempts: Sequence[Row],
    options: SimulateOptions,
    rescored_from: str | None = None,
    *,
    details: Details | None = None,
    kb: KnowledgeBase | None = None,
    revision: str | None = None,
) -> Simulation:
    evaluator = make_evaluator(store, spec_file, cases, options, scripts_too=True, kb=kb)
    evaluator.rating_log.revision = revision
    # Skip the repeat numbers that the runs and the search for a flip's cause already use.
    taken = max(int(row["run"]) for row in attempts) + ROUNDS
    evaluator.more_repeats = [taken * number for number in range(1, options.repeats)]
    if options.repeats > 1 and evaluator.scoring is None:
        raise CiagentError("--repeats needs a judge", hint="Give --judge provider:model.")
    run = simulation_setup(spec_file, replace(options, command=COMMAND), evaluator)
    result = grade_stored(store, cases, attempts, run, rescored_from)
    return conclude(store, result, evaluator, details or Details())
