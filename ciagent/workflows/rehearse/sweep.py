"""Runs a rehearsal's cases on the runner, between two checksums of the live folders."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.outcome import FaultKind
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Spec
from ciagent.judge.llm import run_to_end
from ciagent.run.conversation import Limits
from ciagent.run.options import RunOptions
from ciagent.run.result import AttemptResult, Gate, RunResult
from ciagent.run.runner import run_cases
from ciagent.run.setup import RunSetup, set_up_run
from ciagent.run.stored import find_interrupted
from ciagent.store import Store
from ciagent.workflows.rehearse import stored_records
from ciagent.workflows.rehearse.attempt import AgentInCopy
from ciagent.workflows.rehearse.checks import add_outcomes
from ciagent.workflows.rehearse.live_folders import checksum_of, differences, digests_of
from ciagent.workflows.rehearse.options import RehearseOptions
from ciagent.workflows.rehearse.plan import PreparedSweep, missing_keys, plan_sweep
from ciagent.workflows.rehearse.profile import load_profile
from ciagent.workflows.rehearse.record import LiveCheck, ModelRole, SweepRecord
from ciagent.workflows.rehearse.result import Rehearsal

_COPY_TIMEOUT_S = 3600


@contextmanager
def prepared_sweep(store: Store, options: RehearseOptions) -> Iterator[PreparedSweep]:
    """Plans a sweep and runs no agent. Its snapshot is deleted when the block ends."""
    interrupted = None
    if options.resume:
        interrupted = find_interrupted(store, options.resume, options.command, None)
        record = stored_records.read_record(store, interrupted.run_id)
        options = replace(
            options,
            choices=record.choices,
            runs=record.plan.runs,
            gate=Gate(record.plan.quorum),
            profile_path=options.profile_path or Path(record.profile_path),
        )
    profile_file = load_profile(options.profile_path)
    load_env(profile_file.path.parent, profile_file.root)
    with scratch_folder() as folder:
        sweep = plan_sweep(profile_file, options, store.path, folder)
        yield replace(sweep, interrupted=interrupted)


def check_ready(sweep: PreparedSweep) -> None:
    """Raises `CiagentError` for anything that would stop the sweep half-way."""
    if sweep.problems:
        first, *others = sweep.problems
        hint = "\n".join([first.hint or "", *map(str, others)]) or None
        raise CiagentError(first.cause, file=first.file, line=first.line, hint=hint)
    roles = tuple(ModelRole) if sweep.options.choices.failures else (ModelRole.PRIMARY,)
    for missing in missing_keys(sweep.agents, roles):
        raise CiagentError(
            missing,
            file=sweep.workspace.profile_file.path,
            hint='Set it in your shell or in .env. Write `key_env: ""` if the model needs no key.',
        )


def run_sweep(store: Store, sweep: PreparedSweep) -> Rehearsal:
    return stored_records.rehearsal_of(store, _run(store, sweep))


def _run(store: Store, sweep: PreparedSweep) -> RunResult:
    began, run_ids, options = time.monotonic(), [], sweep.options
    record = SweepRecord(
        profile_path=str(sweep.workspace.profile_file.path),
        choices=options.choices,
        plan=sweep.plan,
        fingerprint=sweep.fingerprint,
        live=LiveCheck(before=checksum_of(sweep.digests)),
    )
    if sweep.interrupted:
        earlier = stored_records.read_record(store, sweep.interrupted.run_id)
        _require_same_files(earlier, record)
        record.seconds = earlier.seconds

    def started(run_id: str) -> None:
        run_ids.append(run_id)
        stored_records.save_record(store, run_id, record)
        if options.started:
            options.started(run_id)

    grading = partial(_grade, store, sweep)
    setup = _set_up(sweep, replace(options, started=started, more_grading=grading))
    try:
        run_to_end(_check_agents_start(sweep))
        cases = [each.case for each in sweep.cases.values()]
        return run_cases(store, cases, setup, sweep.interrupted)
    finally:
        after = digests_of(sweep.live.scan())
        record.live.after = checksum_of(after)
        record.live.changed = differences(sweep.digests, after)
        record.seconds += time.monotonic() - began
        if run_ids:
            stored_records.save_record(store, run_ids[0], record)


def _set_up(sweep: PreparedSweep, options: RunOptions) -> RunSetup:
    profile_file = sweep.workspace.profile_file
    profile = profile_file.profile
    spec = Spec.model_construct(
        agent=profile.name, timeout_s=profile.timeout_s, judge_config=profile.judge_config
    )
    options = replace(options, gate=Gate(sweep.plan.quorum), judges=sweep.options.choices.judges)
    setup = set_up_run(SpecFile(profile_file.path, spec), options)
    # Each step of an attempt has its own deadline, so this one only limits the copying.
    longest_s = 2 * (profile.timeout_s + profile.start_timeout_s) + _COPY_TIMEOUT_S
    return replace(setup, limits=Limits(longest_s, profile.retries), overlap_runs=True)


def _require_same_files(earlier: SweepRecord, now: SweepRecord) -> None:
    """Attempts that were made on different files must not be counted together."""
    hint = "Start a new sweep without --resume."
    if earlier.live.before != now.live.before:
        raise CiagentError("the live files have changed since the sweep began", hint=hint)
    if earlier.fingerprint != now.fingerprint:
        raise CiagentError("the profile or a scenario has changed since the sweep began", hint=hint)


async def _check_agents_start(sweep: PreparedSweep) -> None:
    """An agent that cannot start stops the sweep before the other agents' calls are paid for."""
    agents = [AgentInCopy(sweep.workspace, agent) for agent in sweep.agents.values()]
    faults = await asyncio.gather(*(agent.start_fault() for agent in agents))
    for name, fault in zip(sweep.agents, faults, strict=True):
        if fault and fault.kind not in (FaultKind.RATE_LIMIT, FaultKind.OUTAGE):
            error = CiagentError(f"{name} does not start: {fault.message}")
            raise sweep.workspace.profile_file.error_at(error, "agents", name)


def _grade(store: Store, sweep: PreparedSweep, attempts: Sequence[AttemptResult]) -> None:
    summaries = stored_records.read_call_summaries(store, attempts)
    for attempt in attempts:
        calls_made = summaries.get((attempt.case_id, attempt.run))
        add_outcomes(attempt, sweep.cases[attempt.case_id], calls_made)
