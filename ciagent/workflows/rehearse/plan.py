"""Plans a sweep before any agent runs: takes the snapshot, works out the changes, checks both."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from ciagent.agents.remote.agent import RemoteAgent
from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import DEFAULT_NAMES, require_spec
from ciagent.core.usercode.loading import find_reference
from ciagent.run.result import RunResult
from ciagent.workflows.rehearse.attempt import Workspace
from ciagent.workflows.rehearse.cases import CaseBuilder, RehearsalCase
from ciagent.workflows.rehearse.changes.draft import DraftCopy
from ciagent.workflows.rehearse.changes.prepare import (
    PreparedScenario,
    prepare_scenario,
    unknown_agent,
)
from ciagent.workflows.rehearse.changes.text_file import counted
from ciagent.workflows.rehearse.environment import ResolvedAgent, resolve_agents
from ciagent.workflows.rehearse.live_folders import (
    Digests,
    FileTree,
    LiveFolders,
    digests_of,
    take_snapshot,
)
from ciagent.workflows.rehearse.options import RehearseOptions
from ciagent.workflows.rehearse.profile import ProfileFile
from ciagent.workflows.rehearse.record import (
    ModelRole,
    PlannedAgent,
    SkippedFact,
    SweepChoices,
    SweepPlan,
)
from ciagent.workflows.rehearse.scenario import load_scenarios
from ciagent.workflows.rehearse.server import endpoint_on

_ANY_PORT = 8000  # for checking the settings; nothing connects to it


@dataclass(frozen=True, kw_only=True)
class PreparedSweep:
    options: RehearseOptions
    plan: SweepPlan
    problems: list[CiagentError]
    workspace: Workspace
    agents: Mapping[str, ResolvedAgent]
    """The agents that are asked at least one question."""
    cases: Mapping[str, RehearsalCase]
    live: LiveFolders
    digests: Digests
    fingerprint: str
    interrupted: RunResult | None = None
    """The run that --resume finishes."""


def plan_sweep(
    profile_file: ProfileFile, options: RehearseOptions, store_path: Path, folder: Path
) -> PreparedSweep:
    if os.name != "posix":
        raise CiagentError("a rehearsal needs Linux or macOS", hint="On Windows, use WSL.")
    profile, choices, agents = profile_file.profile, options.choices, resolve_agents(profile_file)
    for name in choices.agents:
        if error := unknown_agent(name, agents):
            raise error.at(profile_file.path)
    files = []
    if not choices.from_facts:
        files = load_scenarios(profile_file.scenarios, choices.scenarios, choices.tags)
    specs = [profile_file.root / name for name in DEFAULT_NAMES]
    ours = [store_path, options.report_path, folder, *specs, *(file.path for file in files)]
    ours += [agent.venv for agent in agents.values()]
    live = LiveFolders(profile_file, [path for path in ours if path])
    tree = live.scan()
    size = _size_that_fits(tree, options.workers, folder)
    digests = digests_of(tree)
    workspace = Workspace(
        profile_file=profile_file,
        snapshot=take_snapshot(tree, folder),
        guarded=live.guarded(tree),
        folder=folder,
        echo=options.echo,
    )
    new_draft = partial(DraftCopy, workspace.snapshot, profile.derived, folder)
    scenarios, skipped = [prepare_scenario(file, agents, new_draft) for file in files], None
    if choices.from_facts:
        scenarios, skipped = _from_facts(choices, agents, new_draft)
    chosen = {name: agents[name] for name in choices.agents or agents}
    builder = CaseBuilder(workspace, chosen, choices)
    planned = builder.build(scenarios)
    asked = {each.agent.resolved.name: each.agent.resolved for each in builder.cases.values()}
    problems = [problem for prepared in scenarios for problem in prepared.problems]
    problems += _problems(
        profile_file, choices, asked, workspace.snapshot, new_draft().snapshot_of(".")
    )
    if not asked and not problems:
        problems.append(_nothing_to_ask(choices, skipped))
    plan = SweepPlan(
        profile=profile.name,
        runs=options.runs,
        quorum=options.quorum,
        attempts=len(builder.cases) * options.runs,
        files=len(tree.files),
        bytes=size,
        agents=[
            PlannedAgent(
                name=name,
                primary=p.primary.name if p.primary else None,
                fallback=p.fallback.name if p.fallback else None,
            )
            for name, p in asked.items()
        ],
        scenarios=planned,
        skipped_facts=skipped,
        problems=[*map(str, problems)],
        warnings=[*_warnings(choices, asked, tree)],
    )
    written = [profile.model_dump_json(), *(each.scenario.model_dump_json() for each in scenarios)]
    return PreparedSweep(
        options=options,
        plan=plan,
        problems=problems,
        workspace=workspace,
        agents=asked,
        cases=builder.cases,
        live=live,
        digests=digests,
        fingerprint=digest([*written, *builder.cases]),
    )


def _size_that_fits(tree: FileTree, workers: int, folder: Path) -> int:
    size = sum(path.stat().st_size for path in tree.files.values() if path.exists())
    if size * (workers + 1) > shutil.disk_usage(folder).free:
        raise CiagentError(
            f"has no room for {workers + 1} copies of {size >> 20:,} MB",
            file=folder.parents[1],
            hint="Use fewer --workers, `ignore` what no agent reads, or set TMPDIR.",
        )
    return size


def _from_facts(
    choices: SweepChoices, agents: Mapping[str, ResolvedAgent], new_draft: Callable[[], DraftCopy]
) -> tuple[list[PreparedScenario], list[SkippedFact]]:
    from ciagent.workflows.rehearse.changes.facts import write_scenarios

    spec_file = require_spec(Path(choices.spec) if choices.spec else None)
    own = [name for name in agents if name == spec_file.spec.agent]
    if len(names := choices.agents or own or [*agents]) > 1:
        raise CiagentError(
            "--from-facts asks one agent",
            hint=f"Choose with --agent among: {', '.join(names)}.",
        )
    return write_scenarios(spec_file, names[0], new_draft, choices)


def _nothing_to_ask(choices: SweepChoices, skipped: list[SkippedFact] | None) -> CiagentError:
    if skipped:
        return CiagentError(f"no fact can be changed. {skipped[0].value}: {skipped[0].reason}")
    whom = " or ".join(choices.agents) or "an agent"
    return CiagentError(f"none of these scenarios has a question for {whom}")


def _problems(
    profile_file: ProfileFile,
    choices: SweepChoices,
    agents: Mapping[str, ResolvedAgent],
    tree: FileTree,
    root: Path,
) -> Iterator[CiagentError]:
    for name, agent in agents.items():
        search = [root, profile_file.root]
        checks: dict[str, Callable[[], object]] = {
            key: partial(find_reference, reference, search, "module:function")
            for key in ("adapter", "refresh")
            if (reference := getattr(agent.profile, key))
            # With its own Python, a module may be installed only there. The start will tell.
            and not (agent.python or agent.profile.command)
        }
        if endpoint := agent.profile.endpoint:
            checks["endpoint"] = partial(RemoteAgent, endpoint_on(endpoint, _ANY_PORT))
        checks["env"] = partial(agent.environment, root, tree, {}, _ANY_PORT)
        if choices.failures and agent.fallback:
            checks["fallback"] = partial(_check_failover, agent)
        for key, check in checks.items():
            try:
                check()
            except CiagentError as error:
                hint = error.hint and error.hint.replace(f"{root} or ", "")
                yield profile_file.error_at(
                    CiagentError(error.cause, hint=hint), "agents", name, key
                )
    if choices.failures and agents and not any(agent.fallback for agent in agents.values()):
        lacking = CiagentError("--failover needs an agent with a `fallback`", hint="Add one.")
        yield profile_file.error_at(lacking, "agents")


def _check_failover(agent: ResolvedAgent) -> None:
    for endpoint in agent.endpoints:
        if endpoint.url is None:
            raise CiagentError(
                f"--failover must know where {endpoint.name} is served",
                hint="Give its `base_url`, and in `base_url_env` the agent's variable for it.",
            )
    if len({(e.route, e.model, e.key) for e in agent.endpoints}) == 1:
        raise CiagentError("the fallback is the primary", hint="Give it another model or key.")


def missing_keys(
    agents: Mapping[str, ResolvedAgent], roles: tuple[ModelRole, ...]
) -> Iterator[str]:
    for agent in agents.values():
        for endpoint in agent.endpoints:
            if endpoint.role in roles and endpoint.key_env and not endpoint.key:
                yield (
                    f"${endpoint.key_env} is not set, which is the key of the {endpoint.role} "
                    f"{endpoint.name} of agent {agent.name} in profile {agent.profile_name}"
                )


def _warnings(
    choices: SweepChoices, agents: Mapping[str, ResolvedAgent], tree: FileTree
) -> Iterator[str]:
    for name, agent in agents.items():
        if not (agent.primary and agent.fallback):
            if choices.failures and agent.primary:
                yield f"{name} has no fallback, so its failover is not rehearsed."
        elif agent.fallback.provider == agent.primary.provider and _same_host(agent):
            yield (
                f"The primary and the fallback of {name} are both on {agent.primary.provider}: "
                "one outage would stop both."
            )
    yield from (f"{missing}." for missing in missing_keys(agents, tuple(ModelRole)))
    if tree.left_out:
        names, total = ", ".join(sorted(tree.left_out)[:5]), counted(len(tree.left_out), "path")
        yield f"Not copied, because they are neither files nor folders: {names} ({total})."


def _same_host(agent: ResolvedAgent) -> bool:
    """`openai` also names any other provider that speaks OpenAI's API."""
    return len({urlsplit(endpoint.url or "").hostname for endpoint in agent.endpoints}) == 1
