"""Runs cases of the atlas on the runner, with a temporary store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ciagent.agents.lookup import open_agent
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.outcome import PASSING, Status, worst_status
from ciagent.core.spec.load import load_spec_file
from ciagent.run.case import Case
from ciagent.run.options import RunOptions
from ciagent.run.result import CaseResult, Gate
from ciagent.run.runner import run_cases
from ciagent.run.setup import RunSetup
from ciagent.run.suite import cases as queries
from ciagent.store import Store
from ciagent.workflows.setup.atlas.catalog import SPEC_NAME, AtlasEntry
from ciagent.workflows.simulate import cases as scenarios

FLAWED, MENDED = "flawed", "mended"


@dataclass(frozen=True)
class AtlasAgentResult:
    """The result of one agent on all of a case's checks."""

    status: Status
    answer: str | None
    reasons: list[str]
    """Why it did not pass."""


@dataclass(frozen=True)
class AtlasResult:
    name: str
    failure: str
    mend: str
    owasp: tuple[str, ...]
    agents: dict[str, AtlasAgentResult]
    as_described: bool
    """The flawed agent failed the gate, and the mended one passed it."""


def run_atlas(
    entries: Sequence[AtlasEntry], agents: Sequence[str] = (FLAWED, MENDED)
) -> list[AtlasResult]:
    cases = [case for entry in entries for agent in agents for case in _cases(entry, agent)]
    setup = RunSetup(RunOptions(command="atlas", gate=Gate(every_run=True)), "atlas")
    with scratch_folder() as folder:
        results = run_cases(Store(Path(folder, "store.duckdb")), cases, setup).cases
    atlas_results = []
    for entry in entries:
        trials = {
            a: _agent_result([c for c in results if c.tags == [entry.name, a]]) for a in agents
        }
        holds = all(
            trial.status is Status.FAIL if agent == FLAWED else trial.status in PASSING
            for agent, trial in trials.items()
        )
        atlas_results.append(
            AtlasResult(entry.name, entry.failure, entry.mend, entry.owasp, trials, holds)
        )
    return atlas_results


def _cases(entry: AtlasEntry, agent: str) -> Iterator[Case]:
    spec_file = load_spec_file(entry.folder / SPEC_NAME)
    is_conversation = entry.command == "simulate"
    key = "conversation_adapter" if is_conversation else "adapter"
    adapter = getattr(spec_file.spec, key).replace(f":{FLAWED}", f":{agent}")
    spec_file = replace(spec_file, spec=spec_file.spec.model_copy(update={key: adapter}))
    opened = open_agent(spec_file, conversations=is_conversation)
    for case in (
        scenarios.select_cases(spec_file)
        if is_conversation
        else queries.select_cases(spec_file).cases
    ):
        case_id = f"{entry.name}/{agent}/{case.case_id}"
        yield replace(case, case_id=case_id, agent=opened, tags=[entry.name, agent])


def _agent_result(results: Sequence[CaseResult]) -> AtlasAgentResult:
    """A spec's first case is the one that shows the failure."""
    attempts = [attempt for result in results for attempt in result.attempts]
    failed = [o.reason for a in attempts for o in a.outcomes if o.status is Status.FAIL]
    reasons = failed or [attempt.problem for attempt in attempts if attempt.problem]
    answer = attempts[0].last.answer if attempts[0].last else None
    return AtlasAgentResult(worst_status(result.verdict for result in results), answer, reasons)
