"""All that is done before any agent runs: the snapshot, the changes, and the checks of both."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import DEFAULT_NAMES, require_spec
from ciagent.core.usercode.loading import find_reference
from ciagent.judge.base import digest
from ciagent.workflows.rehearse.attempt import Stage
from ciagent.workflows.rehearse.cases import Casting, RehearsalCase
from ciagent.workflows.rehearse.draft import Draft
from ciagent.workflows.rehearse.endpoints import Player, players_of
from ciagent.workflows.rehearse.live import Digests, Live, Tree, digests_of, take_snapshot
from ciagent.workflows.rehearse.prepared import Prepared, prepare, unknown_agent
from ciagent.workflows.rehearse.profile import ProfileFile
from ciagent.workflows.rehearse.record import Choices, PlannedAgent, Role, SkippedFact, SweepPlan
from ciagent.workflows.rehearse.scenario import load_scenarios
from ciagent.workflows.rehearse.text import counted


@dataclass(frozen=True, kw_only=True)
class SweepSettings:
    """How a sweep is run, as opposed to what it asks."""

    runs: int = 3
    quorum: int = 2
    workers: int = 4
    ours: tuple[Path, ...] = ()
    """The store and the report, which may lie in a live folder."""
    echo: Callable[[str], None] | None = None


@dataclass(frozen=True, kw_only=True)
class Planned:
    choices: Choices
    plan: SweepPlan
    problems: list[CiagentError]
    stage: Stage
    players: Mapping[str, Player]
    parts: Mapping[str, RehearsalCase]
    live: Live
    digests: Digests
    fingerprint: str


def plan_sweep(
    profile_file: ProfileFile, choices: Choices, setting: SweepSettings, workspace: Path
) -> Planned:
    if os.name != "posix":
        raise CiagentError("a rehearsal needs Linux or macOS", hint="On Windows, use WSL.")
    profile, players = profile_file.profile, players_of(profile_file)
    for name in choices.agents:
        if error := unknown_agent(name, players):
            raise error.at(profile_file.path)
    files = []
    if not choices.from_facts:
        files = load_scenarios(profile_file.scenarios, choices.scenarios, choices.tags)
    specs = [profile_file.root / name for name in DEFAULT_NAMES]
    live = Live(profile_file, [*setting.ours, workspace, *specs, *(file.path for file in files)])
    tree = live.scan()
    size = _size_that_fits(tree, setting, workspace)
    digests = digests_of(tree)
    stage = Stage(
        profile_file=profile_file,
        snapshot=take_snapshot(tree, workspace),
        guarded=live.guarded(tree),
        folder=workspace,
        echo=setting.echo,
    )
    new_draft = partial(Draft, stage.snapshot, profile.derived, workspace)
    scenarios, skipped = [prepare(file, players, new_draft) for file in files], None
    if choices.from_facts:
        scenarios, skipped = _from_facts(choices, players, new_draft)
    chosen = {name: players[name] for name in choices.agents or players}
    casting = Casting(stage, chosen, choices)
    planned = casting.cast(scenarios)
    asked = {part.agent.player.name: part.agent.player for part in casting.parts.values()}
    problems = [problem for prepared in scenarios for problem in prepared.problems]
    problems += _problems(
        profile_file, choices, asked, stage.snapshot, new_draft().snapshot_of(".")
    )
    if not asked and not problems:
        problems.append(_nothing_to_ask(choices, skipped))
    plan = SweepPlan(
        profile=profile.name,
        runs=setting.runs,
        quorum=setting.quorum,
        attempts=len(casting.parts) * setting.runs,
        files=len(tree.files),
        bytes=size,
        agents=[
            PlannedAgent(
                name=name, primary=p.primary.name, fallback=p.fallback.name if p.fallback else None
            )
            for name, p in asked.items()
        ],
        scenarios=planned,
        skipped_facts=skipped,
        problems=[*map(str, problems)],
        warnings=[*_warnings(choices, asked, tree)],
    )
    written = [profile.model_dump_json(), *(each.scenario.model_dump_json() for each in scenarios)]
    return Planned(
        choices=choices,
        plan=plan,
        problems=problems,
        stage=stage,
        players=asked,
        parts=casting.parts,
        live=live,
        digests=digests,
        fingerprint=digest([*written, *casting.parts]),
    )


def _size_that_fits(tree: Tree, setting: SweepSettings, workspace: Path) -> int:
    size = sum(path.stat().st_size for path in tree.files.values() if path.exists())
    if size * (setting.workers + 1) > shutil.disk_usage(workspace).free:
        raise CiagentError(
            f"has no room for {setting.workers + 1} copies of {size >> 20:,} MB",
            file=workspace.parents[1],
            hint="Use fewer --workers, `ignore` what no agent reads, or set TMPDIR.",
        )
    return size


def _from_facts(
    choices: Choices, players: Mapping[str, Player], new_draft: Callable[[], Draft]
) -> tuple[list[Prepared], list[SkippedFact]]:
    from ciagent.workflows.rehearse.from_facts import write_scenarios

    spec_file = require_spec(Path(choices.spec) if choices.spec else None)
    own = [name for name in players if name == spec_file.spec.agent]
    if len(names := choices.agents or own or [*players]) > 1:
        raise CiagentError(
            "--from-facts asks one agent",
            hint=f"Choose with --agent among: {', '.join(names)}.",
        )
    return write_scenarios(spec_file, names[0], new_draft, choices)


def _nothing_to_ask(choices: Choices, skipped: list[SkippedFact] | None) -> CiagentError:
    if skipped:
        return CiagentError(f"no fact can be changed. {skipped[0].value}: {skipped[0].reason}")
    whom = " or ".join(choices.agents) or "an agent"
    return CiagentError(f"none of these scenarios has a question for {whom}")


def _problems(
    profile_file: ProfileFile,
    choices: Choices,
    players: Mapping[str, Player],
    tree: Tree,
    root: Path,
) -> Iterator[CiagentError]:
    for name, player in players.items():
        search = [root, profile_file.root]
        checks: dict[str, Callable[[], object]] = {
            key: partial(find_reference, reference, search, "module:function")
            for key in ("adapter", "refresh")
            if (reference := getattr(player.profile, key))
        }
        checks["env"] = partial(player.environment, root, tree, {})
        if choices.failures and player.fallback:
            checks["fallback"] = partial(_check_failover, player)
        for key, check in checks.items():
            try:
                check()
            except CiagentError as error:
                hint = error.hint and error.hint.replace(f"{root} or ", "")
                yield profile_file.placed(CiagentError(error.cause, hint=hint), "agents", name, key)
    if choices.failures and players and not any(player.fallback for player in players.values()):
        lacking = CiagentError("--failover needs an agent with a `fallback`", hint="Add one.")
        yield profile_file.placed(lacking, "agents")


def _check_failover(player: Player) -> None:
    for endpoint in player.endpoints:
        if endpoint.url is None:
            raise CiagentError(
                f"--failover must know where {endpoint.name} is served",
                hint="Give its `base_url`, and in `base_url_env` the agent's variable for it.",
            )
    if len({(e.route, e.model, e.key) for e in player.endpoints}) == 1:
        raise CiagentError("the fallback is the primary", hint="Give it another model or key.")


def missing_keys(players: Mapping[str, Player], roles: tuple[Role, ...]) -> Iterator[str]:
    for player in players.values():
        for endpoint in player.endpoints:
            if endpoint.role in roles and endpoint.key_env and not endpoint.key:
                yield (
                    f"${endpoint.key_env} is not set, which is the key of the {endpoint.role} "
                    f"{endpoint.name} of agent {player.name} in profile {player.profile_name}"
                )


def _warnings(choices: Choices, players: Mapping[str, Player], tree: Tree) -> Iterator[str]:
    for name, player in players.items():
        if not player.fallback:
            if choices.failures:
                yield f"{name} has no fallback, so its failover is not rehearsed."
        elif player.fallback.provider == player.primary.provider and _same_host(player):
            yield (
                f"The primary and the fallback of {name} are both on {player.primary.provider}: "
                "one outage would stop both."
            )
    yield from (f"{missing}." for missing in missing_keys(players, tuple(Role)))
    if tree.left_out:
        yield (
            f"Not copied, as neither files nor folders: {', '.join(sorted(tree.left_out)[:5])}"
            f" ({counted(len(tree.left_out), 'path')})."
        )


def _same_host(player: Player) -> bool:
    """`openai` also names any other provider that speaks OpenAI's API."""
    return len({urlsplit(endpoint.url or "").hostname for endpoint in player.endpoints}) == 1
