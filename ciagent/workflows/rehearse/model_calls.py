"""Summarises an attempt's model calls, and finds the failures of its providers."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ciagent.agents.base import AgentReply
from ciagent.agents.faults import kind_of_status
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.prices import cost_usd
from ciagent.core.trace import Span, SpanKind
from ciagent.workflows.rehearse.environment import ModelEndpoint, ResolvedAgent
from ciagent.workflows.rehearse.gateway import GatewayCall
from ciagent.workflows.rehearse.record import CallSummary, ModelRole, ProviderIncident

_SERVICE_FAULTS = (FaultKind.AUTH, FaultKind.RATE_LIMIT, FaultKind.OUTAGE)
_THINKING = re.compile("thinking|reasoning")
_OFF = (None, False, "off", "none", "disabled", {"type": "disabled"})


def direct_calls(
    spans: Sequence[Span], seen: Sequence[GatewayCall], agent: ResolvedAgent
) -> Iterator[GatewayCall]:
    """The captured calls that bypassed the gateway, such as those to a hard-coded address."""
    models = {call.model for call in seen} | {call.span.model for call in seen if call.span}
    for span in spans:
        attributes = span.attributes or {}
        # A span that an SDK made itself is named after its method.
        names = [*filter(None, (attributes.get("gen_ai.request.model"), span.model, span.name))]
        was_sent = span.kind is SpanKind.LLM and "server.address" in attributes
        if was_sent and models.isdisjoint(names):
            endpoint = next((e for e in agent.endpoints if e.model in names), None)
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


def summarise_calls(setup: Sequence[GatewayCall], calls: Sequence[GatewayCall]) -> CallSummary:
    """`setup` are the calls that were made before the question."""
    answers = [call for call in calls if call.has_answered]
    spans = [call.span for call in setup if call.span]
    costs = [
        None
        if span.input_tokens is None or span.output_tokens is None
        else cost_usd(span.model or "", span.input_tokens, span.output_tokens)
        for span in spans
    ]
    return CallSummary(
        calls=len(calls),
        setup_calls=len(setup),
        answered_by=[*{call.endpoint.role: None for call in answers if call.endpoint}],
        other_models=sorted({call.model or "?" for call in answers if not call.endpoint}),
        other_settings=sorted({*_other_settings(answers), *_unsent_settings(answers)}),
        failed_on_purpose=sum(call.is_failed_on_purpose for call in calls),
        incidents=_incidents([*setup, *calls]),
        setup_cost_usd=None if None in costs else sum(filter(None, costs)),
    )


def _settings_of(calls: Sequence[GatewayCall]) -> Iterator[tuple[GatewayCall, str, Any]]:
    for call in calls:
        for name, wanted in call.endpoint.settings.items() if call.endpoint else ():
            yield call, name, wanted


def _unsent_settings(calls: Sequence[GatewayCall]) -> Iterator[str]:
    """Checks only temperature and thinking. Another setting may not be meant for the request."""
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


def _incidents(calls: Sequence[GatewayCall]) -> list[ProviderIncident]:
    real = [call for call in calls if not call.is_failed_on_purpose]
    incidents = (
        _incident(*call.failure, call.endpoint, call.served_by, call.model)
        for call in real
        if call.failure and not any(_is_successful_retry(other, call) for other in real)
    )
    return list(dict.fromkeys(incidents))


def _is_successful_retry(other: GatewayCall, failed: GatewayCall) -> bool:
    """A retry repeats the request, unless the request itself was rejected as invalid."""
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
) -> ProviderIncident:
    return ProviderIncident(
        kind=kind,
        role=named.role if named else None,
        provider=server.provider if server else None,
        model=model,
        key_env=server.key_env if server else None,
        message=message,
    )


def fault_of_attempt(
    reply: AgentReply, calls_made: CallSummary, agent: ResolvedAgent
) -> Fault | None:
    """Why the reply cannot be graded, even if the agent hid the error. May add an incident."""
    own = reply.fault
    calls_made.has_timed_out = own is not None and own.kind is FaultKind.TIMEOUT
    if (
        own
        and own.kind in _SERVICE_FAULTS
        and not (calls_made.incidents or calls_made.failed_on_purpose)
    ):
        # The gateway did not see it, so it may be any service that the agent uses.
        named = next((e for e in agent.endpoints if e.provider == own.provider), None)
        model = named.model if named else None
        calls_made.incidents = [_incident(own.kind, own.message, named, named, model)]
    if calls_made.incidents:
        incident = calls_made.incidents[0]
        covered = (
            incident.role is ModelRole.PRIMARY and ModelRole.FALLBACK in calls_made.answered_by
        )
        message = f"{incident.describe_caller(agent.name, agent.profile_name)}: {incident.message}"
        message += "; the fallback answered instead" * covered
        return Fault(incident.kind, message, incident.provider or (own.provider if own else None))
    if own and calls_made.failed_on_purpose:  # we caused it, so it is not an outage
        return Fault(own.kind if calls_made.has_timed_out else FaultKind.CRASH, own.message)
    if calls_made.failed_on_purpose and ModelRole.FALLBACK not in calls_made.answered_by:
        return Fault(
            FaultKind.CRASH, f"it replied without the fallback: {(reply.answer or '')[:200]}"
        )
    return own
