"""Builds the runner's cases: one for each question, its control, and each of its failovers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ciagent.core.digest import digest
from ciagent.run.case import Case, Script
from ciagent.workflows.rehearse.attempt import UNCHANGED, AgentInCopy, Workspace
from ciagent.workflows.rehearse.changes.prepare import PreparedScenario
from ciagent.workflows.rehearse.environment import ResolvedAgent
from ciagent.workflows.rehearse.record import (
    PlannedQuestion,
    PlannedScenario,
    ProviderFailure,
    SweepChoices,
)
from ciagent.workflows.rehearse.scenario import RehearsalQuestion


@dataclass(frozen=True, kw_only=True)
class RehearsalCase:
    """A runner's case, with what the rehearsal's own checks need."""

    case: Case
    agent: AgentInCopy
    citations: Mapping[str, str]
    is_control: bool = False


@dataclass
class CaseBuilder:
    workspace: Workspace
    agents: Mapping[str, ResolvedAgent]
    """The agents that the user selected."""
    choices: SweepChoices
    cases: dict[str, RehearsalCase] = field(default_factory=dict)

    def build(self, scenarios: Sequence[PreparedScenario]) -> list[PlannedScenario]:
        """Fills `cases`, and returns the scenarios that ask at least one of the agents."""
        planned = [self._scenario(prepared) for prepared in scenarios]
        marked = any(prepared.scenario.failover for prepared in scenarios)
        for name, agent in self.agents.items():
            own = [
                (prepared, plan, question)
                for prepared, plan in zip(scenarios, planned, strict=True)
                for asked, question in self._asked(prepared)
                if asked.name == name
            ]
            chosen = [entry for entry in own if entry[0].scenario.failover] if marked else []
            for prepared, plan, question in (chosen or own[:1]) if agent.fallback else ():
                for failure in self.choices.failures:
                    plan.questions.append(self._question(prepared, agent, question, failure))
        return [plan for plan in planned if plan.questions]

    def _asked(
        self, prepared: PreparedScenario
    ) -> Iterator[tuple[ResolvedAgent, RehearsalQuestion]]:
        for question in prepared.scenario.questions:
            for name, agent in self.agents.items():
                if question.agent in (None, name):
                    yield agent, question

    def _warms_up(self, prepared: PreparedScenario) -> bool:
        own = prepared.scenario.warm_up
        by_default = self.choices.warm_up or self.workspace.profile_file.profile.warm_up
        return bool(prepared.changes) and (by_default if own is None else own)

    def _scenario(self, prepared: PreparedScenario) -> PlannedScenario:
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
        prepared: PreparedScenario,
        agent: ResolvedAgent,
        question: RehearsalQuestion,
        failure: ProviderFailure | None = None,
    ) -> PlannedQuestion:
        # A warm-up would let a cached answer pass as the fallback's.
        warm_up = self._warms_up(prepared) and not failure
        changed = AgentInCopy(self.workspace, agent, prepared.patch, warm_up, failure)
        case_id = self._add(prepared, question, changed, f"failover {failure}" if failure else "")
        control_id = None
        if self.choices.control and prepared.changes and not failure:
            unchanged = AgentInCopy(self.workspace, agent, UNCHANGED)
            control_id = self._add(prepared, question, unchanged, "control")
        return PlannedQuestion(
            id=case_id,
            agent=agent.name,
            question=question.ask,
            failure=failure,
            control_id=control_id,
        )

    def _add(
        self, prepared: PreparedScenario, question: RehearsalQuestion, agent: AgentInCopy, kind: str
    ) -> str:
        """The id does not depend on other questions, so the watchlist can follow it over time."""
        name, suffix = agent.resolved.name, f"/{kind}" * bool(kind)
        stem = f"{prepared.name}/{name}/{digest(question.ask)[:8]}"
        while stem + suffix in self.cases:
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
        self.cases[case.case_id] = RehearsalCase(
            case=case, agent=agent, citations=citations, is_control=kind == "control"
        )
        return case.case_id
