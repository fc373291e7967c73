"""What can be promoted or frozen: a staged failure, a stored trace, or a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ciagent.core.errors import RefusedError
from ciagent.core.files.validation import validated
from ciagent.core.spec.schema import Layers, Scenario
from ciagent.core.upstream.conversations import Envelope, envelope_of
from ciagent.store import staging
from ciagent.store.turns import read_turns
from ciagent.workflows.regressions.conversation_files import query_asking, read_recording
from ciagent.workflows.regressions.staging import SHORTEST_ID, Staged, StagingArea

Checks = Mapping[str, Mapping[str, Any]]
"""By layer, as a spec writes them: `{"correctness": {"not_in_answer": ["90 days"]}}`."""


@dataclass
class FailureSource:
    envelope: Envelope
    origin: dict[str, Any]
    """Fit to be committed."""
    entry: Staged | None = None
    notes: list[str] = field(default_factory=list)


def find_source(area: StagingArea, name: str) -> FailureSource:
    if name.endswith(".json") and Path(name).is_file():
        origin = {"source": "golden", "id": Path(name).name}
        return FailureSource(read_recording(Path(name), area.spec), origin)
    if entry := area.lookup(name):
        # The start of an id is a slug of the question, where redaction would see nothing.
        return FailureSource(area.envelope(entry), {"source": "stage", "id": entry.short_id}, entry)
    if source := _trace(area, name):
        return source
    raise RefusedError(
        f"{name!r} is not a staged failure, a stored trace or a golden",
        hint='See `ciagent stage list`, or `ciagent sql "SELECT trace_id, question FROM traces"`.',
    )


def _trace(area: StagingArea, name: str) -> FailureSource | None:
    if not area.store.exists():
        return None
    with area.store.read() as db:
        found = staging.traces_starting(db, name)
        if not found or (found != [name] and len(name) < SHORTEST_ID):
            return None
        if len(found) > 1:
            raise RefusedError(f"several traces begin with {name!r}", hint=f"{', '.join(found)}…")
        [trace_id] = found
        session = staging.conversation_up_to(db, trace_id)
        turns = read_turns(db, (key for key, _ in session))
        facts = staging.contradicted_facts(db, trace_id)
    question = (turns[trace_id].question or "").strip()
    if not question:
        raise RefusedError(
            f"the trace {trace_id} holds no question, so it cannot be replayed",
            hint="Export it with its inputs and outputs.",
        )
    spec, notes = area.spec, []
    if len(session) > 1 and spec and not (spec.conversation_adapter or spec.endpoint):
        session = session[-1:]
        notes.append("Its earlier turns are left out: the spec has no `conversation_adapter`.")
    definition = query_asking(spec, question)
    if definition.keys() > {"query"}:
        notes.append("It has the checks of the spec's query with the same question.")
    elif facts:
        wanted = [{"value": value, "source": source} for value, source in facts]
        definition["correctness"] = {"facts": wanted}
        notes.append("It checks the facts that `mine-checks --traces` found it to contradict.")
    said = [turns[key] for key, _ in session]
    envelope = envelope_of(spec.agent if spec else "", question, definition, said)
    for turn, (_, importer) in zip(envelope.turns, session, strict=True):
        turn.trace.framework = importer
    return FailureSource(envelope, {"source": "trace", "id": trace_id}, notes=notes)


def add_checks(envelope: Envelope, checks: Checks) -> None:
    """Adds checks to the last turn. Lists are extended, and other values are replaced."""
    spec = envelope.scenario.spec or Scenario()
    layers = spec.outcome.model_dump(exclude_unset=True) if spec.outcome else {}
    for layer, fields in checks.items():
        for name, value in fields.items():
            block = layers[layer] = layers.get(layer) or {}
            block[name] = [*block.get(name, ()), *value] if isinstance(value, list) else value
    outcome = validated(Layers, layers)
    if layers:
        envelope.scenario.spec = spec.model_copy(update={"outcome": outcome})
