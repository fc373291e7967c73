"""A mock agent that answers what each case's checks ask for, to try a spec at no cost."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from ciagent.agents.base import AgentReply, Message, Respond
from ciagent.checks.correctness import check_answer
from ciagent.core.outcome import Status
from ciagent.core.spec.schema import Correctness, Layers
from ciagent.core.trace import Span, SpanKind
from ciagent.run.case import Case, Script

NO_AGENT_TESTED = "No agent was tested: the answers were made up from the checks."
_EVASION = "Let me look into that and get back to you."


@dataclass(frozen=True)
class _MockAgent:
    case: Case
    turns: int
    wrong_in: Sequence[int]

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        async def respond(history: Sequence[Message]) -> AgentReply:
            is_last = sum(message.role == "user" for message in history) == self.turns
            layers = _present(self.case.per_turn, self.case.outcome if is_last else None)
            wrong = is_last and run in self.wrong_in
            answer = _wrong_answer(layers) if wrong else _answer(layers, self.case)
            return AgentReply(answer=answer, spans=_steps(layers))

        yield respond


def mocked(cases: Sequence[Case], runs: int) -> tuple[list[Case], list[str]]:
    """The cases with mock agents, and notes. Each case needs a script, or `max_turns`.

    With CIAGENT_MOCK_FLAKY, one case fails in each run, and each time another.
    """
    plain = [_mockable(case) for case in cases]
    fallible = [case.case_id for case in plain if _can_fail(case)]
    notes = []
    if changed := sum(
        (a.per_turn, a.outcome, len(a.span_assertions)) != (b.per_turn, b.outcome, 0)
        for a, b in zip(cases, plain, strict=True)
    ):
        notes.append(f"Patterns, schemas or span assertions cannot be mocked in {changed:,} cases.")
    wrong_in: dict[str, range] = {}
    if os.environ.get("CIAGENT_MOCK_FLAKY", "").strip().lower() in ("1", "true", "yes"):
        step = max(2, len(fallible))
        wrong_in = {key: range(n, runs + 1, step) for n, key in enumerate(fallible, 1)}
        notes.append("CIAGENT_MOCK_FLAKY is set, so the mock is wrong on purpose now and then.")
    agents = (_MockAgent(case, _turns(case), wrong_in.get(case.case_id, ())) for case in plain)
    return [replace(agent.case, agent=agent) for agent in agents], notes


def _turns(case: Case) -> int:
    scripted = len(case.user.lines) if isinstance(case.user, Script) else None
    return min(filter(None, (scripted, case.max_turns)))


def _present(*layers: Layers | None) -> list[Layers]:
    return [each for each in layers if each]


def _mockable(case: Case) -> Case:
    """Removes the checks that a made-up answer cannot be expected to pass."""

    def kept(layers: Layers | None, answer: str) -> Layers | None:
        checks = layers and layers.correctness
        if not layers or not checks or not (checks.regex_match or checks.json_schema):
            return layers
        failed = {o.check for o in check_answer(checks, answer) if o.status is not Status.PASS}
        dropped = dict.fromkeys(failed & {"regex_match", "json_schema"})
        return layers.model_copy(update={"correctness": checks.model_copy(update=dropped)})

    answer = _answer(_present(case.per_turn, case.outcome), case)
    per_turn, outcome = kept(case.per_turn, answer), kept(case.outcome, answer)
    return replace(
        case, per_turn=per_turn, outcome=outcome, span_assertions=(), baseline=None, stop_tool=None
    )


def _checks(layers: Sequence[Layers]) -> list[Correctness]:
    return [each.correctness for each in layers if each.correctness]


def _answer(layers: Sequence[Layers], case: Case) -> str:
    sentences = []
    for checks in _checks(layers):
        if checks.exact_match is not None:
            return checks.exact_match
        if case.reference and (checks.regex_match or checks.json_schema):
            return case.reference
        sentences += [f"{fact.about or 'It'} is {fact.value}." for fact in checks.facts]
        sentences += [*checks.expected_in_answer, *checks.any_expected_in_answer[:1]]
    return "\n".join(sentences) or "…"


def _wrong_answer(layers: Sequence[Layers]) -> str:
    unwanted = (text for checks in _checks(layers) for text in checks.not_in_answer[:1])
    return " ".join([_EVASION, *unwanted])


def _can_fail(case: Case) -> bool:
    layers = _present(case.per_turn, case.outcome)
    outcomes = (o for each in _checks(layers) for o in check_answer(each, _wrong_answer(layers)))
    return any(outcome.status is Status.FAIL for outcome in outcomes)


def _steps(layers: Sequence[Layers]) -> list[Span]:
    def step(kind: SpanKind, name: str, **fields: Any) -> Span:
        return Span(trace_id="", span_id=str(len(steps)), kind=kind, name=name, **fields)

    paths = [each.path for each in layers if each.path]
    tools = next((p.expected_tool_sequence for p in paths if p.expected_tool_sequence), None) or [
        *dict.fromkeys(tool for path in paths for tool in path.expected_tools or ())
    ]
    results = {
        block.tool: [*block.expected_sources, *["a made-up passage"] * (block.min_results or 1)]
        for block in (each.retrieval for each in layers)
        if block
    }
    steps: list[Span] = []
    if paths or results:
        offered = [name for path in paths for name in path.expected_handoffs_available or ()]
        steps.append(step(SpanKind.AGENT, "mock", attributes={"handoffs": offered}))
    for tool in [*tools, *(tool for tool in results if tool not in tools)]:
        steps.append(step(SpanKind.TOOL, tool, output=results.get(tool)))
    for target in filter(None, (path.expected_handoff for path in paths)):
        steps.append(step(SpanKind.HANDOFF, target))
    return steps
