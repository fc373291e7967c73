"""The baselines ("goldens") in upstream CIAgent's format."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ciagent.compat.document import read_json
from ciagent.compat.traces import turn_of
from ciagent.errors import CiagentError
from ciagent.models import Trace
from ciagent.spec import question_key
from ciagent.turn import Turn

_RECORD_AGAIN = "Record it again, or move it out of the folder."


@dataclass(frozen=True, slots=True)
class Golden:
    path: Path
    query: str
    turn: Turn


def read_goldens(folder: Path, agent: str | None = None) -> list[Golden]:
    """One golden per query, from `folder` and `folder/agent`; the last file by name wins.

    Without `agent`, a folder that holds one agent's baselines serves. Recorded conversations are
    passed over, a missing folder gives [], and a file that cannot be read raises `CiagentError`.
    """
    goldens = {}
    for path in _baseline_files(folder, agent):
        document = read_json(path)
        if isinstance(document, dict) and "turns" in document:
            continue
        golden = _golden(path, document)
        goldens[question_key(golden.query)] = golden
    return list(goldens.values())


def _baseline_files(folder: Path, agent: str | None) -> Iterator[Path]:
    if agent is None:
        agents = sorted({path.parent.name for path in folder.glob("*/*.json")} - {"scenarios"})
        if len(agents) > 1:
            raise CiagentError(
                f"holds the baselines of several agents ({', '.join(agents)})",
                file=folder,
                hint=f"Name one agent's folder, such as {folder / agents[0]}.",
            )
        agent = agents[0] if agents else None
    for place in [folder, folder / agent] if agent else [folder]:
        yield from sorted(path for path in place.glob("*.json") if not path.name.startswith("."))


def _golden(path: Path, document: Any) -> Golden:
    # Early baselines are a bare trace.
    fields = document.get("trace", document) if isinstance(document, dict) else None
    if not isinstance(fields, dict) or "spans" not in fields:
        raise CiagentError(
            "not a baseline: it has no trace with spans", file=path, hint=_RECORD_AGAIN
        )
    try:
        trace = Trace.model_validate(fields)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        cause = f"not a baseline: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise CiagentError(cause, file=path, hint=_RECORD_AGAIN) from None
    query = document.get("query") or trace.test_name
    if not isinstance(query, str) or not query.strip():
        raise CiagentError("the baseline names no query", file=path, hint=_RECORD_AGAIN)
    return Golden(path, query, turn_of(trace, query))
