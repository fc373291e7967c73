"""The baselines ("goldens") that upstream CIAgent records.

for golden in read_goldens(spec_file.resolve(spec.baseline_dir), spec.agent):
    golden.query, golden.answer, golden.tool_calls, golden.context
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ciagent.compat.document import read_json
from ciagent.errors import CiagentError
from ciagent.spec import question_key

_RECORD_AGAIN = "Record it again, or move it out of the folder."


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Any
    result: Any
    """None if it was not captured."""


@dataclass(frozen=True, slots=True)
class Golden:
    path: Path
    query: str
    answer: str | None
    """None if the trace holds no answer."""
    tool_calls: tuple[ToolCall, ...]

    @property
    def context(self) -> str | None:
        """What the tools returned: "" if they found nothing, None if no result was captured."""
        results = [call.result for call in self.tool_calls if call.result is not None]
        if not results:
            return None
        texts = (_as_text(result).strip() for result in results)
        return "\n\n".join(text for text in texts if text not in ("", "[]", "{}"))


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
    try:
        trace = document.get("trace", document)  # early baselines are a bare trace
        query = document.get("query") or trace.get("test_name")
        spans = trace["spans"]
        answer = (trace.get("metadata") or {}).get("final_output")
        if answer is None and spans:
            answer = spans[-1].get("output_data")
        calls = tuple(
            ToolCall(call["tool_name"], call.get("arguments"), call.get("result"))
            for span in spans
            for call in span.get("tool_calls") or ()
        )
    except (AttributeError, LookupError, TypeError):
        raise CiagentError(
            "not a baseline: it has no trace with spans", file=path, hint=_RECORD_AGAIN
        ) from None
    if not isinstance(query, str) or not query.strip():
        raise CiagentError("the baseline names no query", file=path, hint=_RECORD_AGAIN)
    return Golden(path, query, None if answer is None else _as_text(answer), calls)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
