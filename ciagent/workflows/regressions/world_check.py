"""Finds the reasons why no honest agent could pass a golden against a frozen world."""

from collections.abc import Iterator
from dataclasses import dataclass

from ciagent.agents.lookup import open_agent
from ciagent.agents.world.file import World
from ciagent.checks.fact_check import check_facts
from ciagent.checks.substrings import contains
from ciagent.core.errors import CiagentError
from ciagent.core.messages import result_text
from ciagent.core.outcome import Status
from ciagent.core.spec.load import SpecFile
from ciagent.core.upstream.conversations import Envelope
from ciagent.workflows.regressions.replay_agents import unservable_tools


@dataclass(frozen=True)
class WorldProblem:
    cause: str
    hint: str
    is_certain: bool


def world_problems(spec_file: SpecFile, golden: Envelope, world: World) -> Iterator[WorldProblem]:
    """Imports the agent, to see which tools it has, but does not call it."""
    yield from _unserved_tools(spec_file, world)
    results = [
        result_text(fixture.response) for tool in world.tools.values() for fixture in tool.fixtures
    ]
    if missing := ", ".join(_missing_values(golden, "\n".join([*golden.messages, *results]))):
        # With other results, the agent may rightly compute the value or know it from its prompt.
        is_empty = not any(map(str.strip, results))
        what = "returned nothing" if is_empty else "do not return it"
        yield WorldProblem(
            f"the golden requires {missing}, but the frozen tools {what}",
            "Leave out --freeze, or check only what the agent must not say (--not-in-answer).",
            is_certain=is_empty,
        )


def _unserved_tools(spec_file: SpecFile, world: World) -> Iterator[WorldProblem]:
    spec = spec_file.spec
    try:
        agent = open_agent(spec_file, conversations=bool(spec.conversation_adapter))
    except CiagentError as error:
        cause = f"the agent could not be loaded to see its tools ({error.cause})"
        yield WorldProblem(cause, "Run `ciagent doctor`.", is_certain=False)
        return
    if unserved := ", ".join(unservable_tools(agent, world, spec_file.path.parent)):
        yield WorldProblem(
            f"the world cannot answer for {unserved}, which the agent does not let ciagent wrap",
            "List each such tool under `tools` in the spec, or leave out --freeze.",
            is_certain=True,
        )


def _missing_values(golden: Envelope, available: str) -> Iterator[str]:
    """The values that a right answer must state, and that `available` does not."""
    scenario = golden.scenario.spec
    for layers in (scenario.per_turn, scenario.outcome) if scenario else ():
        if checks := layers and layers.correctness:
            outcomes = check_facts(checks.facts, available)
            yield from (o.expected or "" for o in outcomes if o.status is Status.FAIL)
            yield from (t for t in checks.expected_in_answer if not contains(available, t))
