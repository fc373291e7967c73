"""`ciagent world freeze`."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ciagent.agents.world.file import SUFFIX, World, read_world, write_world
from ciagent.agents.world.freeze import freeze
from ciagent.core.errors import RefusedError
from ciagent.workflows.regressions.conversation_files import file_stem
from ciagent.workflows.regressions.failure_sources import FailureSource, find_source
from ciagent.workflows.regressions.redaction import Redaction, redaction_warnings
from ciagent.workflows.regressions.staging import StagingArea


@dataclass(frozen=True)
class Frozen:
    world_file: Path
    fixtures: dict[str, int]
    """The number of fixtures of each tool."""
    gaps: int
    notes: list[str]
    next_command: str


def default_world_path(area: StagingArea, stem: str) -> Path:
    return (area.spec_file.path.parent if area.spec_file else Path()) / "worlds" / f"{stem}{SUFFIX}"


def world_of(
    source: FailureSource,
    redaction: Redaction,
    tools: Sequence[str] = (),
    *,
    allow_gaps: bool = False,
) -> World:
    envelope = source.envelope
    name = file_stem(redaction.envelope(envelope))
    redact = Redaction(None, enabled=False) if envelope.metadata.redaction_key_id else redaction
    return freeze(envelope, name, source.origin, redact, tools, allow_gaps=allow_gaps)


def refuse_to_replace(path: Path, world: World, how_to_insist: str) -> None:
    """Refuses to overwrite a different world, which someone may have edited by hand."""
    if path.exists() and read_world(path).tools != world.tools:
        raise RefusedError("holds other fixtures already", file=path, hint=how_to_insist)


def freeze_source(
    area: StagingArea,
    name: str,
    output: Path | None = None,
    tools: Sequence[str] = (),
    *,
    allow_gaps: bool = False,
    force_redact: bool = False,
    redact: bool | None = None,
) -> Frozen:
    source, redaction = find_source(area, name), Redaction(area.spec, redact)
    world = world_of(source, redaction, tools, allow_gaps=allow_gaps)
    raw = world_of(source, Redaction(None, enabled=False), tools, allow_gaps=allow_gaps)
    notes = [note for note in source.notes if "turns" in note]
    if raw.tools != world.tools:
        notes.append("Keys and personal details were replaced by placeholders.")
        envelope = source.envelope
        diverges = redaction_warnings(envelope, redaction.envelope(envelope))
        if source.origin["source"] == "golden" and diverges and not force_redact:
            raise RefusedError(
                "the golden is not redacted, so a redacted world would disagree with it",
                file=name,
                hint="Promote or record it again, or give --force-redact or --no-redact.",
            )
    if output is None:
        output = default_world_path(area, world.name)
        refuse_to_replace(output, world, f"To replace it, give -o {output}.")
    write_world(output, world)
    for tool, frozen in world.tools.items():
        if frozen.sequence:
            notes.append(f"{tool} gave several results for one call, so it is a sequence.")
    counts = {tool: len(frozen.fixtures) for tool, frozen in world.tools.items()}
    verb = ["simulate", "--replay"] if source.origin["source"] == "golden" else ["promote"]
    step = shlex.join(["ciagent", *verb, name, "--world", str(output)])
    return Frozen(output, counts, len(world.gaps), notes, step)
