"""The checks that only a rehearsal has: citations, the models used, failover, and the control."""

import re
from collections.abc import Iterator

from ciagent.core.outcome import PASSING, Layer, Outcome, Status
from ciagent.run.result import AttemptResult
from ciagent.workflows.rehearse.cases import RehearsalCase
from ciagent.workflows.rehearse.record import CallSummary, ModelRole, ProviderFailure

CONTROL = "control"
_FAILURE_WORDS = {
    ProviderFailure.AUTH: "answered 401",
    ProviderFailure.RATE_LIMIT: "answered 429",
    ProviderFailure.OUTAGE: "answered 503",
    ProviderFailure.TIMEOUT: "hung",
}


def add_outcomes(
    attempt: AttemptResult, case: RehearsalCase, calls_made: CallSummary | None
) -> None:
    if not attempt.turns or calls_made is None:
        return
    graded = attempt.turns[-1]
    if not attempt.fault:
        answer = graded.turn.answer or ""
        graded.outcomes += [_cited(*entry, answer) for entry in case.citations.items()]
        graded.outcomes += _model_warnings(case, calls_made)
    if case.agent.failure:
        _add_failover(attempt, case, calls_made)
    elif case.is_control and attempt.status in (*PASSING, Status.FAIL):
        graded.outcomes = [_control(attempt)]


def _cited(source: str, words: str, answer: str) -> Outcome:
    """Matches whole names: a reply that names old-returns.md has not cited returns.md."""
    said, wanted = (" ".join(text.replace("\\", "/").split()) for text in (answer, words))
    if re.search(rf"(?<![^\W_])(?<![^\W_][-_.]){re.escape(wanted)}(?![^\W_])", said, re.I):
        return Outcome("must_cite", Status.PASS, f"cites {source}", expected=source, found=words)
    return Outcome("must_cite", Status.FAIL, f"does not cite {source}", expected=source)


def _model_warnings(case: RehearsalCase, calls_made: CallSummary) -> Iterator[Outcome]:
    """Warns if the agent used other models or settings than the profile names."""
    endpoint, reasons = case.agent.resolved.primary, [*calls_made.other_settings]
    expected = f"not {endpoint.name}" if endpoint else "but its profile names no `primary`"
    if not case.agent.failure and ModelRole.PRIMARY not in calls_made.answered_by:
        others = [*calls_made.other_models, *("the fallback" for _ in calls_made.answered_by)]
        reasons += [f"answered with {' and '.join(others)}, {expected}"] * bool(others)
    return (Outcome("profile", Status.WARN, reason, layer=Layer.PATH) for reason in reasons)


def _add_failover(attempt: AttemptResult, case: RehearsalCase, calls_made: CallSummary) -> None:
    graded, agent = attempt.turns[-1], case.agent.resolved
    assert case.agent.failure and agent.primary and agent.fallback
    if not calls_made.failed_on_purpose:
        if not attempt.fault:  # its answer does not show whether a failover works
            variable = (*agent.primary.url_variables, "CIAGENT_PRIMARY_BASE_URL")[0]
            reason = (
                f"no call to {agent.primary.name} came through the gateway, so none could be made "
                f"to fail; have it call ${variable}"
            )
            graded.outcomes = [Outcome("failover", Status.ERROR, reason)]
        return
    fallback, lead = agent.fallback.name, f"the primary {_FAILURE_WORDS[case.agent.failure]}, and"
    incident = next(
        (each for each in calls_made.incidents if each.role is ModelRole.FALLBACK), None
    )
    if ModelRole.FALLBACK in calls_made.answered_by:
        status, reason = Status.PASS, f"{lead} {fallback} answered"
    elif incident:
        status, reason = Status.FAIL, f"{lead} {fallback} failed too: {incident.message}"
    elif calls_made.has_timed_out:
        status = Status.FAIL
        reason = f"{lead} the agent was still waiting at its deadline; give its client a timeout"
    else:
        status, reason = Status.FAIL, f"{lead} {fallback} was not asked"
        reason += f", but {', '.join(calls_made.other_models)}" * bool(calls_made.other_models)
    graded.outcomes.insert(0, Outcome("failover", status, reason))


def _control(attempt: AttemptResult) -> Outcome:
    """A control is meant to fail its checks, which must not fail the stored run."""
    if attempt.status is Status.FAIL:
        return Outcome(CONTROL, Status.PASS, f"without the changes, the reply {attempt.problem}")
    return Outcome(CONTROL, Status.WARN, "passes without the changes too")
