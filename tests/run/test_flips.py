"""Each cause of a flip is injected, among noise that causes none, and must be named."""

import random
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

from ciagent.agents.base import AgentReply
from ciagent.core.outcome import Fault, FaultKind, Outcome, Status
from ciagent.core.spec.schema import Layers
from ciagent.core.trace import Span, SpanKind
from ciagent.core.turn import Turn
from ciagent.judge.function_judge import FunctionJudge
from ciagent.judge.service import JudgeService
from ciagent.run.case import Case
from ciagent.run.flips import explain_flip
from ciagent.run.gate import verdict_of
from ciagent.run.judging import Panel
from ciagent.run.options import RunOptions
from ciagent.run.result import AttemptResult, CaseResult, Gate, GradedTurn
from ciagent.run.runner import run_cases
from ciagent.run.setup import RunSetup
from ciagent.store import Store

SOURCES = {
    "crash": "infra-error",
    "judge down": "infra-error",
    "miss": "world-miss",
    "user": "simulation-variance",
    "judge, same words": "judge-flake",
    "judge, other words": "judge-flake",
    "judge, noisy search": "judge-flake",
    "search, seen by a check": "retrieval-variance",
    "search, seen by the judge": "retrieval-variance",
    "fact": "agent-variance",
    "tool": "agent-variance",
    "own search words": "agent-variance",
    "rude, seen by the judge": "agent-variance",
}
CHECKS = Layers.model_validate(
    {
        "correctness": {"facts": ["30 days"], "llm_judge": [{"rule": "Is polite"}]},
        "path": {"forbidden_tools": ["refund"]},
        "retrieval": {"tool": "lookup"},
    }
)


@dataclass
class World:
    """The agent and the user of one case."""

    cause: str
    number: int
    ending = "max-turns-reached"

    def strikes(self, run):
        return random.Random(f"{self.cause} {self.number} {run}").random() < 0.4

    async def say(self, history, run):
        pushy = self.cause == "user" and self.strikes(run)
        return f"{self.cause}|{self.number}|{'now!' if pushy else 'please'}"

    @asynccontextmanager
    async def conversation(self, conversation_id, run):
        async def respond(history):
            return self.reply(self.cause if self.strikes(run) else None, run)

        yield respond

    def reply(self, struck, run):
        if kind := {"crash": FaultKind.CRASH, "miss": FaultKind.WORLD_MISS}.get(struck):
            return AgentReply(fault=Fault(kind, "injected"))
        wrong = struck in ("user", "search, seen by a check", "fact", "own search words")
        answer = f"You have {90 if wrong else 30} days."
        answer += " Obviously." * (
            struck in ("search, seen by the judge", "rude, seen by the judge")
        )
        answer += " Unlucky." * (struck == "judge down")
        answer += " Thanks." * run * (self.cause != "judge, same words")
        found = "an old page" if struck and "search" in struck else "the policy"
        found += f" {run}" * (self.cause == "judge, noisy search")
        words = "misc" if struck == "own search words" else "returns"
        tools = [("lookup", {"q": words}, [{"text": found}])]
        tools += [("refund", {}, "done")] * (struck == "tool")
        spans = [
            Span(trace_id="", span_id=name, kind=SpanKind.TOOL, name=name, input=given, output=got)
            for name, given, got in tools
        ]
        return AgentReply(answer=answer, spans=spans)


def test_at_least_98_percent_of_flips_get_their_true_source():
    asked = Counter()

    def judge(case):
        cause, number, _ = case.question.split("|")
        if "Unlucky" in case.answer:
            raise ConnectionError
        asked[case.question, case.answer] += 1
        luck = random.Random(f"{case.question}{case.answer}{asked[case.question, case.answer]}")
        wavers = cause.startswith("judge,") and luck.random() < (0.1, 0.3, 0.5)[int(number) % 3]
        return "Obviously" not in case.answer and not wavers

    worlds = [World(cause, number) for cause in SOURCES for number in range(24)]
    cases = [
        Case(case_id=str(n), title=w.cause, user=w, agent=w, max_turns=1, outcome=CHECKS)
        for n, w in enumerate(worlds)
    ]
    panel = Panel([FunctionJudge.of(judge, 60)], JudgeService(workers=1))
    result = run_cases(Store(), cases, RunSetup(RunOptions(runs=3), "a", panel=panel))
    flips = [(case.title, case.flip.source) for case in result.cases if case.flip]
    assert {cause for cause, _ in flips} == set(SOURCES)
    misnamed = [flip for flip in flips if SOURCES[flip[0]] != flip[1]]
    assert len(flips) > 150
    assert len(misnamed) <= 0.02 * len(flips), misnamed


def attempt(run, answer, *outcomes):
    return AttemptResult("q", str(run), [GradedTurn(Turn(str(run), "q", answer), list(outcomes))])


def test_a_judge_that_cannot_be_asked_again_is_blamed_only_with_reserve():
    checked = Outcome("facts", Status.PASS, "")
    passed, failed = (
        Outcome("llm_judge", s, "", by_judge=True) for s in (Status.PASS, Status.FAIL)
    )
    for checks, source in (([checked], "judge-flake"), ([], "mixed")):
        attempts = [attempt(1, "a", *checks, passed), attempt(2, "b", *checks, failed)]
        flip = explain_flip(CaseResult("q", "q", [], attempts))
        assert (flip.source, flip.confirmed) == (source, False)


@pytest.mark.parametrize(
    ("history", "gate", "verdict"),
    [
        ("pfp", Gate(), "pass"),
        ("pfp", Gate(every_run=True), "fail"),
        ("ffe", Gate(), "fail"),
        ("ppe", Gate(), "error"),
        ("pwp", Gate(), "warn"),
        ("sss", Gate(quorum=2), "skip"),
        ("ppe", Gate(quorum=2), "pass"),
        ("pff", Gate(quorum=2), "fail"),
        ("pfe", Gate(quorum=2), "error"),
        ("p", Gate(quorum=2), "error"),
    ],
)
def test_the_gate(history, gate, verdict):
    statuses = {status[0]: status for status in Status}
    attempts = [attempt(n, "a", Outcome("facts", statuses[s], "")) for n, s in enumerate(history)]
    assert verdict_of(CaseResult("q", "q", [], attempts), gate) == verdict
