"""The baselines ("goldens") in upstream CIAgent's format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ciagent.core.errors import CiagentError
from ciagent.core.files.json_document import read_json
from ciagent.core.ordering import natural_order
from ciagent.core.spec.schema import question_key
from ciagent.core.turn import Turn
from ciagent.core.upstream.models import Trace
from ciagent.core.upstream.traces import turn_of

_SLUG_START = 20
_RECORD_AGAIN = "Record it again, or move it out of the folder."


@dataclass(frozen=True, slots=True)
class Golden:
    path: Path
    query: str
    turn: Turn
    version: str = ""
    captured_at: str | None = None
    passed_when_saved: bool | None = None


def read_goldens(folder: Path, agent: str | None = None) -> list[Golden]:
    """One golden per query, from `folder` and `folder/agent`; the last version by name wins.

    Without `agent`, the folder must hold only one agent's baselines. Recorded conversations are
    passed over, a missing folder gives [], and a file that cannot be read raises `CiagentError`.
    """
    return list({question_key(g.query): g for g in all_goldens(folder, agent)}.values())


def all_goldens(folder: Path, agent: str | None = None) -> list[Golden]:
    """The goldens of every version, sorted by version name, with v10 after v9."""
    goldens = []
    for path in _baseline_files(folder, agent):
        document = read_json(path)
        if not (isinstance(document, dict) and "turns" in document):
            goldens.append(golden_in(path, document))
    return sorted(goldens, key=lambda g: (g.path.parent != folder, natural_order(g.version)))


def agent_folder(folder: Path, agent: str) -> Path:
    """The agent's own folder, which stays inside `folder` whatever the agent's name is."""
    return folder / re.sub(r'[/\\:*?"<>|\x00-\x1f]|^\.', "_", agent)


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))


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
    for place in [folder, agent_folder(folder, agent)] if agent else [folder]:
        yield from sorted(path for path in place.glob("*.json") if not path.name.startswith("."))


def golden_in(path: Path, document: Any, query: str | None = None) -> Golden:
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
    query = query or document.get("query") or trace.test_name
    if not isinstance(query, str) or not query.strip():
        raise CiagentError("the baseline names no query", file=path, hint=_RECORD_AGAIN)
    metadata = document.get("metadata")
    passed = metadata.get("precheck_passed") if isinstance(metadata, dict) else None
    return Golden(
        path,
        query,
        turn_of(trace, query),
        _version(str(document.get("version") or path.stem), query),
        str(document.get("captured_at") or "") or None,
        passed if isinstance(passed, bool) else None,
    )


def _version(written: str, query: str) -> str:
    """Upstream's `record` adds the start of the query to the version."""
    start = re.sub(r"\W|_", "", query[:_SLUG_START].lower())
    for dash in re.finditer("-", written):
        rest = re.sub(r"\W|_", "", written[dash.end() :])
        if start and rest.startswith(start) and re.sub(r"\W|_", "", query.lower()).startswith(rest):
            return written[: dash.start()]
    return written
