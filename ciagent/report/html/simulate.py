"""Builds a simulation's HTML page: a run's page, with scores, gates and grouped failures."""

from ciagent.core.spec.schema import Scenario
from ciagent.report.html.mine import passages_of
from ciagent.report.html.page import Page
from ciagent.report.html.run import run_context
from ciagent.report.simulation.console import audit_command, left_out_of_mean, spending_notes
from ciagent.run.history import Background
from ciagent.store.passages import Passages
from ciagent.workflows.simulate.metric_names import NO_FAILURE
from ciagent.workflows.simulate.result import Simulation
from ciagent.workflows.simulate.turn_checks import knowledge_base


def simulation_page(simulation: Simulation, background: Background) -> Page:
    run, details = simulation.run, simulation.details
    context = run_context(run, background, fold_alike=False) | {
        "simulation": simulation,
        "talks": {(talk.scenario, talk.run): talk for talk in simulation.conversations},
        "own_passages": {
            key: _passages(each) for key, each in simulation.scenarios.items() if each.knowledge
        },
        "left_out": {m.metric: left_out_of_mean(simulation, m) for m in simulation.metrics},
        "notes": [*run.notes, *spending_notes(details.spending)],
        "audit_command": audit_command(simulation),
        "NO_FAILURE": NO_FAILURE,
    }
    return Page(f"{context['word']} · {run.name}", "simulation.html", context)


def _passages(scenario: Scenario) -> Passages:
    return passages_of(knowledge_base(tuple(scenario.knowledge)))
