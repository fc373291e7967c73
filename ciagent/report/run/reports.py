"""The report of a run of any kind: a test, a simulation, a rehearsal, or stability."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ciagent.report.formats import Report
from ciagent.report.run import github
from ciagent.report.run.console import render_run, render_stability
from ciagent.report.run.document import run_document, stability_document
from ciagent.report.run.github import Locate
from ciagent.report.run.junit import junit_xml
from ciagent.report.run.prometheus import prometheus_text
from ciagent.run.figures import figures_of
from ciagent.run.history import Background
from ciagent.run.result import RunResult

if TYPE_CHECKING:
    from ciagent.report.html.page import Page
    from ciagent.workflows.rehearse.result import Rehearsal
    from ciagent.workflows.simulate.result import Simulation
    from ciagent.workflows.stored_runs import StoredRun

LoadBackground = Callable[[RunResult], Background]
"""Only a page shows a run's history, so it is loaded on demand."""


def run_report(
    run: RunResult, background: LoadBackground, verbose: bool, locate: Locate | None = None
) -> Report:
    def page() -> "Page":
        from ciagent.report.html.run import run_page

        return run_page(run, background(run))

    return Report(
        partial(render_run, run, verbose=verbose),
        partial(run_document, run),
        page,
        {
            "junit": partial(junit_xml, run),
            "prometheus": partial(prometheus_text, run),
            "github": partial(github.annotations, run, locate),
        },
        partial(github.step_summary, run),
    )


def stability_report(run: RunResult, background: LoadBackground, verbose: bool) -> Report:
    from ciagent.report.html.run import stability_page

    return replace(
        run_report(run, background, verbose),
        console=partial(render_stability, run, verbose=verbose),
        document=lambda: stability_document(run, figures_of(run)),
        page=lambda: stability_page(run, background(run)),
        step_summary=None,
    )


def simulation_report(
    simulation: "Simulation",
    background: LoadBackground,
    verbose: bool,
    locate: Locate | None = None,
) -> Report:
    from ciagent.report.html.simulate import simulation_page
    from ciagent.report.simulation.console import render_simulation
    from ciagent.report.simulation.document import simulation_document

    return replace(
        run_report(simulation.run, background, verbose, locate),
        console=partial(render_simulation, simulation, verbose=verbose),
        document=partial(simulation_document, simulation),
        page=lambda: simulation_page(simulation, background(simulation.run)),
    )


def rehearsal_report(rehearsal: "Rehearsal", background: LoadBackground, verbose: bool) -> Report:
    from ciagent.report.html.rehearse import rehearsal_page
    from ciagent.report.rehearse import render_rehearsal

    files = {
        question.id: (Path(scenario.file), None)
        for scenario in rehearsal.report.scenarios
        for question in scenario.questions
        if scenario.file
    }
    return replace(
        run_report(rehearsal.run, background, verbose, lambda case: files.get(case.case_id)),
        console=partial(render_rehearsal, rehearsal.report, verbose=verbose),
        document=lambda: rehearsal.report,
        page=lambda: rehearsal_page(rehearsal, background(rehearsal.run)),
    )


def stored_report(stored: "StoredRun", background: LoadBackground, verbose: bool = False) -> Report:
    """The report that the run's own command gave. Showing it again gates nothing."""
    if stored.rehearsal:
        report = rehearsal_report(stored.rehearsal, background, verbose)
    elif stored.simulation:
        report = simulation_report(stored.simulation, background, verbose)
    elif stored.is_imported:
        report = stability_report(stored.run, background, verbose)
    else:
        report = run_report(stored.run, background, verbose)
    return replace(report, step_summary=None)
