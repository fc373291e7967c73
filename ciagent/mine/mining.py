"""Mines a spec: finds candidate checks for every query, and writes the accepted ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ciagent.checks.fact_check import check_facts
from ciagent.checks.facts import likeness, parse_fact
from ciagent.core.outcome import Status
from ciagent.core.spec.edit import add_facts
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import FactCheck, Query, question_key
from ciagent.mine.conflicts import KbConflict, find_conflicts
from ciagent.mine.kb import KnowledgeBase
from ciagent.mine.proof import KbLookup
from ciagent.mine.propose import Proposer, ReferenceConflict, same_fact
from ciagent.mine.references import Reference, gather_references
from ciagent.mine.suggest import suggest
from ciagent.mine.validation import Candidate, Standing
from ciagent.store import Store
from ciagent.store.declined_checks import declined_checks

DECLINED = "it was rejected in `ciagent ui`, which can also restore it"


@dataclass(frozen=True, slots=True)
class MinedQuery:
    position: int
    """The query's position in the spec's `queries`."""
    query: Query
    references: Sequence[Reference]
    candidates: list[Candidate]
    conflicts: list[ReferenceConflict]

    @property
    def is_covered(self) -> bool:
        """Whether it has a fact check, or will once the validated candidates are written."""
        has_own = self.query.correctness is not None and bool(self.query.correctness.facts)
        return has_own or any(c.status is Standing.VALIDATED for c in self.candidates)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.query.id,
            "query": self.query.query,
            "references": len(self.references),
            "candidates": [candidate.to_json() for candidate in self.candidates],
        }


Choice = tuple[MinedQuery, Candidate]


@dataclass
class Mining:
    spec_file: SpecFile
    kb: KnowledgeBase
    queries: list[MinedQuery]
    kb_conflicts: list[KbConflict]
    model_errors: list[str] = field(default_factory=list)
    written: int = 0

    def new(self, *statuses: Standing) -> list[Choice]:
        """Return the candidates with these statuses that the spec does not have yet."""
        return [
            (mined, candidate)
            for mined in self.queries
            for candidate in mined.candidates
            if candidate.status in statuses and not candidate.in_spec
        ]

    def write(self, accepted: Iterable[Choice]) -> None:
        """Add these checks to the spec, and change nothing else in it."""
        additions: dict[int, list[FactCheck]] = defaultdict(list)
        for mined, candidate in accepted:
            additions[mined.position].append(candidate.check)
        if additions:
            add_facts(self.spec_file, additions)
        self.written = sum(map(len, additions.values()))

    def to_json(self) -> dict[str, Any]:
        statuses = [candidate.status for mined in self.queries for candidate in mined.candidates]
        return {
            "kb": self.kb.summary(),
            "summary": {
                "queries": len(self.queries),
                "covered": sum(mined.is_covered for mined in self.queries),
                **{status.value: statuses.count(status) for status in Standing},
                "written": self.written,
            },
            "queries": [mined.to_json() for mined in self.queries],
            "reference_conflicts": [
                {
                    "query": mined.query.query,
                    "reference": conflict.reference.answer,
                    "says": conflict.said,
                    "fact": conflict.fact.to_json(),
                }
                for mined in self.queries
                for conflict in mined.conflicts
            ],
            "kb_conflicts": [conflict.to_json() for conflict in self.kb_conflicts],
            "model_errors": self.model_errors,
        }


def mine_spec(
    spec_file: SpecFile,
    kb: KnowledgeBase,
    *,
    store: Store | None = None,
    baseline_dir: Path | None = None,
    model: str | None = None,
) -> Mining:
    """Find and try out checks for every query. Nothing is written until `Mining.write`.

    `store` adds its answers labelled right to the references, and knows which checks were turned
    down. `model`, as `provider:model`, is asked once for each query for further candidates.
    """
    spec = spec_file.spec
    gathered = gather_references(spec_file, store, baseline_dir)
    lookup = KbLookup(kb)
    proposers = {
        position: Proposer(query.query, references, lookup)
        for position, (query, references) in enumerate(zip(spec.queries, gathered, strict=True))
        if _is_checkable(query)
    }
    for proposer in proposers.values():
        proposer.propose()
    errors = suggest(list(proposers.values()), model, spec.timeout_s) if model else []
    declined = declined_checks(store, spec.agent) if store else set()
    mined = []
    for position, (query, references) in enumerate(zip(spec.queries, gathered, strict=True)):
        proposer = proposers.get(position) or Proposer(query.query, references, lookup)
        candidates = [_against_spec(c, query, references) for c in proposer.candidates]
        candidates = [_unless_declined(c, query, declined) for c in candidates]
        mined.append(MinedQuery(position, query, references, candidates, proposer.conflicts))
    return Mining(spec_file, kb, mined, find_conflicts(kb), errors)


def _is_checkable(query: Query) -> bool:
    refutes_premise = query.correctness is not None and query.correctness.refutes_premise
    return not (refutes_premise or query.query.startswith("TODO"))


def _against_spec(candidate: Candidate, query: Query, references: Sequence[Reference]) -> Candidate:
    """Mark a candidate that repeats one of the user's checks, and reject one that conflicts."""
    own = query.correctness.facts if query.correctness else []
    if any(same_fact(candidate.check, check) for check in own):
        return replace(candidate, in_spec=True)
    if candidate.status is Standing.REJECTED:
        return candidate
    wanted = parse_fact(candidate.check.value)[0]
    for check in own:
        failed = not references or any(
            outcome.status is Status.FAIL
            for reference in references
            for outcome in check_facts([check], reference.answer, query.query)
        )
        if failed and likeness(parse_fact(check.value)[0], wanted):
            reason = f'the spec already expects "{check.value}"; remove that to mine it again'
            return replace(candidate, status=Standing.REJECTED, reason=reason, wrong_answers=())
    return candidate


def _unless_declined(
    candidate: Candidate, query: Query, declined: set[tuple[str, str]]
) -> Candidate:
    is_open = not candidate.in_spec and candidate.status is not Standing.REJECTED
    if is_open and (question_key(query.query), candidate.check.value) in declined:
        return replace(candidate, status=Standing.REJECTED, reason=DECLINED, wrong_answers=())
    return candidate
