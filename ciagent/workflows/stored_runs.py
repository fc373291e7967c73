"""Loading a stored run together with what its workflow added to it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ciagent.run import stored
from ciagent.run.result import Gate, RunResult
from ciagent.run.stability import stability
from ciagent.store import Store
from ciagent.store.simulations import read_details

if TYPE_CHECKING:
    from ciagent.audit.result import Audit
    from ciagent.workflows.rehearse.result import Rehearsal
    from ciagent.workflows.simulate.result import Simulation


@dataclass(frozen=True)
class StoredRun:
    run: RunResult
    simulation: "Simulation | None" = None
    rehearsal: "Rehearsal | None" = None

    @property
    def is_imported(self) -> bool:
        return self.run.command == stored.IMPORTED


def run_named(store: Store, name: str) -> RunResult:
    """`name` is a run's id or its start, an imported dataset, or `latest` for the last to end."""
    runs = stored.stored_runs(store)
    if name == stored.LATEST:
        runs = [run for run in runs if run.ended_at] or runs
    return stored.find_run(runs, name)


def load_stored_run(store: Store, name: str) -> StoredRun:
    """Loads the run that `run_named` finds. Raises if that run has not ended."""
    head = run_named(store, name)
    stored.require_ended(store, head)
    if head.command == stored.IMPORTED:
        return StoredRun(stability(store, [head.run_id], None, Gate()))
    if head.command == "rehearse":
        from ciagent.workflows.rehearse.stored_records import rehearsal_of

        rehearsal = rehearsal_of(store, stored.load_run(store, head))
        return StoredRun(rehearsal.run, rehearsal=rehearsal)
    with store.read() as db:
        is_simulation = read_details(db, head.run_id) is not None
    if not is_simulation:
        return StoredRun(stored.load_run(store, head))
    from ciagent.workflows.simulate.assemble import load_simulation

    simulation = load_simulation(store, head.run_id)
    simulation.run = replace(simulation.run, notes=head.notes)
    return StoredRun(simulation.run, simulation=simulation)


def audit_named(store: Store, name: str) -> "Audit | None":
    """The past audit that `name` stands for, or None if it names a run."""
    is_audit = name == "audit" or name.startswith("audit-")
    if not is_audit and (name != stored.LATEST or stored.stored_runs(store)):
        return None
    from ciagent.audit.history import list_audits, load_past_audit

    if is_audit or list_audits(store, 1):
        return load_past_audit(store, name if name.startswith("audit-") else "")
    return None
