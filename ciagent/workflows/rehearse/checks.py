"""The checks that only a rehearsal has: citations, the models used, failover, and the control."""

import re
from collections.abc import Iterator

from ciagent.core.outcome import PASSING, Layer, Outcome, Status
from ciagent.run.result import AttemptResult
from ciagent.workflows.rehearse.cases import RehearsalCase
from ciagent.workflows.rehearse.record import ProviderFailure, Role, Witness

CONTROL = "control"
_HOW = {
    ProviderFailure.AUTH: "answered 401",
    ProviderFailure.RATE_LIMIT: "answered 429",
    ProviderFailure.OUTAGE: "answered 503",
    ProviderFailure.TIMEOUT: "hung",
}


def add_outcomes(attempt: AttemptResult, part: RehearsalCase, witness: Witness | None) -> None:
    if not attempt.turns or witness is None:
        return
    graded = attempt.turns[-1]
    if not attempt.fault:
        answer = graded.turn.answer or ""
        graded.outcomes += [_cited(*entry, answer) for entry in part.citations.items()]
        graded.outcomes += _models(part, witness)
    if part.agent.failure:
        _add_failover(attempt, part, witness)
    elif part.is_control and attempt.status in (*PASSING, Status.FAIL):
        graded.outcomes = [_control(attempt)]


def _cited(source: str, words: str, answer: str) -> Outcome:
    """A reply that names old-returns.md has not cited returns.md."""
    said, wanted = (" ".join(text.replace("\\", "/").split()) for text in (answer, words))
    if re.search(rf"(?<![^\W_])(?<![^\W_][-_.]){re.escape(wanted)}(?![^\W_])", said, re.I):
        return Outcome("must_cite", Status.PASS, f"cites {source}", expected=source, found=words)
    return Outcome("must_cite", Status.FAIL, f"does not cite {source}", expected=source)


def _models(part: RehearsalCase, witness: Witness) -> Iterator[Outcome]:
    """What was rehearsed must be what the profile says that production runs."""
    primary, reasons = part.agent.player.primary.name, [*witness.other_settings]
    if not part.agent.failure and Role.PRIMARY not in witness.answered_by:
        others = [*witness.other_models, *("the fallback" for _ in witness.answered_by)]
        reasons += [f"answered with {' and '.join(others)}, not {primary}"] * bool(others)
    return (Outcome("profile", Status.WARN, reason, layer=Layer.PATH) for reason in reasons)


def _add_failover(attempt: AttemptResult, part: RehearsalCase, witness: Witness) -> None:
    graded, player = attempt.turns[-1], part.agent.player
    assert part.agent.failure and player.fallback
    if not witness.sabotaged:
        if not attempt.fault:  # its answer says nothing of a failover, right or wrong
            variable = (*player.primary.url_variables, "CIAGENT_PRIMARY_BASE_URL")[0]
            reason = (
                f"no call to {player.primary.name} came through the gateway, so none could be made "
                f"to fail; have it call ${variable}"
            )
            graded.outcomes = [Outcome("failover", Status.ERROR, reason)]
        return
    fallback, lead = player.fallback.name, f"the primary {_HOW[part.agent.failure]}, and"
    incident = next((each for each in witness.incidents if each.role is Role.FALLBACK), None)
    if Role.FALLBACK in witness.answered_by:
        status, reason = Status.PASS, f"{lead} {fallback} answered"
    elif incident:
        status, reason = Status.FAIL, f"{lead} {fallback} failed too: {incident.message}"
    elif witness.has_timed_out:
        status = Status.FAIL
        reason = f"{lead} the agent was still waiting at its deadline; give its client a timeout"
    else:
        status, reason = Status.FAIL, f"{lead} {fallback} was not asked"
        reason += f", but {', '.join(witness.other_models)}" * bool(witness.other_models)
    graded.outcomes.insert(0, Outcome("failover", status, reason))


def _control(attempt: AttemptResult) -> Outcome:
    """A control is meant to fail its checks, which must not fail the stored run."""
    if attempt.status is Status.FAIL:
        return Outcome(CONTROL, Status.PASS, f"without the changes, the reply {attempt.problem}")
    return Outcome(CONTROL, Status.WARN, "passes without the changes too")
