"""`ciagent promote`: from a failure to a golden, and from a known bug to a gate."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ciagent.agents.world.file import World, read_world, write_world
from ciagent.core.errors import CiagentError, RefusedError
from ciagent.core.files.json_document import read_json, write_json
from ciagent.core.outcome import Outcome
from ciagent.core.upstream.conversations import Envelope, Provenance, read_envelope
from ciagent.core.upstream.goldens import slug
from ciagent.workflows.regressions.conversation_files import file_stem, find_envelopes, golden_path
from ciagent.workflows.regressions.failure_sources import (
    Checks,
    FailureSource,
    add_checks,
    find_source,
)
from ciagent.workflows.regressions.freeze import default_world_path, refuse_to_replace, world_of
from ciagent.workflows.regressions.redaction import Redaction, redaction_warnings
from ciagent.workflows.regressions.reproduce import prove
from ciagent.workflows.regressions.staging import (
    CLASSES,
    FLAKY,
    POINT_AT_THE_AGENT,
    Staged,
    StagingArea,
)
from ciagent.workflows.regressions.world_check import world_problems


@dataclass(frozen=True, kw_only=True)
class Promotion:
    xfail: bool = False
    force: bool = False
    """Overrides the refusals: a doubtful class, a gate that cannot pass, or weakening a gate."""
    confirm: Callable[[str], bool] = lambda question: False
    """Asked before an existing gate becomes an expected failure."""
    checks: Checks = field(default_factory=dict)
    freeze: bool = False
    """Also write its world, which the golden then replays against."""
    world: Path | None = None
    """A world for the golden to replay against, or with `freeze`, where to write it."""
    redact: bool | None = None
    baseline_dir: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Promoted:
    promoted: Path
    stage_id: str | None
    trace_id: str | None
    lifecycle: str
    classification: str | None
    failures: list[str]
    """Why the recorded turns fail the golden as it was written."""
    world: Path | None
    warnings: list[str]
    notes: list[str]
    next_command: str


def promote(area: StagingArea, name: str, promotion: Promotion) -> Promoted:
    """`name` is a staged failure's id, a stored trace's, or a file. Needs the area's spec."""
    folder = _baseline_dir(area, promotion.baseline_dir)
    source = find_source(area, name)
    entry, raw = source.entry, source.envelope
    warnings = _check_source(area, source, promotion.force)
    add_checks(raw, promotion.checks)
    redaction = Redaction(area.spec, promotion.redact)
    golden = redaction.envelope(raw)
    warnings += redaction_warnings(raw, golden)
    golden.staging = None
    golden.provenance = provenance = Provenance(
        staged_run_id=entry.run_id if entry else None,
        trace_id=source.origin["id"] if source.origin["source"] == "trace" else None,
        classification_at_promotion=entry.classification if entry else None,
        promoted_at=datetime.now(UTC),
        lifecycle="xfail" if promotion.xfail else "gate",
    )
    path = golden_path(folder, golden)
    failures: list[Outcome] = []
    if entry and not entry.measured:
        warnings.append("This attempt was not measured, so no failure could be proven.")
    else:
        failures, doubts = prove(area, source, golden, path)
        warnings += doubts
        golden.metadata.checks_passed = False
    provenance.failed_checks = sorted({outcome.check for outcome in failures})
    earlier = _earlier(path)
    if earlier:
        warnings += _replace_earlier(earlier, path, promotion)
    golden.world = None
    unlinked = default_world_path(area, file_stem(golden))
    world = (promotion.world or unlinked) if promotion.freeze else promotion.world
    if world:
        fixtures = _freeze(source, redaction, promotion, world) if promotion.freeze else None
        warnings += _check_world(area, golden, fixtures or read_world(world), promotion)
        if fixtures:
            write_world(world, fixtures)
        golden.world = Path(os.path.relpath(world.resolve(), path.parent.resolve())).as_posix()
    write_json(path, golden.to_json())
    area.mark(_same_bug(area, entry) if entry else [], "promoted")
    against = ["--world", str(unlinked)] if not (world or earlier) and unlinked.exists() else []
    if entry and entry.classification == FLAKY:
        against += ["--runs", str(max(entry.runs_observed, 3))]
    return Promoted(
        promoted=path,
        stage_id=entry.id if entry else None,
        trace_id=provenance.trace_id,
        lifecycle=provenance.lifecycle,
        classification=provenance.classification_at_promotion,
        failures=[outcome.reason for outcome in failures],
        world=world,
        warnings=warnings,
        notes=source.notes,
        next_command=shlex.join(["ciagent", "simulate", "--replay", str(path), *against]),
    )


def _same_bug(area: StagingArea, entry: Staged) -> list[Staged]:
    """The entry, and the other times that its bug was staged, in any run."""
    others = area.entries(entry.agent)
    return [entry, *(other for other in others if other.bug == entry.bug and other.id != entry.id)]


def _baseline_dir(area: StagingArea, given: Path | None) -> Path:
    if area.spec_file is None:
        raise CiagentError(
            "there is no spec, so the golden has no agent and no folder",
            hint="Name one with --config.",
        )
    return given or area.spec_file.resolve(area.spec_file.spec.baseline_dir)


