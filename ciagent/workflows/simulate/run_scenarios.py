"""`ciagent simulate`: options in, a `Simulation` out."""

from collections.abc import Sequence
from dataclasses import replace

from ciagent.agents.base import Agent
from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import PersonaConfig, Scenario
from ciagent.judge.budget import Budget
from ciagent.judge.llm import open_model
from ciagent.run.case import Case, Script
from ciagent.run.mock import mocked
from ciagent.run.resume import resumed
from ciagent.run.runner import run_cases
from ciagent.store import Store
from ciagent.workflows.simulate.assemble import conclude
from ciagent.workflows.simulate.budget import PaidAgent
from ciagent.workflows.simulate.cases import played, scenario_of, select_cases, with_agent_context
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.result import Details, Simulation
from ciagent.workflows.simulate.setup import judge_model, make_evaluator, simulation_setup
from ciagent.workflows.simulate.template import Template
from ciagent.workflows.simulate.user import Actor, SimulatedUser, is_personal

_MOCK_TURNS = 2


def simulate(
    store: Store,
    spec_file: SpecFile,
    options: SimulateOptions,
    cases: Sequence[Case] | None = None,
    agent: Agent | None = None,
) -> Simulation:
    """`cases`, made by `cases.case_of`, replace the spec's scenarios.

    A case without an agent gets `agent`, or else the spec's.
    """
    if cases is None:
        cases = select_cases(spec_file, options.scenarios, options.tags)
    resume, options, cases = resumed(store, options, spec_file.spec.agent, cases)
    if options.send_agent_context:
        cases = with_agent_context(cases)
    evaluator = make_evaluator(store, spec_file, cases, options)
    run = simulation_setup(spec_file, options, evaluator)
    run.overlap_runs = True
    details = Details()
    if any(map(played, cases)):
        cases, actor = _add_simulated_users(spec_file, cases, options, evaluator.budget, details)
        if actor:
            run.around = lambda: actor.model
    if options.mock:
        cases, notes = mocked(cases, options.runs)
        run.options.notes = [*options.notes, *notes, *_not_mocked(spec_file, cases)]
    else:
        if agent is None and not all(case.agent for case in cases):
            from ciagent.agents.lookup import open_agent

            agent = open_agent(spec_file, conversations=True)
        cases = [
            replace(case, agent=_paid(case.agent or agent, evaluator.budget)) for case in cases
        ]
    return conclude(store, run_cases(store, cases, run, resume), evaluator, details)


def _paid(agent: Agent | None, budget: Budget) -> Agent | None:
    return agent and PaidAgent(agent, budget)


def _add_simulated_users(
    spec_file: SpecFile,
    cases: Sequence[Case],
    options: SimulateOptions,
    budget: Budget,
    details: Details,
) -> tuple[list[Case], Actor | None]:
    """Lets a model play each unscripted user. A mock run only checks the template."""
    config = spec_file.spec.persona_config or PersonaConfig()
    parts = {case.case_id: scenario_of(case.definition) for case in cases if played(case)}
    try:
        template = Template(config.prompt_template)
        briefs = {key: _briefs(template, scenario) for key, scenario in parts.items()}
    except CiagentError as error:
        raise spec_file.error_at(error, "persona_config", "prompt_template") from None
    if options.mock:
        script = Script([f"(mock message {n + 1})" for n in range(_MOCK_TURNS)])
        return [replace(case, user=script) if played(case) else case for case in cases], None
    name = options.user_model or config.model or judge_model(spec_file, options)
    if name is None:
        raise CiagentError(
            f"the scenario {next(iter(parts))!r} needs a model to play its user",
            file=spec_file.path,
            hint="Set persona_config.model, give --user-model, or script its `turns`.",
        )
    actor = Actor(open_model(name, timeout_s=spec_file.spec.timeout_s), config, budget)
    details.user_model, details.prompt_template = actor.model.name, template.text
    users = {key: SimulatedUser(scenario, actor, *briefs[key]) for key, scenario in parts.items()}
    return [replace(case, user=users.get(case.case_id, case.user)) for case in cases], actor


def _briefs(template: Template, scenario: Scenario) -> tuple[str, str]:
    """The brief with all the knowledge, and the brief with the answers blanked out."""
    blanked = [text if is_personal(text) else "" for text in scenario.knowledge]
    blind = scenario.model_copy(update={"knowledge": blanked})
    return template.brief(scenario), template.brief(blind)


def _not_mocked(spec_file: SpecFile, cases: Sequence[Case]) -> list[str]:
    spec = spec_file.spec
    unused = spec.numeric_thresholds or spec.qualitative_failure_labels
    if unused or any(c.definition.get(key) for c in cases for key in ("assertions", "knowledge")):
        return ["A mock run applies no scores, gates, knowledge or tool-call assertions."]
    return []
