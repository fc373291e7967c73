"""From prepared scenarios to the runner's cases: each question, its control, and its failovers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ciagent.judge.base import digest
from ciagent.run.case import Case, Script
from ciagent.workflows.rehearse.attempt import UNCHANGED, Stage, StagedAgent
from ciagent.workflows.rehearse.endpoints import Player
from ciagent.workflows.rehearse.prepared import Prepared
from ciagent.workflows.rehearse.record import (
    Choices,
    PlannedQuestion,
    PlannedScenario,
    ProviderFailure,
)
from ciagent.workflows.rehearse.scenario import RehearsalQuestion


@dataclass(frozen=True, kw_only=True)
class RehearsalCase:
    """A case, and what a rehearsal needs to know of it besides."""

    case: Case
    agent: StagedAgent
    citations: Mapping[str, str]
    is_control: bool = False


@dataclass
class Casting:
    stage: Stage
    players: Mapping[str, Player]
    """Those that were chosen."""
    choices: Choices
    parts: dict[str, RehearsalCase] = field(default_factory=dict)

    def cast(self, scenarios: Sequence[Prepared]) -> list[PlannedScenario]:
        """Leaves out a scenario that asks none of the chosen agents."""
        planned = [self._scenario(prepared) for prepared in scenarios]
        marked = any(prepared.scenario.failover for prepared in scenarios)
        for name, player in self.players.items():
            own = [
                (prepared, plan, question)
                for prepared, plan in zip(scenarios, planned, strict=True)
                for asked, question in self._asked(prepared)
                if asked.name == name
            ]
            chosen = [entry for entry in own if entry[0].scenario.failover] if marked else []
            for prepared, plan, question in (chosen or own[:1]) if player.fallback else ():
                for failure in self.choices.failures:
                    plan.questions.append(self._question(prepared, player, question, failure))
        return [plan for plan in planned if plan.questions]

    def _asked(self, prepared: Prepared) -> Iterator[tuple[Player, RehearsalQuestion]]:
        for question in prepared.scenario.questions:
            for name, player in self.players.items():
                if question.agent in (None, name):
                    yield player, question

    def _warms_up(self, prepared: Prepared) -> bool:
        own = prepared.scenario.warm_up
        by_default = self.choices.warm_up or self.stage.profile_file.profile.warm_up
        return bool(prepared.changes) and (by_default if own is None else own)

    def _scenario(self, prepared: Prepared) -> PlannedScenario:
        return PlannedScenario(
            name=prepared.name,
            file=prepared.file,
            description=prepared.scenario.description,
            warm_up=self._warms_up(prepared),
            fact=prepared.fact,
            changes=prepared.changes,
            questions=[self._question(prepared, *asked) for asked in self._asked(prepared)],
        )

    def _question(
        self,
        prepared: Prepared,
        player: Player,
        question: RehearsalQuestion,
        failure: ProviderFailure | None = None,
    ) -> PlannedQuestion:
        # A warm-up would let a cached answer stand in for the fallback's.
        warm_up = self._warms_up(prepared) and not failure
        agent = StagedAgent(self.stage, player, prepared.patch, warm_up, failure)
        case_id = self._add(prepared, question, agent, f"failover {failure}" if failure else "")
        control_id = None
        if self.choices.control and prepared.changes and not failure:
            unchanged = StagedAgent(self.stage, player, UNCHANGED)
            control_id = self._add(prepared, question, unchanged, "control")
        return PlannedQuestion(
            id=case_id,
            agent=player.name,
            question=question.ask,
            failure=failure,
            control_id=control_id,
        )

    def _add(
        self, prepared: Prepared, question: RehearsalQuestion, agent: StagedAgent, kind: str
    ) -> str:
        """An id outlives the edits of other questions, so that the watchlist can follow it."""
        name, suffix = agent.player.name, f"/{kind}" * bool(kind)
        stem = f"{prepared.name}/{name}/{digest(question.ask)[:8]}"
        while stem + suffix in self.parts:
            stem += "+"
        asked = "" if prepared.fact else f": {question.ask}"
        case = Case(
            case_id=stem + suffix,
            title=f"{prepared.name}{f' ({kind})' * bool(kind)} · {name}{asked}",
            user=Script([question.ask]),
            agent=agent,
            outcome=question.layers,
            reference=question.reference,
            tags=prepared.scenario.tags,
            definition=question.model_dump(mode="json", exclude_unset=True),
        )
        citations = {
            source: prepared.citations.get(source, source) for source in question.must_cite
        }
        self.parts[case.case_id] = RehearsalCase(
            case=case, agent=agent, citations=citations, is_control=kind == "control"
        )
        return case.case_id
