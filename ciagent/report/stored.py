"""A stored run, reported as the command that made it would report it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from rich.console import Console

from ciagent.report.html.page import Page
from ciagent.report.html.run import run_page, stability_page
from ciagent.report.run.console import render_run, render_stability
from ciagent.report.run.document import run_document, stability_document
from ciagent.run import stored
from ciagent.run.figures import figures_of
from ciagent.run.history import background_of
from ciagent.run.result import Gate, RunResult
from ciagent.run.stability import stability
from ciagent.store import Store
from ciagent.store.simulations import read_details

_REHEARSE = "rehearse"


@dataclass(frozen=True)
class RunReport:
    """Each format is made only if it is asked for."""

    run: RunResult
    render: Callable[[Console], None]
    document: Callable[[], object]
    page: Callable[[], Page]


def load_report(store: Store, name: str, *, verbose: bool = False) -> RunReport:
    """By a run's id, the start of it, an imported dataset's name, or `latest` to have ended."""
    runs = stored.stored_runs(store)
    if name == stored.LATEST:
        runs = [run for run in runs if run.ended_at] or runs
    head = stored.find_run(runs, name)
    if head.command == stored.IMPORTED or head.ended_at is None:
        # It refuses an interrupted run, whose attempts have no grades yet.
        run = stability(store, [head.run_id], None, Gate())
        return RunReport(
            run,
            partial(render_stability, run, verbose=verbose),
            lambda: stability_document(run, figures_of(run)),
            lambda: stability_page(run, background_of(store, run)),
        )
    return _special(store, head, verbose) or _plain(store, stored.load_run(store, head), verbose)


def page_of(store: Store, run: RunResult) -> Page:
    """Of a run that has just ended, which may have notes that the store has not."""
    return (_special(store, run, False) or _plain(store, run, False)).page()


def _plain(store: Store, run: RunResult, verbose: bool) -> RunReport:
    return RunReport(
        run,
        partial(render_run, run, verbose=verbose),
        partial(run_document, run),
        lambda: run_page(run, background_of(store, run)),
    )


def _special(store: Store, head: RunResult, verbose: bool) -> RunReport | None:
    if head.command == _REHEARSE:
        return _rehearsal(store, head, verbose)
    with store.read() as db:
        is_simulation = read_details(db, head.run_id) is not None
    return _simulation(store, head, verbose) if is_simulation else None


def _simulation(store: Store, head: RunResult, verbose: bool) -> RunReport:
    from ciagent.report.html.simulate import simulation_page
    from ciagent.report.simulate import render_simulation
    from ciagent.report.simulate_document import simulation_document
    from ciagent.workflows.simulate.assemble import load_simulation

    simulation = load_simulation(store, head.run_id)
    simulation.run = replace(simulation.run, notes=head.notes)
    return RunReport(
        simulation.run,
        partial(render_simulation, simulation, verbose=verbose),
        partial(simulation_document, simulation),
        lambda: simulation_page(simulation, background_of(store, simulation.run)),
    )


def _rehearsal(store: Store, head: RunResult, verbose: bool) -> RunReport:
    from ciagent.report.html.rehearse import rehearsal_page
    from ciagent.report.rehearse import render_rehearsal
    from ciagent.workflows.rehearse.stored import load_rehearsal

    rehearsal = load_rehearsal(store, head.run_id)
    return RunReport(
        rehearsal.run,
        partial(render_rehearsal, rehearsal.report, verbose=verbose),
        lambda: rehearsal.report,
        lambda: rehearsal_page(rehearsal, background_of(store, rehearsal.run)),
    )
