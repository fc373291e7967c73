"""Makes goldens and spec queries from production traces."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.spec.edit import add_queries
from ciagent.core.spec.load import (
    DEFAULT_NAMES,
    SpecFile,
    find_spec,
    load_spec_file,
    unwritten_spec,
)
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.core.turn import Turn
from ciagent.store import Connection
from ciagent.store.golden_candidates import GoldenCandidate, golden_candidates
from ciagent.store.turns import read_turns
from ciagent.workflows.regressions.golden_writer import (
    GoldenBatch,
    GoldenResult,
    GoldenWriter,
    check_version,
    failures,
)

DEFAULT_LIMIT = 100
_MAX_QUESTIONS_GROUPED = 20_000
_TAG = "imported"
_FOLLOWS = "it followed earlier turns: check that the question stands alone"


@dataclass(kw_only=True)
class GoldenImport:
    """The work of `import --golden`. Call `choose` while the store is open, and then `write`."""

    spec_path: Path | None = None
    baseline_dir: Path | None = None
    version: str | None = None
    where: str | None = None
    limit: int | None = None
    distinct: bool = False
    force: bool = False
    redact: bool = True
    dry_run: bool = False

    _chosen: list[tuple[Turn, GoldenCandidate]] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_version(self.version or "v1")
        is_new = self.spec_path is not None and not self.spec_path.exists()
        self._spec_file = None if is_new else find_spec(self.spec_path, may_be_empty=True)

    def choose(self, db: Connection, *, whole_store: bool = False) -> None:
        """Choose one trace for each question, or with `distinct` for each group of questions."""
        limit = self.limit or DEFAULT_LIMIT
        candidates, matching = golden_candidates(
            db,
            self.where,
            _MAX_QUESTIONS_GROUPED if self.distinct else limit,
            whole_store=whole_store,
            by_frequency=self.distinct,
        )
        if self.distinct:
            candidates = self._one_for_each_group(candidates, matching)
            matching = len(candidates)
        candidates = candidates[:limit]
        turns = read_turns(db, (candidate.trace_id for candidate in candidates))
        self._chosen = [(turns[candidate.trace_id], candidate) for candidate in candidates]
        if matching > limit and self.limit is None:
            left = matching - limit
            self._notes.append(f"{left:,} more questions match: raise --limit, or use --where.")
        if unscreened := sum(not (c.is_screened or c.obstacle) for c in candidates):
            self._notes.append(
                f"{unscreened:,} of the answers were not screened, so they may be wrong. To leave "
                "wrong ones out, run `ciagent mine-checks --traces` before `import --golden`."
            )

    def _one_for_each_group(
        self, candidates: list[GoldenCandidate], matching: int
    ) -> list[GoldenCandidate]:
        """Return the best candidate of each group of reworded questions, most frequent first."""
        from ciagent.workflows.regressions.question_groups import group_questions, needs_history

        asked = [c for c in candidates if c.question]
        alone = [c for c in asked if not needs_history(c.question, has_history=c.has_history)]
        groups = [
            [alone[n] for n in group] for group in group_questions([c.question for c in alone])
        ]
        groups.sort(key=lambda group: -sum(candidate.times_asked for candidate in group))
        self._notes.append(
            f"{len(alone):,} different questions form {len(groups):,} groups. "
            f"Follow-ups left out because they need earlier turns: {len(asked) - len(alone):,}."
        )
        if matching > len(candidates):
            self._notes.append(
                f"Only the {len(candidates):,} most frequent questions were grouped."
            )
        known = (
            {question_key(q.query) for q in self._spec_file.spec.queries} if self._spec_file else ()
        )
        # A wording that the spec has already is kept, so that a second import adds no duplicate.
        best = [
            min(
                group,
                key=lambda c: (
                    question_key(c.question) not in known,
                    bool(c.obstacle),
                    c.has_history,
                ),
            )
            for group in groups
        ]
        return sorted(best, key=lambda candidate: bool(candidate.obstacle))

    def write(self) -> GoldenBatch:
        if not self._chosen:
            hint = (
                "Use a wider --where." if self.where else "Import traces that have questions first."
            )
            raise CiagentError("there is no trace to make a golden of", hint=hint)
        spec_file = self._spec_file or self._new_spec()
        spec = spec_file.spec
        folder = self.baseline_dir or spec_file.resolve(spec.baseline_dir)
        writer = GoldenWriter(folder, spec.agent, spec, redact=self.redact, dry_run=self.dry_run)
        batch = GoldenBatch(spec.agent, self.version or _next_version(writer), self.dry_run)
        new_queries = self._save_all(writer, spec, batch)
        batch.queries_added = len(new_queries)
        if new_queries and not self.dry_run:
            if self._spec_file is None:
                write_atomically(spec_file.path, f"agent: {json.dumps(spec.agent)}\nqueries: []\n")
            add_queries(load_spec_file(spec_file.path, may_be_empty=True), new_queries)
        batch.notes += self._notes
        if new_queries:
            batch.notes.append(
                "Nothing checks the new queries' answers yet: read the goldens, "
                "then run `ciagent mine-checks --kb DIR`."
            )
        return batch

    def _new_spec(self) -> SpecFile:
        path = self.spec_path or Path(DEFAULT_NAMES[0])
        return unwritten_spec(path, {"agent": path.resolve().parent.name.strip() or "my-agent"})

    def _save_all(
        self, writer: GoldenWriter, spec: Spec, batch: GoldenBatch
    ) -> list[dict[str, Any]]:
        known = {question_key(query.query): query for query in spec.queries}
        kept = {golden.turn.trace_id: golden for golden in writer.goldens}
        seen, new_queries = set(), []
        for turn, candidate in self._chosen:
            obstacle = candidate.obstacle
            asked = (turn.question or "").strip()
            question = (
                known[key].query
                if (key := question_key(asked)) in known
                else writer.redacted(asked)
            )
            if question and (key := question_key(question)) in seen:
                continue
            seen.add(key)
            fields = _query_fields(question, turn, spec)
            query = known.get(key) or (_with_defaults(fields, spec) if question else None)
            if reason := self._refusal(turn, obstacle, query, writer):
                saved = GoldenResult(
                    question, "refused", None, writer.redacted(reason), turn.trace_id
                )
            elif self.version is None and turn.trace_id in kept:
                saved = GoldenResult(
                    question, "unchanged", kept[turn.trace_id].path, None, turn.trace_id
                )
            else:
                passed = False if obstacle or failures(query, turn) else None
                saved = writer.save(batch.version, question, turn, query, passed)
                if candidate.has_history:
                    saved = replace(saved, reason=saved.reason or _FOLLOWS)
            batch.goldens.append(saved)
            if saved.result != "refused" and key not in known:
                new_queries.append(fields)
        return new_queries

    def _refusal(
        self, turn: Turn, obstacle: str | None, query: Query | None, writer: GoldenWriter
    ) -> str | None:
        if query is None or not (turn.answer or "").strip():
            return obstacle or "the trace holds no question or no answer"
        if query.query.startswith("TODO"):
            return "a query that begins with TODO is never run"
        if self.force:
            return None
        failed = failures(query, turn)
        if not failed and (
            failed := failures(query, replace(turn, answer=writer.redacted(turn.answer or "")))
        ):
            return obstacle or f"once redacted, it {failed[0].reason}"
        return obstacle or (f"it fails its query: {failed[0].reason}" if failed else None)


def _query_fields(question: str, turn: Turn, spec: Spec) -> dict[str, Any]:
    fields: dict[str, Any] = {"query": question, "tags": [*(spec.defaults.get("tags") or ()), _TAG]}
    if tools := [name for name in dict.fromkeys(turn.tool_names or ()) if name.strip()]:
        fields["path"] = {"expected_tools": tools}
    return fields


def _with_defaults(fields: dict[str, Any], spec: Spec) -> Query:
    whole = {"agent": spec.agent, "defaults": spec.defaults, "queries": [fields]}
    return Spec.model_validate(whole).queries[0]


def _next_version(writer: GoldenWriter) -> str:
    numbers = (re.fullmatch(rf"{_TAG}-(\d{{1,9}})", golden.version) for golden in writer.goldens)
    return f"{_TAG}-{max((int(found[1]) for found in numbers if found), default=0) + 1}"
