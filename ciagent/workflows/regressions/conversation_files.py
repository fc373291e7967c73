"""Where recorded conversations are kept, and `simulate --record`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.files.json_document import read_json, write_json
from ciagent.core.jsontext import parse_json
from ciagent.core.outcome import PASSING, Status
from ciagent.core.spec.schema import Spec
from ciagent.core.upstream.conversations import (
    Envelope,
    envelope_in,
    envelope_of,
    is_envelope,
    read_envelope,
)
from ciagent.core.upstream.goldens import agent_folder, golden_in, slug
from ciagent.run.result import RunResult
from ciagent.store import Store
from ciagent.store.staging import attempt_with_case
from ciagent.store.turns import read_turns
from ciagent.workflows.regressions.redaction import Redaction, redaction_warnings

_SLUG_LENGTH = 60


def file_stem(envelope: Envelope, *, by_messages: bool = True) -> str:
    """The golden's file name. It differs between conversations with different user turns."""
    identity = [envelope.agent, envelope.name, envelope.messages if by_messages else None]
    words = slug(envelope.name)[:_SLUG_LENGTH].rstrip("-")
    return "-".join(filter(None, (words, digest(identity)[:8])))


def scenarios_folder(baseline_dir: Path, agent: str) -> Path:
    return agent_folder(baseline_dir, agent) / "scenarios"


def golden_path(baseline_dir: Path, envelope: Envelope) -> Path:
    """A promoted golden and a recording never replace each other."""
    folder = scenarios_folder(baseline_dir, envelope.agent)
    promoted = envelope.provenance is not None
    upstreams = folder / f"{slug(envelope.name)[:80]}.json"
    with suppress(CiagentError):
        there = read_envelope(upstreams)
        is_alike = there.name == envelope.name and (there.provenance is not None) == promoted
        if is_alike and (not promoted or there.messages == envelope.messages):
            return upstreams
    return folder / f"{file_stem(envelope, by_messages=promoted)}.json"


def read_recording(path: Path, spec: Spec | None) -> Envelope:
    """A conversation, or a query's baseline with the checks that the spec has for it."""
    document = read_json(path)
    is_baseline = isinstance(document, dict) and ("trace" in document or "trace_id" in document)
    if is_envelope(document) or not is_baseline:
        return envelope_in(path, document)
    golden = golden_in(path, document)
    agent = str(document.get("agent") or (spec.agent if spec else ""))
    return envelope_of(agent, golden.query, query_asking(spec, golden.query), [golden.turn])


def query_asking(spec: Spec | None, question: str) -> dict[str, Any]:
    """The spec's query that asks this, or else one without checks."""
    query = spec.query_asking(question) if spec else None
    return query.model_dump(mode="json", exclude_unset=True) if query else {"query": question}


def find_envelopes(place: Path, spec: Spec | None = None) -> Iterator[tuple[Path, Envelope]]:
    """A file, or all under a folder. Baselines and worlds there are passed over."""
    if not place.is_dir():
        yield place, read_recording(place, spec)
        return
    for path in sorted(place.rglob("*.json")):
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(place).parts):
            document = read_json(path)
            if is_envelope(document) or path.parent.name == "scenarios":
                yield path, envelope_in(path, document)


def stored_envelope(store: Store, agent: str, run_id: str, case_id: str, run: str) -> Envelope:
    """A stored attempt with the checks that graded it. It is not redacted."""
    with store.read() as db:
        row = attempt_with_case(db, run_id, case_id, run)
        turns = read_turns(db, row["trace_ids"])
    said = [turns[trace_id] for trace_id in row["trace_ids"] if trace_id in turns]
    envelope = envelope_of(
        agent, row["title"], parse_json(row["definition"]), said, row["ended_by"]
    )
    if row["status"] in (*PASSING, Status.FAIL):
        envelope.metadata.checks_passed = row["status"] in PASSING
    return envelope


def record_run(
    store: Store, result: RunResult, baseline_dir: Path, redaction: Redaction
) -> Sequence[str]:
    """Saves one conversation of each case, a failing one if there is any. Returns notes."""
    paths, notes = [], []
    for case in result.cases:
        whole = [a for a in case.attempts if a.turns and not a.fault]
        if not whole:
            notes.append(f"{case.title!r} was not recorded: all its conversations ended in errors.")
            continue
        run = max(whole, key=lambda attempt: attempt.status is Status.FAIL).run
        raw = stored_envelope(store, result.name, result.run_id, case.case_id, run)
        envelope = redaction.envelope(raw)
        if result.mock:
            envelope.version = "mock"
        path = golden_path(baseline_dir, envelope)
        if path in paths:  # two scenarios of one name
            path = path.with_stem(f"{path.stem}-{digest(case.case_id)[:4]}")
        write_json(path, envelope.to_json())
        paths.append(path)
        notes += [f"{path.name}: {warning}" for warning in redaction_warnings(raw, envelope)]
    if paths:
        where = paths[0].parent
        notes.append(f"Recorded {len(paths):,}. Next: ciagent simulate --replay {where}")
    return notes
