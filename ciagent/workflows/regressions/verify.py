"""`ciagent stage verify`: run a staged failure again, and classify it anew."""

from dataclasses import dataclass, replace
from pathlib import Path

from ciagent.agents.world.file import read_world
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.workflows.regressions.replay import Replay, case_of, run_replays
from ciagent.workflows.regressions.staging import Staged, StagingArea
from ciagent.workflows.simulate import cases as scenario_cases
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.result import Simulation

COMMAND = "verify"


@dataclass(frozen=True)
class Verified:
    before: Staged
    after: Staged
    simulation: Simulation
    reclassified: bool
    """False for a mock run, after a world miss, or if nothing was measured."""


def verify(
    area: StagingArea,
    name: str,
    options: SimulateOptions,
    *,
    reroll: bool = False,
    world: Path | None = None,
) -> Verified:
    """Sends the same user turns again. With `reroll`, the model plays the user anew."""
    before = area.find(name)
    if area.spec_file is None or area.spec_file.spec.agent != before.agent:
        raise CiagentError(
            f"verifying this failure needs the spec of {before.agent}",
            hint="Name it with --config.",
        )
    envelope = area.envelope(before)
    case, scenario = case_of(envelope), envelope.scenario.spec
    if reroll and scenario and not scenario.turns:
        case = scenario_cases.case_of(scenario, case.case_id)
    elif reroll:
        options = replace(options, notes=["It is scripted, so --reroll changes nothing."])
    replay = Replay(case, envelope, read_world(world) if world else None)
    simulation = run_replays(area.store, area.spec_file, [replay], options, COMMAND)
    [result] = simulation.run.cases
    missed = any(attempt.missed_world for attempt in result.attempts)
    counts = result.having(Status.PASS, Status.WARN, Status.FAIL) and not (options.mock or missed)
    if counts:
        area.mark([before], "verified", simulation.run.run_id)
    return Verified(before, area.find(before.id), simulation, bool(counts))
