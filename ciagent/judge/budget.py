"""One limit on everything that a command pays for: judges, simulated users and the agent."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ciagent.core.errors import CiagentError
from ciagent.judge.llm import ModelReply, ModelRequest
from ciagent.judge.llm.pricing import estimate_usd, has_price

AGENT, USER, JUDGE = "agent", "simulated user", "judge"


@dataclass(frozen=True, slots=True)
class CostEstimate:
    """The calls that are about to be made."""

    calls: int
    cost_usd: float | None
    """None if the price of a judge is unknown."""
    judges: tuple[str, ...]


@dataclass
class Budget:
    """A call's cost is known only when it ends, so calls in flight can overshoot the limit."""

    limit_usd: float | None = None
    usd: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The amount spent by each of `AGENT`, `USER` and `JUDGE`."""
    uncounted: Counter[str] = field(default_factory=Counter)
    """The number of calls by each of them whose cost is unknown."""
    stop_reason: str | None = None
    """Why calls were stopped, once they have been."""

    @property
    def spent_usd(self) -> float:
        return sum(self.usd.values())

    def require_price(self, model: str) -> None:
        """Raise if there is a limit and the cost of `model` cannot be counted against it."""
        if self.limit_usd is not None and not has_price(model):
            raise _unknown_price(model)

    def require_estimate_within_limit(self, estimate: CostEstimate) -> None:
        if self.limit_usd is None:
            return
        if estimate.cost_usd is None:
            raise _unknown_price(" or ".join(estimate.judges))
        if self.spent_usd + estimate.cost_usd > self.limit_usd:
            spent = f" with ${self.spent_usd:.4f} already spent" if self.spent_usd else ""
            raise CiagentError(
                f"{estimate.calls:,} calls would cost about ${estimate.cost_usd:.4f}, "
                f"more than --max-cost {self.limit_usd:g}{spent}; none was made",
                hint="Raise --max-cost, or make fewer calls with --sample or --repeats.",
            )

    def refusal(self, upcoming_usd: float = 0) -> str | None:
        """Return why the next call must not be made, or None if it may be."""
        if self.limit_usd is not None and self.stop_reason is None:
            spent = self.spent_usd
            if spent >= self.limit_usd or spent + upcoming_usd > self.limit_usd:
                self.stop_reason = f"--max-cost {self.limit_usd:g} was reached after ${spent:.4f}"
        return self.stop_reason

    def pay(self, payer: str, usd: float | None) -> None:
        if usd is None:
            self.uncounted[payer] += 1
        else:
            self.usd[payer] += usd

    def pay_for_reply(
        self, payer: str, model: str, request: ModelRequest, reply: ModelReply
    ) -> None:
        """Count the reply's cost, or an estimate if the server did not report its usage."""
        self.pay(payer, estimate_usd(model, request) if reply.cost_usd is None else reply.cost_usd)

    def stop_for_unknown_price(self, model: str) -> None:
        """Allow no more calls if there is a limit. An agent's model is known only once it ran."""
        if self.limit_usd is not None:
            self.stop_reason = self.stop_reason or _unknown_price(model).cause


def _unknown_price(name: str) -> CiagentError:
    return CiagentError(
        f"--max-cost cannot be enforced: no price is known for {name}",
        hint="Remove --max-cost, and limit the calls with --sample, --repeats or --runs instead.",
    )
