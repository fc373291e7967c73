"""Writing an agent's goldens: checked, redacted, and each in a file of its own."""

import os
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from ciagent.checks.layers import check_layers
from ciagent.checks.spans import check_spans
from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.files.json_document import write_json
from ciagent.core.outcome import Outcome, Status
from ciagent.core.redact import Redactor
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.core.turn import Turn
from ciagent.core.upstream.goldens import agent_folder, all_goldens, golden_in, slug
from ciagent.core.upstream.traces import trace_of
from ciagent.workflows.regressions.redaction import KEY_VARIABLE, SPAN_TEXT_FIELDS, staging_of

_SLUG_LENGTH = 40
_SAID_IN_A_CALL = ("arguments", "result", "error")


@dataclass(frozen=True, slots=True)
class GoldenResult:
    """Whether one answer became a golden."""

    query: str
    result: Literal["written", "unchanged", "refused", "error"]
    path: Path | None = None
    reason: str | None = None
    """Why the golden was not written, or a warning about it."""
    trace_id: str | None = None


@dataclass
class GoldenBatch:
    """The goldens that one command tried to write."""

    agent: str
    version: str
    dry_run: bool = False
    goldens: list[GoldenResult] = field(default_factory=list)
    queries_added: int = 0
    notes: list[str] = field(default_factory=list)

    def having(self, *results: str) -> list[GoldenResult]:
        return [saved for saved in self.goldens if saved.result in results]


def precheck(query: Query | None, turn: Turn) -> list[Outcome]:
    """Every check of the query that needs no judge."""
    if query is None:
        return []
    steps = (each for each in check_spans(query.span_assertions, turn) if isinstance(each, Outcome))
    return [*check_layers(query, turn), *steps]


def failures(query: Query | None, turn: Turn) -> list[Outcome]:
    return [outcome for outcome in precheck(query, turn) if outcome.status is Status.FAIL]


def needs_judge(query: Query) -> bool:
    asserts = (each for assertion in query.span_assertions for each in assertion.asserts)
    has_rubric = query.correctness is not None and query.correctness.needs_judge
    return has_rubric or any(each.type == "llm_judge" for each in asserts)


class GoldenWriter:
    def __init__(
        self,
        folder: Path,
        agent: str,
        spec: Spec | None,
        *,
        redact: bool = True,
        dry_run: bool = False,
    ) -> None:
        self.agent = agent
        self._folder = folder
        self._dry_run = dry_run
        self._spec = spec
        self._redacts = redact
        self.goldens = all_goldens(folder, agent)
        self._places = {(g.version, question_key(g.query)): g for g in self.goldens}

    @cached_property
    def _redactor(self) -> Redactor:
        """Values in the spec stay: they are committed already, and checks may need them."""
        patterns = staging_of(self._spec).redact_patterns
        public = self._spec.model_dump_json().replace("\\n", " ") if self._spec else ""
        return Redactor(patterns, os.environ.get(KEY_VARIABLE, ""), public)

    def redacted(self, text: str) -> str:
        return str(self._redactor.redact(text)) if self._redacts else text

    def save(
        self, version: str, question: str, turn: Turn, query: Query | None, passed: bool | None
    ) -> GoldenResult:
        """Writes a golden, replacing this version's golden for the same question.

        `question` is written as it is given. `passed` is None if nothing was checked.
        """
        check_version(version)
        document = {
            "schema_version": 1,
            "version": version,
            "agent": self.agent,
            "captured_at": datetime.now(UTC).isoformat(),
            "query": question,
            "metadata": {
                "model": turn.model or "unknown",
                "spec_hash": query and f"sha256:{digest(query.model_dump(mode='json'))[:12]}",
                "precheck_passed": passed,
            },
            "trace": self._trace(turn, question),
        }
        earlier = self._places.get((version, question_key(question)))
        path = earlier.path if earlier else self._new_path(version, question)
        golden = golden_in(path, document)
        if (
            earlier
            and earlier.turn.trace_id == turn.trace_id
            and earlier.turn.answer == golden.turn.answer
        ):
            return GoldenResult(question, "unchanged", path, trace_id=turn.trace_id)
        if not self._dry_run:
            write_json(path, document)
        self._places[version, question_key(question)] = golden
        lasting = query and query.model_copy(update={"span_assertions": []})  # steps are not kept
        broken = [] if failures(query, turn) else failures(lasting, golden.turn)
        warning = f"once redacted, it {broken[0].reason}" if broken else None
        return GoldenResult(question, "written", path, warning, turn.trace_id)

    def _new_path(self, version: str, question: str) -> Path:
        words = slug(question)[:_SLUG_LENGTH].rstrip("-")
        parts = filter(None, (version, words, digest([version, question_key(question)])[:8]))
        return agent_folder(self._folder, self.agent) / f"{'-'.join(parts)}.json"

    def _trace(self, turn: Turn, question: str) -> dict[str, object]:
        trace = trace_of(turn, self.agent).model_dump(mode="json")
        if self._redacts:
            # Ids and times are not redacted, since a user's pattern for digits would break them.
            trace["metadata"] = self._redactor.redact(trace["metadata"])
            for span in trace["spans"]:
                for call in span["tool_calls"]:
                    call |= {key: self._redactor.redact(call[key]) for key in _SAID_IN_A_CALL}
                span |= {key: self._redactor.redact(span[key]) for key in SPAN_TEXT_FIELDS}
        return trace | {"test_name": question}


def check_version(version: str) -> None:
    if not re.fullmatch(r"\w[\w.+-]{0,79}", version):
        raise CiagentError(
            f"the version {version!r} cannot be part of a file's name",
            hint="Use letters, digits, dots and dashes, as in v2.",
        )


@dataclass(frozen=True, slots=True)
class ListedGolden:
    agent: str
    version: str
    query: str
    captured_at: str | None
    in_use: bool
    """Whether `ciagent test` compares with this golden."""
    path: Path


def list_goldens(folder: Path, agent: str | None) -> list[ListedGolden]:
    """Lists the goldens of `agent`, or else of every agent that has a folder."""
    found = sorted({path.parent.name for path in folder.glob("*/*.json")} - {"scenarios"})
    listed = []
    for name in [agent] if agent else found or [""]:
        goldens = all_goldens(folder, name or None)
        used = {question_key(golden.query): golden.path for golden in goldens}
        listed += [
            ListedGolden(
                name,
                g.version,
                g.query,
                g.captured_at,
                used[question_key(g.query)] == g.path,
                g.path,
            )
            for g in goldens
        ]
    return listed
