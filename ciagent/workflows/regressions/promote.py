"""`ciagent promote`: from a failure to a golden, and from a known bug to a gate."""

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ciagent.agents.world.file import read_world, write_world
from ciagent.core.errors import CiagentError, RefusedError
from ciagent.core.files.json_document import read_json, write_json
from ciagent.core.outcome import Outcome
from ciagent.core.upstream.conversations import Envelope, Provenance, read_envelope
from ciagent.core.upstream.goldens import slug
from ciagent.workflows.regressions.failure_sources import (
    Checks,
    FailureSource,
    add_checks,
    find_source,
)
from ciagent.workflows.regressions.freeze import default_world_path, refuse_to_replace, world_of
from ciagent.workflows.regressions.recordings import file_stem, find_envelopes, golden_path
from ciagent.workflows.regressions.redaction import Redaction, redaction_warnings
from ciagent.workflows.regressions.reproduce import prove
from ciagent.workflows.regressions.staging import (
    CLASSES,
    FLAKY,
    POINT_AT_THE_AGENT,
    Staged,
    StagingArea,
)


@dataclass(frozen=True, kw_only=True)
class Promotion:
    xfail: bool = False
    force: bool = False
    """Also for a class that does not point at the agent."""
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
    warnings = _admit(area, source, promotion.force)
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
        was = "an xfail" if earlier.is_xfail else "a gate"
        warnings.append(f"It replaces {was} golden of the same conversation.")
    golden.world = earlier.world if earlier else None
    unlinked = default_world_path(area, file_stem(golden))
    world = _world(source, redaction, promotion, unlinked)
    if world:
        golden.world = Path(os.path.relpath(world.resolve(), path.parent.resolve())).as_posix()
    write_json(path, golden.to_json())
    area.mark(_covered(area, entry, raw) if entry else [], "promoted")
    against = ["--world", str(unlinked)] if not golden.world and unlinked.exists() else []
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


def _covered(area: StagingArea, entry: Staged, envelope: Envelope) -> list[Staged]:
    """The entry, and those of its run that said the same and failed for the same reason."""

    def key(staged: Staged) -> object:
        return staged.run_id, staged.scenario, staged.failure_summary

    alike = (e for e in area.entries(entry.agent) if e.id != entry.id and key(e) == key(entry))
    return [entry, *(e for e in alike if area.envelope(e).messages == envelope.messages)]


def _baseline_dir(area: StagingArea, given: Path | None) -> Path:
    if area.spec_file is None:
        raise CiagentError(
            "there is no spec to say whose golden this is", hint="Name one with --config."
        )
    return given or area.spec_file.resolve(area.spec_file.spec.baseline_dir)


def _admit(area: StagingArea, source: FailureSource, force: bool) -> list[str]:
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
    raise RefusedError(f"it may not be the agent's fault, as {why}", hint=f"{verify} --force.")


def _earlier(path: Path) -> Envelope | None:
    with suppress(CiagentError):
        return read_envelope(path)
    return None


def _world(
    source: FailureSource, redaction: Redaction, asked: Promotion, default: Path
) -> Path | None:
    if not asked.freeze:
        if asked.world:
            read_world(asked.world)
        return asked.world
    try:
        world = world_of(source, redaction)
    except RefusedError as error:
        if "--allow-gaps" in (error.hint or ""):
            error.hint = "Run `ciagent world freeze --allow-gaps`, and give its file as --world."
        else:
            error.hint = error.hint or "Leave out --freeze."
        raise
    if not asked.world:
        refuse_to_replace(default, world, f"Keep it: give --world {default} in place of --freeze.")
    write_world(asked.world or default, world)
    return asked.world or default


def candidates(area: StagingArea, *, force: bool = False) -> list[Staged]:
    """The latest failure of each scenario that could be promoted."""
    entries = area.entries(area.spec.agent if area.spec else None)
    fit = [e for e in entries if e.classification in POINT_AT_THE_AGENT or force] or entries
    latest: dict[tuple[str, str], Staged] = {}
    for entry in sorted(fit, key=lambda entry: not entry.measured):
        latest.setdefault(entry.scenario, entry)
    return list(latest.values())


def flip(area: StagingArea, name: str | None, baseline_dir: Path | None = None) -> Path:
    """Makes a gate of an xfail golden: a path, a name, or without either the only one there is."""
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
