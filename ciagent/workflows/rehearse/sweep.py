"""Running a planned sweep on the one runner, between two checksums of the live folders."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ciagent.core.errors import CiagentError
from ciagent.core.outcome import FaultKind
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Spec
from ciagent.judge.llm import run_to_end
from ciagent.run.conversation import Limits
from ciagent.run.options import RunOptions
from ciagent.run.result import AttemptResult, Gate, RunResult
from ciagent.run.runner import run_cases
from ciagent.run.setup import RunSetup, set_up_run
from ciagent.store import Store
from ciagent.workflows.rehearse import stored
from ciagent.workflows.rehearse.attempt import StagedAgent
from ciagent.workflows.rehearse.checks import add_outcomes
from ciagent.workflows.rehearse.live import checksum_of, differences, digests_of
from ciagent.workflows.rehearse.plan import Planned, missing_keys
from ciagent.workflows.rehearse.record import LiveCheck, Role, SweepRecord

_TO_COPY_S = 3600


def check_ready(planned: Planned) -> None:
    """Raises `CiagentError` for whatever would stop the sweep half-way."""
    profile_file = planned.stage.profile_file
    if problems := planned.problems:
        first, *others = problems
        more = "".join(f"\n{other}" for other in others)
        hint = f"{first.hint or ''}{more}" or None
        raise CiagentError(first.cause, file=first.file, line=first.line, hint=hint)
    roles = tuple(Role) if planned.choices.failures else (Role.PRIMARY,)
    for missing in missing_keys(planned.players, roles):
        raise CiagentError(
            missing,
            file=profile_file.path,
            hint='Set it, here or in .env; write `key_env: ""` for a model that needs none.',
        )


def _set_up(planned: Planned, options: RunOptions) -> RunSetup:
    profile_file = planned.stage.profile_file
    profile = profile_file.profile
    spec = Spec.model_construct(
        agent=profile.name, timeout_s=profile.timeout_s, judge_config=profile.judge_config
    )
    options = replace(
        options,
        runs=planned.plan.runs,
        gate=Gate(planned.plan.quorum),
        judges=planned.choices.judges,
    )
    setup = set_up_run(SpecFile(profile_file.path, spec), options)
    # Each step of an attempt has a deadline of its own. This one is only for the copying.
    longest_s = 2 * (profile.timeout_s + profile.start_timeout_s) + _TO_COPY_S
    return replace(setup, limits=Limits(longest_s, profile.retries), overlap_runs=True)


def sweep(
    store: Store, planned: Planned, options: RunOptions, resume: RunResult | None = None
) -> RunResult:
    began, run_ids = time.monotonic(), []
    record = SweepRecord(
        profile_path=str(planned.stage.profile_file.path),
        choices=planned.choices,
        plan=planned.plan,
        fingerprint=planned.fingerprint,
        live=LiveCheck(before=checksum_of(planned.digests)),
    )
    if resume:
        record.seconds = _same_sweep(stored.read_record(store, resume.run_id), record).seconds

    def started(run_id: str) -> None:
        run_ids.append(run_id)
        stored.save_record(store, run_id, record)
        if options.started:
            options.started(run_id)

    grading = partial(_grade, store, planned)
    setup = _set_up(planned, replace(options, started=started, more_grading=grading))
    cases = [part.case for part in planned.parts.values()]
    try:
        run_to_end(_check_agents_start(planned))
        return run_cases(store, cases, setup, resume)
    finally:
        after = digests_of(planned.live.scan())
        record.live.after = checksum_of(after)
        record.live.changed = differences(planned.digests, after)
        record.seconds += time.monotonic() - began
        if run_ids:
            stored.save_record(store, run_ids[0], record)


def _same_sweep(earlier: SweepRecord, now: SweepRecord) -> SweepRecord:
    """Attempts in two different set-ups would make no sense together."""
    hint = "Start a new sweep without --resume."
    if earlier.live.before != now.live.before:
        raise CiagentError("the live files have changed since the sweep began", hint=hint)
    if earlier.fingerprint != now.fingerprint:
        raise CiagentError("the profile or a scenario has changed since the sweep began", hint=hint)
    return earlier


async def _check_agents_start(planned: Planned) -> None:
    """An agent that cannot be imported would fail every attempt, after the others were paid for."""
    agents = [StagedAgent(planned.stage, player) for player in planned.players.values()]
    faults = await asyncio.gather(*(agent.starts() for agent in agents))
    for name, fault in zip(planned.players, faults, strict=True):
        if fault and fault.kind not in (FaultKind.RATE_LIMIT, FaultKind.OUTAGE):
            error = CiagentError(f"{name} does not start: {fault.message}")
            raise planned.stage.profile_file.placed(error, "agents", name)


def _grade(store: Store, planned: Planned, attempts: Sequence[AttemptResult]) -> None:
    witnesses = stored.read_witnesses(store, attempts)
    for attempt in attempts:
        witness = witnesses.get((attempt.case_id, attempt.run))
        add_outcomes(attempt, planned.parts[attempt.case_id], witness)
