"""One limit on what the agent, the simulated user and the judge cost together.

A call's cost is known once it has ended, so those in flight at the limit can overshoot it.
"""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Self

from ciagent.agents.base import Agent, AgentReply, Message, Respond
from ciagent.core import prices
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.trace import Span, SpanKind
from ciagent.judge.base import Judge, JudgeInput, Judgment
from ciagent.judge.llm import ModelRefused
from ciagent.workflows.simulate.result import SimulationSpending

AGENT, USER, JUDGE = "agent", "simulated user", "judge"


@dataclass
class Budget:
    limit_usd: float | None = None
    _usd: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    _uncounted: Counter[str] = field(default_factory=Counter)
    _aborted: bool = False

    def pay(self, who: str, usd: float | None) -> None:
        if usd is None:
            self._uncounted[who] += 1
        else:
            self._usd[who] += usd

    def refusal(self) -> Fault | None:
        """Why the next call must not be made."""
        spent = sum(self._usd.values())
        if self.limit_usd is None or spent < self.limit_usd:
            return None
        self._aborted = True
        return Fault(FaultKind.MAX_COST, f"--max-cost {self.limit_usd:g} was reached")

    def spending(self) -> SimulationSpending:
        return SimulationSpending(
            limit_usd=self.limit_usd,
            usd=dict(self._usd),
            uncounted=dict(self._uncounted),
            aborted=self._aborted,
        )


@dataclass(frozen=True)
class PaidAgent:
    agent: Agent
    budget: Budget

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        async with self.agent.conversation(conversation_id, run) as respond:

            async def paid(history: Sequence[Message]) -> AgentReply:
                if fault := self.budget.refusal():
                    return AgentReply(fault=fault)
                costs: list[float | None] = [None]
                try:
                    reply = await respond(history)
                    costs = _costs(reply.spans)
                finally:  # a turn that ran out of time was paid for too
                    for usd in costs:
                        self.budget.pay(AGENT, usd)
                return reply

            yield paid


def _costs(spans: Sequence[Span]) -> list[float | None]:
    """Of each model call. A wrapper repeats its children's usage, so only the innermost counts."""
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


class PaidJudge:
    """The same judge under the same identity, which stops at the limit."""

    def __init__(self, judge: Judge, budget: Budget) -> None:
        self._judge, self._budget = judge, budget
        self.name, self.identity, self.needs_rubric = judge.name, judge.identity, judge.needs_rubric

    def shown(self, case: JudgeInput) -> object:
        return self._judge.shown(case)

    def estimate_usd(self, case: JudgeInput) -> float | None:
        return self._judge.estimate_usd(case)

    def prepare(self) -> None:
        self._judge.prepare()

    async def grade(self, case: JudgeInput) -> Judgment:
        if fault := self._budget.refusal():
            raise ModelRefused(fault.message)
        judgment = await self._judge.grade(case)
        if not judgment.failure:
            self._budget.pay(JUDGE, judgment.cost_usd)
        return judgment

    async def __aenter__(self) -> Self:
        await self._judge.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._judge.__aexit__(*exception)
