"""`simulate --replay`: the recorded user turns, sent to today's agent."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from ciagent.agents.lookup import open_agent
from ciagent.agents.world.file import World, read_world
from ciagent.agents.world.playback import guarded
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.outcome import PASSING, Outcome, Status
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Scenario
from ciagent.core.upstream.conversations import Envelope
from ciagent.run.case import Case
from ciagent.run.result import AttemptResult, RunResult
from ciagent.store import Store
from ciagent.workflows.regressions.conversation_files import find_envelopes
from ciagent.workflows.regressions.redaction import KEY_VARIABLE, Redaction, placeholders_in_checks
from ciagent.workflows.regressions.replay_agents import (
    PlaceholderAgent,
    WorldAgent,
    refuse_unwrapped_tools,
)
from ciagent.workflows.simulate import cases as scenario_cases
from ciagent.workflows.simulate.gates import SCORE_GATES, without_scores
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.result import Simulation
from ciagent.workflows.simulate.run_scenarios import simulate

COMMAND = "replay"

_Served = dict[int, set[tuple[str, int]]]
"""By a world's `id`, the fixtures that it has served."""


@dataclass(frozen=True)
class Replay:
    case: Case
    envelope: Envelope
    world: World | None = None
    path: Path | None = None


def case_of(envelope: Envelope, case_id: str | None = None) -> Case:
    """The case that replays a recording. Its agent is not set yet."""
    setting, said = envelope.scenario, envelope.messages
    scripted = {"turns": said, "max_turns": len(said)}
    scenario = (setting.spec or Scenario()).model_copy(update=scripted)
    return replace(
        scenario_cases.case_of(scenario, case_id or envelope.name),
        max_turns=None,
        span_assertions=setting.span_assertions,
        reference=setting.reference,
        xfail=envelope.is_xfail,
    )


def select_replays(
    spec_file: SpecFile, place: Path, world_path: Path | None = None
) -> tuple[list[Replay], list[str]]:
    """The recordings at `place`, and notes. `world_path` takes the place of their own worlds."""
    found = list(find_envelopes(place, spec_file.spec))
    agent = spec_file.spec.agent
    own = [(path, e) for path, e in found if not place.is_dir() or e.agent in ("", agent)]
    if not own:
        others = ", ".join(sorted({envelope.agent for _, envelope in found}))
        raise CiagentError(
            f"holds no recorded conversation of {agent}" + (f", only of {others}" * bool(found)),
            file=place,
            hint="`ciagent promote` and `ciagent simulate --record` write them.",
        )
    read_once = cache(read_world)
    replays, names = [], set()
    for path, envelope in own:
        linked = world_path or (envelope.world and _relative_to_cwd(path.parent / envelope.world))
        case_id = f"{envelope.name} ({path})" if envelope.name in names else envelope.name
        names.add(envelope.name)
        replays.append(
            Replay(
                case_of(envelope, case_id), envelope, read_once(linked) if linked else None, path
            )
        )
    skipped = len(found) - len(own)
    return replays, [f"Recordings of other agents were skipped: {skipped:,}."] * bool(skipped)


def narrowed(replays: Sequence[Replay], names: Sequence[str], tags: Sequence[str]) -> list[Replay]:
    """The replays with any of these names or tags, or all of them if none is given."""

    def words(replay: Replay) -> set[str]:
        return {replay.envelope.name, replay.path.stem if replay.path else "", *replay.case.tags}

    known = {word for replay in replays for word in words(replay)}
    for word in (word for word in (*names, *tags) if word not in known):
        cause = f"no recording has the name or tag {word!r}"
        raise CiagentError(cause, hint=did_you_mean(word, known))
    return [each for each in replays if not (names or tags) or words(each) & {*names, *tags}]


def _relative_to_cwd(path: Path) -> Path:
    path = path.resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def run_replays(
    store: Store,
    spec_file: SpecFile,
    replays: Sequence[Replay],
    options: SimulateOptions,
    command: str = COMMAND,
) -> Simulation:
    frozen = [replay.world for replay in replays if replay.world]
    options = replace(options, command=command)
    if not any(_is_scored(replay.envelope) for replay in replays):
        spec_file = without_scores(spec_file)
    if options.mock:  # made-up answers say nothing of a known bug
        notes = ["A mock calls no tool, so the world was not used."] * bool(frozen)
        cases = [replace(replay.case, xfail=False) for replay in replays]
        return simulate(store, spec_file, replace(options, notes=[*options.notes, *notes]), cases)
    # Always on, since a world may have been redacted whatever the spec says now.
    redaction = Redaction(spec_file.spec, enabled=True)
    served: _Served = defaultdict(set)

    def grade_more(attempts: Sequence[AttemptResult]) -> None:
        require_guarded_checks(replays, attempts)
        if not options.resume:  # else calls were served before the interruption, too
            _require_mutations(replays, served, attempts)

    options.more_grading = grade_more
    with guarded() if frozen else nullcontext() as refusals:
        cases = list(_with_agents(spec_file, replays, redaction))
        for place, (case, replay) in enumerate(zip(cases, replays, strict=True)):
            if case.agent and refusals:
                seen = served[id(replay.world)]
                agent = WorldAgent(case.agent, replay.world, redaction, refusals, seen)
                cases[place] = replace(case, agent=agent)
        simulation = simulate(store, spec_file, options, cases)
    simulation.run.notes += _notes(replays, simulation.run)
    return simulation


