"""An aligned judge that can be asked: it calls the judges of its rule, and applies the rule."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, Self

import msgspec

from ciagent.core.outcome import Status
from ciagent.judge.aligned_decision import DecisionRule, decide, grid_of
from ciagent.judge.aligned_file import LiveSetup
from ciagent.judge.base import Judge, JudgeInput, Judgment

_USAGE = ("input_tokens", "output_tokens", "cost_usd")


class AlignedJudge:
    """For any rubric but the aligned one, it is simply the first judge of its rule."""

    def __init__(
        self, name: str, rule: DecisionRule, setup: LiveSetup, members: Sequence[Judge]
    ) -> None:
        self.name, self.needs_rubric = name, False
        self.model = next((member.model for member in members if member.model), None)
        self.identity: Mapping[str, Any] = {
            "aligned": msgspec.to_builtins([rule, setup]),
            "members": [dict(member.identity) for member in members],
        }
        self._rule, self._setup, self._members = rule, setup, members
        self._opened = AsyncExitStack()

    def _calls(self, case: JudgeInput) -> list[list[tuple[Judge, JudgeInput]]]:
        """Return the calls that each judge of the rule makes for `case`."""
        if not self._setup.applies_to(case.criterion):
            return [[(self._members[0], case)]]
        case = replace(case, criterion=self._setup.criterion(case.criterion))
        pairs = zip(self._members, self._rule.voters, strict=True)
        return [[(member, case)] * voter.calls for member, voter in pairs]

    def shown(self, case: JudgeInput) -> object:
        return [judge.shown(shown) for (judge, shown), *_ in self._calls(case)]

    def missing_input(self, case: JudgeInput) -> str | None:
        missing = (judge.missing_input(shown) for (judge, shown), *_ in self._calls(case))
        return next(filter(None, missing), None)

    def estimate_usd(self, case: JudgeInput) -> float | None:
        costs = [judge.estimate_usd(each) for own in self._calls(case) for judge, each in own]
        return None if None in costs else sum(filter(None, costs))

    def prepare(self) -> None:
        for member in self._members:
            member.prepare()

    async def __aenter__(self) -> Self:
        for member in self._members:
            await self._opened.enter_async_context(member)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._opened.aclose()

    async def grade(self, case: JudgeInput) -> Judgment:
        replies = [[await judge.grade(each) for judge, each in own] for own in self._calls(case)]
        every = [judgment for own in replies for judgment in own]
        if not self._setup.applies_to(case.criterion):
            return every[0]
        usage = {name: _total([getattr(judgment, name) for judgment in every]) for name in _USAGE}
        if unreadable := [judgment for judgment in every if judgment.verdict is Status.ERROR]:
            return replace(unreadable[0], **usage)
        criterion = self._setup.criterion(case.criterion)
        grids = {
            voter.judge: grid_of([own], criterion)
            for voter, own in zip(self._rule.voters, replies, strict=True)
        }
        verdict = Status.PASS if decide(self._rule, grids)[0] == 1 else Status.FAIL
        example = next((judgment for judgment in every if judgment.verdict is verdict), every[0])
        return replace(example, verdict=verdict, **usage)


def _total(amounts: list[Any]) -> Any:
    return None if None in amounts else sum(amounts)
