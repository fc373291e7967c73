"""Runs the checks of all four layers, except those that need a judge."""

from ciagent.checks.correctness import check_answer
from ciagent.checks.cost import Usage, check_cost
from ciagent.checks.retrieval import check_retrieval
from ciagent.checks.tool_use import check_path
from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.schema import Correctness, Layers, Query
from ciagent.core.turn import Turn

_ONLY_ABSENCES = {("not_in_answer", Status.PASS)}


def check_layers(
    layers: Layers, turn: Turn, baseline: Turn | None = None, recent: Usage | None = None
) -> list[Outcome]:
    """A layer that is not configured gives no outcome."""
    question = layers.query if isinstance(layers, Query) else turn.question or ""
    checks = layers.correctness
    outcomes = _correctness(checks, turn.answer or "", question) if checks else []
    if layers.path:
        is_judged = checks and checks.needs_judge
        outcomes += check_path(layers.path, turn, baseline, alone=not (outcomes or is_judged))
    if layers.retrieval:
        outcomes += check_retrieval(layers.retrieval, turn, layers.correctness)
    if layers.cost:
        outcomes += check_cost(layers.cost, turn, baseline, recent)
    return outcomes


def _correctness(checks: Correctness, answer: str, question: str) -> list[Outcome]:
    outcomes = check_answer(checks, answer, question)
    if checks.refutes_premise:
        skipped = check_answer(checks.model_copy(update={"refutes_premise": False}), "")
        why = "with refutes_premise, only judges decide"
        return [Outcome(name, Status.SKIP, why) for name in dict.fromkeys(o.check for o in skipped)]
    if not answer.strip() and {(o.check, o.status) for o in outcomes} == _ONLY_ABSENCES:
        reason = "the answer is blank, so not_in_answer says nothing about it"
        outcomes.append(Outcome("not_in_answer", Status.WARN, reason))
    return outcomes