def _is_scored(envelope: Envelope) -> bool:
    """Whether the spec's score gates apply. Otherwise a golden has only its own checks."""
    if envelope.provenance:
        return bool(SCORE_GATES & set(envelope.provenance.failed_checks))
    return envelope.mode != "single"


def _with_agents(
    spec_file: SpecFile, replays: Sequence[Replay], redaction: Redaction
) -> Iterator[Case]:
    spec = spec_file.spec
    opened = cache(partial(open_agent, spec_file))
    checked: set[tuple[int, int]] = set()
    for replay in replays:
        envelope = replay.envelope
        is_one_turn = len(envelope.turns) == 1 and not (spec.conversation_adapter or spec.endpoint)
        as_query = envelope.mode == "single" or is_one_turn
        agent = opened(conversations=not as_query)
        is_remote = spec.endpoint and not (spec.adapter if as_query else spec.conversation_adapter)
        if replay.world and is_remote:
            raise CiagentError(
                "a frozen world cannot serve an agent behind HTTP, whose real tools would run",
                file=spec_file.path,
                hint="Name the agent's Python function as `conversation_adapter`.",
            )
        if replay.world and (id(agent), id(replay.world)) not in checked:
            checked.add((id(agent), id(replay.world)))
            refuse_unwrapped_tools(agent, replay.world, spec_file.path.parent)
        if placeholders := placeholders_in_checks(envelope):
            if envelope.metadata.redaction_key_id not in (None, redaction.key_id):
                raise CiagentError(
                    f"its checks were redacted with another {KEY_VARIABLE}, so they match nothing",
                    file=replay.path,
                    hint="Set it as it was when the file was written.",
                )
            agent = PlaceholderAgent(agent, placeholders, redaction)
        yield replace(replay.case, agent=agent)


def require_guarded_checks(replays: Sequence[Replay], attempts: Sequence[AttemptResult]) -> None:
    """A golden cannot pass because the very check that it was promoted for was skipped."""
    guarding = {replay.case.case_id: replay.envelope.provenance for replay in replays}
    for attempt in attempts:
        provenance = guarding[attempt.case_id]
        if provenance and attempt.turns and attempt.status not in (Status.FAIL, Status.ERROR):
            attempt.turns[-1].outcomes += [
                Outcome(
                    o.check, Status.ERROR, f"{o.check} was not checked: {o.reason}", layer=o.layer
                )
                for o in attempt.outcomes
                if o.check in provenance.failed_checks and _was_not_measured(o)
            ]


def _was_not_measured(outcome: Outcome) -> bool:
    """`forbidden_tools` warns only about a tool whose calls cannot be observed."""
    is_unobserved = (outcome.check, outcome.status) == ("forbidden_tools", Status.WARN)
    return outcome.status is Status.SKIP or is_unobserved


def _require_mutations(
    replays: Sequence[Replay], served: _Served, attempts: Sequence[AttemptResult]
) -> None:
    """Makes a pass an error if the agent never called the tool that the mutation changed."""
    unseen = {
        replay.case.case_id: world
        for replay in replays
        if (world := replay.world)
        and world.mutated_from
        and not any(world.is_mutated(*fixture) for fixture in served[id(world)])
    }
    for attempt in attempts:
        if attempt.case_id in unseen and attempt.status in PASSING:
            name = unseen[attempt.case_id].name
            reason = f"the agent made no call that {name} changes, so the change was not tested"
            attempt.turns[-1].outcomes.append(Outcome("world", Status.ERROR, reason))


def _notes(replays: Sequence[Replay], result: RunResult) -> Iterator[str]:
    worlds = sorted({replay.world.name for replay in replays if replay.world})
    if live := sum(not replay.world for replay in replays) if worlds else 0:
        yield f"Conversations that have no world, and used the real tools: {live:,}."
    if worlds:
        yield f"Frozen worlds: {', '.join(worlds[:5])}{', …' * (len(worlds) > 5)}."
    if any(attempt.missed_world for case in result.cases for attempt in case.attempts):
        yield "A miss fails the gate. Add the fixture, or list a varying argument under `ignore`."
    for replay, case in zip(replays, result.cases, strict=True):
        provenance = replay.envelope.provenance
        failed = {o.check for a in case.attempts for o in a.outcomes if o.status is Status.FAIL}
        known = set(provenance.failed_checks if provenance else ())
        if case.expectation == "XFAIL" and known and failed - known:
            yield f"{case.title!r} now also fails {', '.join(sorted(failed - known))}."
        was_flaky = provenance and provenance.classification_at_promotion == "flaky-agent"
        if was_flaky and case.verdict in PASSING and len(result.runs) == 1:
            yield f"{case.title!r} failed only some runs, so one pass says little: add --runs."
        if case.expectation == "XPASS":
            yield f"Next: ciagent promote --flip {shlex.quote(str(replay.path))}"
