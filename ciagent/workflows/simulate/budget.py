"""Counts the agent's own model calls against the run's budget."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ciagent.agents.base import Agent, AgentReply, Message, Respond
from ciagent.core import prices
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.trace import Span, SpanKind
from ciagent.judge.budget import AGENT, Budget


@dataclass(frozen=True)
class PaidAgent:
    agent: Agent
    budget: Budget

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        async with self.agent.conversation(conversation_id, run) as respond:

            async def paid(history: Sequence[Message]) -> AgentReply:
                if refusal := self.budget.refusal():
                    return AgentReply(fault=Fault(FaultKind.MAX_COST, refusal))
                costs: list[float | None] = [None]
                try:
                    reply = await respond(history)
                    costs = _costs(reply.spans)
                    if None in costs and (model := _model_without_price(reply.spans)):
                        self.budget.stop_for_unknown_price(model)
                finally:  # a turn that ran out of time was paid for too
                    for usd in costs:
                        self.budget.pay(AGENT, usd)
                return reply

            yield paid


def _costs(spans: Sequence[Span]) -> list[float | None]:
    """Return each model call's cost. A wrapper span repeats its children's, so it is skipped."""
    if not spans:
        return [None]
    used = [s for s in spans if s.in_totals and (s.cost_usd or s.input_tokens or s.output_tokens)]
    parents = {span.span_id: span.parent_id for span in spans}
    wrappers: set[str] = set()
    for span in used:
        above = span.parent_id
        while above and above not in wrappers:
            wrappers.add(above)
            above = parents.get(above)
    costs = [_cost(span) for span in used if span.span_id not in wrappers]
    return costs or [None for span in spans if span.kind is SpanKind.LLM]


def _cost(span: Span) -> float | None:
    if span.cost_usd is not None or span.model is None:
        return span.cost_usd
    return prices.cost_usd(span.model, span.input_tokens or 0, span.output_tokens or 0)


def _model_without_price(spans: Sequence[Span]) -> str | None:
    return next((span.model for span in spans if span.model and _cost(span) is None), None)