def _check_source(area: StagingArea, source: FailureSource, force: bool) -> list[str]:
    entry, envelope = source.entry, source.envelope
    agent = area.spec.agent if area.spec else ""
    envelope.agent = envelope.agent or agent
    if entry and entry.agent != agent:
        raise RefusedError(
            f"this is a failure of {entry.agent}, and the spec is for {agent}",
            hint="Name its spec with --config.",
        )
    note = envelope.staging
    measured = entry is None or entry.measured
    if note is None or (measured and note.classification in POINT_AT_THE_AGENT):
        return []
    name = note.classification if measured else "held-infra"
    why = f"its class is {name}: {CLASSES.get(name, 'unknown')}"
    if force:
        return [f"Promoted by force, though {why}."]
    verify = f"Run `ciagent stage verify {entry.short_id}`, or give" if entry else "Give"
    raise RefusedError(f"it may not be the agent's fault, because {why}", hint=f"{verify} --force.")


def _earlier(path: Path) -> Envelope | None:
    with suppress(CiagentError):
        return read_envelope(path)
    return None


def _replace_earlier(earlier: Envelope, path: Path, promotion: Promotion) -> list[str]:
    question = f"{path} is a gate. Turn it into an expected failure?"
    is_weaker = promotion.xfail and not earlier.is_xfail
    if is_weaker and not (promotion.force or promotion.confirm(question)):
        raise RefusedError(
            "it is a gate, and --xfail would stop it from failing the build",
            file=path,
            hint="Leave out --xfail, or confirm with --yes.",
        )
    was = "an xfail" if earlier.is_xfail else "a gate"
    warnings = [f"It replaces {was} golden of the same conversation."]
    if earlier.world and not (promotion.freeze or promotion.world):
        warnings.append(f"It no longer replays against {earlier.world}. Use --world to keep that.")
    return warnings


def _freeze(source: FailureSource, redaction: Redaction, asked: Promotion, path: Path) -> World:
    try:
        world = world_of(source, redaction)
    except RefusedError as error:
        if "--allow-gaps" in (error.hint or ""):
            error.hint = "Run `ciagent world freeze --allow-gaps`, and give its file as --world."
        else:
            error.hint = error.hint or "Leave out --freeze."
        raise
    if not asked.world:
        refuse_to_replace(path, world, f"To keep it, give --world {path} in place of --freeze.")
    return world


def _check_world(area: StagingArea, golden: Envelope, world: World, asked: Promotion) -> list[str]:
    """Refuses a world in which no honest agent could pass the golden."""
    assert area.spec_file
    problems = list(world_problems(area.spec_file, golden, world))
    if (first := next((each for each in problems if each.is_certain), None)) and not asked.force:
        raise RefusedError(first.cause, hint=f"{first.hint} --force promotes it anyway.")
    return [f"The replay may never pass: {each.cause}. {each.hint}" for each in problems]


def candidates(area: StagingArea, *, force: bool = False) -> list[Staged]:
    """The latest failure of each scenario that could be promoted."""
    entries = area.entries(area.spec.agent if area.spec else None)
    fit = [e for e in entries if e.classification in POINT_AT_THE_AGENT or force] or entries
    latest: dict[tuple[str, str], Staged] = {}
    for entry in sorted(fit, key=lambda entry: not entry.measured):
        latest.setdefault(entry.scenario, entry)
    return list(latest.values())


def flip(area: StagingArea, name: str | None, baseline_dir: Path | None = None) -> Path:
    """Turns an xfail golden into a gate. `name` may be None if there is only one."""
    path = Path(name) if name and Path(name).is_file() else _named(area, name, baseline_dir)
    if not read_envelope(path).is_xfail:
        raise RefusedError("is a gate already: only an xfail golden can be flipped", file=path)
    document = read_json(path)
    document["provenance"] |= {"lifecycle": "gate", "flipped_at": datetime.now(UTC).isoformat()}
    write_json(path, document)
    return path


def _named(area: StagingArea, name: str | None, baseline_dir: Path | None) -> Path:
    folder = baseline_dir or _baseline_dir(area, None)
    goldens = dict(find_envelopes(folder)) if folder.is_dir() else {}
    stem = (name or "").removesuffix(".json")
    exact = [
        path
        for path, golden in goldens.items()
        if stem in (path.stem, golden.name, slug(golden.name))
        or (golden.provenance and golden.provenance.trace_id == stem)
    ]
    found = exact or [path for path in goldens if stem in path.stem]
    found = [path for path in found if goldens[path].is_xfail] or (found[:1] if name else [])
    if len(found) == 1:
        return found[0]
    known = ", ".join(path.stem for path in found or goldens if goldens[path].is_xfail)
    raise RefusedError(
        "several xfail goldens fit" if found else f"there is no such xfail golden under {folder}",
        hint=f"Name one of: {known}." if known else "`ciagent promote --xfail` writes them.",
    )
