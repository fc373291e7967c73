"""Runs or scores an ArkSim project."""

from collections import Counter
from dataclasses import replace

from ciagent.agents.arksim import agent_from_config
from ciagent.agents.reported_tools import listed_tools, no_tool_used
from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.spec.schema import Scenario
from ciagent.core.trace import Span, SpanKind
from ciagent.core.usercode.interpreter import interpreter_of
from ciagent.ingest.pipeline import store_records
from ciagent.run.stored import attempt_row
from ciagent.store import Store
from ciagent.store.simulations import SIMULATION_SOURCE
from ciagent.workflows.simulate.arksim.config import DEFAULT_SCENARIOS, ArkSimProject
from ciagent.workflows.simulate.arksim.simulation_file import Recorded, read_simulation
from ciagent.workflows.simulate.cases import case_of, chosen, identified, select_cases
from ciagent.workflows.simulate.evaluate import score
from ciagent.workflows.simulate.gates import without_scores
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.prompts import briefing
from ciagent.workflows.simulate.result import Details, Simulation
from ciagent.workflows.simulate.run_scenarios import simulate

_NO_TURN = Fault(FaultKind.CRASH, "the conversation has no turn")


def simulate_project(
    store: Store, project: ArkSimProject, options: SimulateOptions, *, scored: bool = True
) -> Simulation:
    config, spec_file = project.config, project.spec_file
    if not spec_file.spec.scenarios:
        beside = f"Without it, {DEFAULT_SCENARIOS} is read from the config's folder."
        raise _lacks(project, "scenario_file_path", beside)
    if project.agent_config is None:
        raise _lacks(project, "agent_config")
    played = any(not scenario.turns for scenario in spec_file.spec.scenarios)
    if played and not (config.model or options.user_model or options.judges or options.mock):
        raise _lacks(project, "model", "ciagent calls no model that you have not named.")
    if not scored:
        spec_file = without_scores(spec_file)
    cases = select_cases(spec_file, options.scenarios, options.tags)
    agent = None
    if not options.mock:
        try:
            agent = agent_from_config(
                project.agent_config,
                project.agent_folder,
                config.trace_receiver,
                interpreter_of(spec_file),
            )
        except CiagentError as error:
            line = None if error.file else spec_file.line_of(["agent_config"])
            raise error.at(spec_file.path, line) from None
    options = replace(
        _as_arksim(project, options),
        no_scores=options.no_scores or not scored,
        send_agent_context=options.send_agent_context or config.send_agent_context,
        must_report_tools=project.agent_config.get("agent_type", "custom") == "custom",
    )
    return simulate(store, spec_file, options, cases, agent)


def evaluate_project(
    store: Store, project: ArkSimProject, options: SimulateOptions
) -> tuple[Simulation, str | None]:
    """Score the project's simulation.json. Return the result and the id in that file."""
    config = project.config
    path = config.simulation_file_path or config.output_file_path
    if not (config.simulation_file_path or path.is_file()):
        raise _lacks(project, "simulation_file_path")
    simulation_id, recorded = read_simulation(path)
    scenarios = {
        conversation.scenario.name or "": conversation.scenario for conversation in recorded
    }
    scenarios |= {
        name: own for name, own in identified(project.spec_file.spec) if name in scenarios
    }
    names = chosen(scenarios, options.scenarios, options.tags)
    spans, attempts, details = [], [], Details()
    runs: Counter[str] = Counter()
    for conversation in recorded:
        if (name := conversation.scenario.name or "") not in names:
            continue
        runs[name] += 1
        own = _spans(conversation, scenarios[name], f"evaluate:{project.spec_file.spec.agent}")
        traces = list(dict.fromkeys(span.trace_id for span in own))
        fault = conversation.fault or (None if traces else _NO_TURN)
        attempts.append(attempt_row("", name, str(runs[name]), traces, None, fault))
        details.conversation_ids |= dict.fromkeys(traces[:1], conversation.conversation_id)
        spans += own
    for group in store_records(store, SIMULATION_SOURCE, spans).left_out if spans else ():
        raise CiagentError(f"cannot be stored: {group.cause}", file=path, hint=group.hint)
    cases = [case_of(scenarios[name], name) for name in names]
    options = replace(_as_arksim(project, options), must_report_tools=True)
    return score(store, project.spec_file, cases, attempts, options, details=details), simulation_id


def _as_arksim(project: ArkSimProject, options: SimulateOptions) -> SimulateOptions:
    """In ArkSim only the gates fail a run, so a contradiction alone must not fail it."""
    return replace(options, contradictions_fail=False, notes=[*options.notes, *project.notes])


def _lacks(project: ArkSimProject, key: str, why: str = "") -> CiagentError:
    flag = "--" + key.replace("_", "-")
    hint = f"Add it, or give {flag}. {why}".strip()
    return CiagentError(f"{key!r} is missing", file=project.spec_file.path, hint=hint)


def _spans(conversation: Recorded, scenario: Scenario, dataset: str) -> list[Span]:
    """Return the spans. Their ids are content hashes, so an edited conversation is scored again."""
    said = [vars(turn) for turn in conversation.turns]
    session = digest([dataset, conversation.conversation_id, said, briefing(scenario)])
    spans = []
    for number, turn in enumerate(conversation.turns, 1):
        trace_id = f"{session}-{number:04}"
        root = Span(trace_id=trace_id, span_id=trace_id, kind=SpanKind.TRACE, dataset=dataset)
        root.question, root.answer = turn.question, turn.answer
        root.session_id, root.cluster = session, conversation.scenario.name
        spans.append(root)
        steps = [] if turn.tool_calls is None else listed_tools(turn.tool_calls) or [no_tool_used()]
        for span in steps:
            span.trace_id = trace_id
            spans.append(span)
    return spans
