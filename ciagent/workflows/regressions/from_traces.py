"""Goldens and spec queries from production traces."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.spec.edit import add_queries
from ciagent.core.spec.load import DEFAULT_NAMES, SpecFile, find_spec, load_spec_file
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.core.turn import Turn
from ciagent.store import Connection
from ciagent.store.runs import LIVE_SOURCE, MOCK_SOURCE
from ciagent.store.turns import read_turns
from ciagent.workflows.regressions.golden_writer import (
    Saved,
    Savings,
    Shelf,
    check_version,
    failures,
)
from ciagent.workflows.regressions.sql_condition import condition_error, refuse_outside_reads

DEFAULT_LIMIT = 100
_TAG = "imported"
_FOLLOWS = "it followed earlier turns: check that the question stands alone"


@dataclass(kw_only=True)
class GoldenImport:
    """`choose` runs while the store is open, and `write` after it."""

    spec_path: Path | None = None
    baseline_dir: Path | None = None
    version: str | None = None
    where: str | None = None
    limit: int | None = None
    force: bool = False
    redact: bool = True
    dry_run: bool = False

    _chosen: list[tuple[Turn, str | None]] = field(default_factory=list)
    _later_turns: set[str] = field(default_factory=set)
    _matching: int = 0

    def __post_init__(self) -> None:
        check_version(self.version or "v1")
        is_new = self.spec_path is not None and not self.spec_path.exists()
        self._spec_file = None if is_new else find_spec(self.spec_path, may_be_empty=True)

    def choose(self, db: Connection, *, whole_store: bool = False) -> None:
        """The latest trace for each question, those that can pass and stand alone first."""
        among = (
            f"source NOT IN ('{LIVE_SOURCE}', '{MOCK_SOURCE}')"
            if whole_store
            else "trace_id IN (SELECT trace_id FROM trace_changes)"
        )
        try:
            if self.where:
                refuse_outside_reads(db, self.where)
            traces = db.sql(f"FROM data.traces WHERE {among}")
            (traces.filter(self.where) if self.where else traces).query(
                "selected", "CREATE OR REPLACE TEMP TABLE matching AS SELECT trace_id FROM selected"
            )
        except duckdb.Error as error:
            raise condition_error(str(error)) from None
        rows = db.execute(f"""
            SELECT trace_id, obstacle, follows, count(*) OVER () FROM (
                SELECT trace_id, started_at, CASE
                    WHEN coalesce(trim(question), '') = '' THEN 'the trace holds no question'
                    WHEN error IS NOT NULL THEN 'the trace ended in an error: ' || left(error, 200)
                    WHEN coalesce(trim(answer), '') = '' THEN 'the trace holds no answer'
                    WHEN trace_id IN (
                        SELECT trace_id FROM labels WHERE about_answer AND label = 'fail')
                        THEN 'it is labelled wrong'
                    END AS obstacle,
                    trace_id IN (SELECT trace_id FROM conversations WHERE turn > 1) AS follows
                FROM traces SEMI JOIN matching USING (trace_id)
                QUALIFY row_number() OVER (
                    PARTITION BY coalesce(lower(trim(question)), trace_id)
                    ORDER BY obstacle IS NOT NULL, follows, started_at DESC, trace_id) = 1
            ) ORDER BY obstacle IS NOT NULL, follows, started_at DESC, trace_id
            LIMIT {self.limit or DEFAULT_LIMIT}
        """).fetchall()
        turns = read_turns(db, (row[0] for row in rows))
        self._chosen = [(turns[trace_id], obstacle) for trace_id, obstacle, *_ in rows]
        self._later_turns = {trace_id for trace_id, _, follows, _ in rows if follows}
        self._matching = rows[0][3] if rows else 0

    def write(self) -> Savings:
        if not self._chosen:
            hint = "Loosen --where." if self.where else "Import some first."
            raise CiagentError("there is no trace to make a golden of", hint=hint)
        spec_file = self._spec_file or self._new_spec()
        spec = spec_file.spec
        folder = self.baseline_dir or spec_file.resolve(spec.baseline_dir)
        shelf = Shelf(folder, spec.agent, spec, redact=self.redact, dry_run=self.dry_run)
        savings = Savings(spec.agent, self.version or _next_version(shelf), self.dry_run)
        new_queries = self._save_all(shelf, spec, savings)
        savings.queries_added = len(new_queries)
        if new_queries and not self.dry_run:
            if self._spec_file is None:
                write_atomically(spec_file.path, f"agent: {json.dumps(spec.agent)}\nqueries: []\n")
            add_queries(load_spec_file(spec_file.path, may_be_empty=True), new_queries)
        if (left := self._matching - len(self._chosen)) and self.limit is None:
            savings.notes.append(f"{left:,} more questions match: raise --limit, or use --where.")
        if new_queries:
            savings.notes.append(
                "Nothing checks the new queries' answers yet: read the goldens, "
                "then run `ciagent mine-checks --kb DIR`."
            )
        return savings

    def _new_spec(self) -> SpecFile:
        path = self.spec_path or Path(DEFAULT_NAMES[0])
        fields = {"agent": path.resolve().parent.name.strip() or "my-agent"}
        return SpecFile(path, Spec.model_validate(fields, context={"may_be_empty": True}))

    def _save_all(self, shelf: Shelf, spec: Spec, savings: Savings) -> list[dict[str, Any]]:
        known = {question_key(query.query): query for query in spec.queries}
        kept = {golden.turn.trace_id: golden for golden in shelf.goldens}
        seen, new_queries = set(), []
        for turn, obstacle in self._chosen:
            asked = (turn.question or "").strip()
            question = (
                known[key].query if (key := question_key(asked)) in known else shelf.redacted(asked)
            )
            if question and (key := question_key(question)) in seen:
                continue
            seen.add(key)
            fields = _query_fields(question, turn, spec)
            query = known.get(key) or (_with_defaults(fields, spec) if question else None)
            if reason := self._refusal(turn, obstacle, query, shelf):
                saved = Saved(question, "refused", None, shelf.redacted(reason), turn.trace_id)
            elif self.version is None and turn.trace_id in kept:
                saved = Saved(question, "unchanged", kept[turn.trace_id].path, None, turn.trace_id)
            else:
                passed = False if obstacle or failures(query, turn) else None
                saved = shelf.save(savings.version, question, turn, query, passed)
                if turn.trace_id in self._later_turns:
                    saved = replace(saved, reason=saved.reason or _FOLLOWS)
            savings.goldens.append(saved)
            if saved.result != "refused" and key not in known:
                new_queries.append(fields)
        return new_queries

    def _refusal(
        self, turn: Turn, obstacle: str | None, query: Query | None, shelf: Shelf
    ) -> str | None:
        if query is None or not (turn.answer or "").strip():
            return obstacle or "the trace holds no question or no answer"
        if query.query.startswith("TODO"):
            return "a query that begins with TODO is never run"
        if self.force:
            return None
        failed = failures(query, turn)
        if not failed and (
            failed := failures(query, replace(turn, answer=shelf.redacted(turn.answer or "")))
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


def _next_version(shelf: Shelf) -> str:
    numbers = (re.fullmatch(rf"{_TAG}-(\d{{1,9}})", golden.version) for golden in shelf.goldens)
    return f"{_TAG}-{max((int(found[1]) for found in numbers if found), default=0) + 1}"
