"""What an attempt's model calls come to. A provider's failure is never graded as an answer."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ciagent.agents.base import AgentReply
from ciagent.agents.faults import kind_of_status
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.prices import cost_usd
from ciagent.core.trace import Span, SpanKind
from ciagent.workflows.rehearse.endpoints import ModelEndpoint, Player
from ciagent.workflows.rehearse.gateway import GatewayCall
from ciagent.workflows.rehearse.record import Incident, Role, Witness

_OF_A_SERVICE = (FaultKind.AUTH, FaultKind.RATE_LIMIT, FaultKind.OUTAGE)
_THINKING = re.compile("thinking|reasoning")
_OFF = (None, False, "off", "none", "disabled", {"type": "disabled"})


def direct_calls(
    spans: Sequence[Span], seen: Sequence[GatewayCall], player: Player
) -> Iterator[GatewayCall]:
    """The captured calls that did not go through the gateway, as to an address in the code."""
    models = {call.model for call in seen} | {call.span.model for call in seen if call.span}
    for span in spans:
        attributes = span.attributes or {}
        # A span that an SDK made itself is named after its method.
        names = [*filter(None, (attributes.get("gen_ai.request.model"), span.model, span.name))]
        was_sent = span.kind is SpanKind.LLM and "server.address" in attributes
        if was_sent and models.isdisjoint(names):
            endpoint = next((e for e in player.endpoints if e.model in names), None)
            yield GatewayCall(
                next(iter(names), None),
                endpoint,
                endpoint,
                attributes,
                has_answered=not span.error,
                failure=(_kind_of(span.error), span.error) if span.error else None,
            )


def _kind_of(error: str) -> FaultKind:
    if status := re.match(r"HTTP (\d{3})", error):
        return kind_of_status(int(status[1]))
    return FaultKind.TIMEOUT if "Timeout" in error else FaultKind.OUTAGE


def witness_of(setup: Sequence[GatewayCall], calls: Sequence[GatewayCall]) -> Witness:
    """`setup` are the calls that were made before the question."""
    answers = [call for call in calls if call.has_answered]
    spans = [call.span for call in setup if call.span]
    costs = [
        None
        if span.input_tokens is None or span.output_tokens is None
        else cost_usd(span.model or "", span.input_tokens, span.output_tokens)
        for span in spans
    ]
    return Witness(
        calls=len(calls),
        setup_calls=len(setup),
        answered_by=[*{call.endpoint.role: None for call in answers if call.endpoint}],
        other_models=sorted({call.model or "?" for call in answers if not call.endpoint}),
        other_settings=sorted({*_other_settings(answers), *_unsent_settings(answers)}),
        sabotaged=sum(call.is_sabotaged for call in calls),
        incidents=_incidents([*setup, *calls]),
        setup_cost_usd=None if None in costs else sum(filter(None, costs)),
    )


def _settings_of(calls: Sequence[GatewayCall]) -> Iterator[tuple[GatewayCall, str, Any]]:
    for call in calls:
        for name, wanted in call.endpoint.settings.items() if call.endpoint else ():
            yield call, name, wanted


def _unsent_settings(calls: Sequence[GatewayCall]) -> Iterator[str]:
    """Only those that every API takes in the request: another may be the agent's own."""
    seen = [call for call in calls if call.span]
    keys = " ".join(key for call in seen for key in _keys_in(call.request))
    for _, name, wanted in _settings_of(seen):
        thinks = _THINKING.search(name) and wanted not in _OFF and not _THINKING.search(keys)
        if thinks or (name == "temperature" and wanted is not None and name not in keys):
            yield f"{name} was not sent, where the profile has {wanted!r}"


def _keys_in(request: dict[str, Any]) -> Iterator[str]:
    for key, value in request.items():
        yield key
        yield from _keys_in(value) if isinstance(value, dict) else ()


def _other_settings(calls: Sequence[GatewayCall]) -> Iterator[str]:
    for call, name, wanted in _settings_of(calls):
        sent = call.request.get(name, wanted)
        # An agent may turn `thinking: high` into whatever mapping its provider takes.
        if sent != wanted and isinstance(sent, dict) == isinstance(wanted, dict):
            yield f"{name} was {sent!r}, where the profile has {wanted!r}"


def _incidents(calls: Sequence[GatewayCall]) -> list[Incident]:
    real = [call for call in calls if not call.is_sabotaged]
    incidents = (
        _incident(*call.failure, call.endpoint, call.served_by, call.model)
        for call in real
        if call.failure and not any(_makes_good(other, call) for other in real)
    )
    return list(dict.fromkeys(incidents))


def _makes_good(other: GatewayCall, failed: GatewayCall) -> bool:
    """A retry sends the same again, unless the request itself was refused."""
    assert failed.failure
    is_retry = other.request == failed.request or failed.failure[0] is FaultKind.CRASH
    return (
        not other.failure
        and is_retry
        and (other.model, other.endpoint) == (failed.model, failed.endpoint)
    )


def _incident(
    kind: FaultKind,
    message: str,
    named: ModelEndpoint | None,
    server: ModelEndpoint | None,
    model: str | None,
) -> Incident:
    return Incident(
        kind=kind,
        role=named.role if named else None,
        provider=server.provider if server else None,
        model=model,
        key_env=server.key_env if server else None,
        message=message,
    )


def blame(reply: AgentReply, witness: Witness, player: Player) -> Fault | None:
    """Why there is no answer to grade, whatever the agent made of it. Adds to the incidents."""
    own = reply.fault
    witness.has_timed_out = own is not None and own.kind is FaultKind.TIMEOUT
    if own and own.kind in _OF_A_SERVICE and not (witness.incidents or witness.sabotaged):
        # It was not seen on the wire, so it may be any service that the agent uses.
        named = next((e for e in player.endpoints if e.provider == own.provider), None)
        model = named.model if named else None
        witness.incidents = [_incident(own.kind, own.message, named, named, model)]
    if witness.incidents:
        incident = witness.incidents[0]
        covered = incident.role is Role.PRIMARY and Role.FALLBACK in witness.answered_by
        message = f"{incident.whose(player.name, player.profile_name)}: {incident.message}"
        message += "; the fallback answered in its place" * covered
        return Fault(incident.kind, message, incident.provider or (own.provider if own else None))
    if own and witness.sabotaged:  # we caused it: there is no outage to report, or to wait out
        return Fault(own.kind if witness.has_timed_out else FaultKind.CRASH, own.message)
    if witness.sabotaged and Role.FALLBACK not in witness.answered_by:
        return Fault(
            FaultKind.CRASH, f"it replied without the fallback: {(reply.answer or '')[:200]}"
        )
    return own
