"""Converts scenarios to the runner's cases and back, and selects the scenarios to run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Scenario, Spec
from ciagent.run.case import Case, Script, User
from ciagent.workflows.simulate.user import SimulatedUser

_LONGEST_NAME = 80


def case_of(scenario: Scenario, case_id: str | None = None) -> Case:
    """Return the scenario as a case with no agent yet. Its `definition` is the scenario's JSON."""
    user: User = Script(scenario.turns) if scenario.turns else SimulatedUser(scenario)
    # A script runs to its end, unless the scenario sets max_turns.
    limited = not scenario.turns or "max_turns" in scenario.model_fields_set
    return Case(
        case_id=case_id or name_of(scenario),
        title=case_id or name_of(scenario),
        user=user,
        max_turns=scenario.max_turns if limited else None,
        stop_tool=scenario.stop_when.tool_called if scenario.stop_when else None,
        per_turn=scenario.per_turn,
        outcome=scenario.outcome,
        tags=scenario.tags,
        definition=scenario.model_dump(mode="json", exclude_unset=True),
    )


def scenario_of(definition: Mapping[str, Any]) -> Scenario:
    """Return the scenario in a case's definition, ignoring keys that other commands added."""
    return Scenario.model_validate(
        {key: value for key, value in definition.items() if key in Scenario.model_fields}
    )


def played(case: Case) -> bool:
    return isinstance(case.user, SimulatedUser)


def name_of(scenario: Scenario) -> str:
    words = scenario.goal or next(iter(scenario.turns or ()), None) or scenario.persona
    return scenario.name or " ".join((words or "scenario").split())[:_LONGEST_NAME]


def identified(spec: Spec) -> Iterator[tuple[str, Scenario]]:
    """Yield each scenario with a unique name. A repeated name gets a number."""
    seen: Counter[str] = Counter()
    for scenario in spec.scenarios:
        name = first = name_of(scenario)
        while seen[name]:
            seen[first] += 1
            name = f"{first} #{seen[first]}"
        seen[name] = 1
        yield name, scenario


def select_cases(
    spec_file: SpecFile, names: Sequence[str] = (), tags: Sequence[str] = ()
) -> list[Case]:
    """Return the scenarios with any of these names or tags, or all if none is given."""
    scenarios = dict(identified(spec_file.spec))
    if not scenarios:
        raise CiagentError(
            "there is no scenario to run",
            file=spec_file.path,
            hint="Add some under `scenarios`, or draft them with `ciagent simulate --generate 5`.",
        )
    wanted = chosen(scenarios, names, tags)
    for place, (name, scenario) in enumerate(scenarios.items()):
        if name in wanted and (error := _unplayable(name, scenario)):
            raise spec_file.error_at(error, "scenarios", place)
    return [case_of(scenario, name) for name, scenario in wanted.items()]


def chosen(
    scenarios: Mapping[str, Scenario], names: Sequence[str], tags: Sequence[str]
) -> dict[str, Scenario]:
    known_tags = {tag for scenario in scenarios.values() for tag in scenario.tags}
    for kind, wanted, known in (("name", names, scenarios), ("tag", tags, known_tags)):
        for word in (word for word in wanted if word not in known):
            hint = choices_hint(word, sorted(known))
            raise CiagentError(f"no scenario has the {kind} {word!r}", hint=hint)
    return {
        name: scenario
        for name, scenario in scenarios.items()
        if not (names or tags) or name in names or set(tags) & set(scenario.tags)
    }


def with_agent_context(cases: Sequence[Case]) -> list[Case]:
    sent = [replace(case, system=case.definition.get("agent_context")) for case in cases]
    if not any(case.system for case in sent):
        raise CiagentError(
            "--send-agent-context is given, but no scenario has an `agent_context`",
            hint="Add the agent's instructions to a scenario.",
        )
    return sent


def _unplayable(name: str, scenario: Scenario) -> CiagentError | None:
    if scenario.turns:
        return None
    if not (scenario.goal or scenario.persona):
        return CiagentError(
            f"the scenario {name!r} gives the user nothing to say",
            hint="Add `turns`, or a `persona` and a `goal`.",
        )
    if scenario.pushbacks >= scenario.max_turns:
        return CiagentError(
            f"{scenario.pushbacks} push-backs do not fit into {scenario.max_turns} turns",
            hint="Raise `max_turns`.",
        )
    return None
