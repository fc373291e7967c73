"""All four layers, as far as they need no judge."""

from ciagent.checks.correctness import check_answer
from ciagent.checks.cost import Usage, check_cost
from ciagent.checks.path import check_path
from ciagent.checks.retrieval import check_retrieval
from ciagent.outcome import Outcome
from ciagent.spec import Layers
from ciagent.turn import Turn


def check_layers(
    layers: Layers, turn: Turn, baseline: Turn | None = None, recent: Usage | None = None
) -> list[Outcome]:
    """A layer that is not configured gives no outcome."""
    outcomes = check_answer(layers.correctness, turn.answer or "") if layers.correctness else []
    if layers.path:
        outcomes += check_path(layers.path, turn, baseline)
    if layers.retrieval:
        outcomes += check_retrieval(layers.retrieval, turn, layers.correctness)
    if layers.cost:
        outcomes += check_cost(layers.cost, turn, baseline, recent)
    return outcomes
