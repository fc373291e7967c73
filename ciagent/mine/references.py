"""Collects the known-good answers to a spec's queries."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import question_key
from ciagent.core.upstream.goldens import read_goldens
from ciagent.store import Store
from ciagent.store.checks import known_good_answers


@dataclass(frozen=True, slots=True)
class Reference:
    answer: str
    origin: str
    """`spec`, a golden's file name, or `stored answer` with its trace id."""


def gather_references(
    spec_file: SpecFile, store: Store | None = None, baseline_dir: Path | None = None
) -> list[list[Reference]]:
    """Return each query's `reference`, its golden, and the stored answers labelled right."""
    spec = spec_file.spec
    if baseline_dir and not baseline_dir.is_dir():
        raise CiagentError(
            "there is no such folder", file=baseline_dir, hint="Check --baseline-dir."
        )
    found: dict[str, list[Reference]] = defaultdict(list)
    for golden in read_goldens(baseline_dir or spec_file.resolve(spec.baseline_dir), spec.agent):
        found[question_key(golden.query)].append(
            Reference(golden.turn.answer or "", golden.path.name)
        )
    if store and store.exists():
        for trace_id, question, answer in known_good_answers(store):
            found[question_key(question)].append(Reference(answer, f"stored answer {trace_id}"))
    gathered = []
    for query in spec.queries:
        distinct: dict[str, Reference] = {}
        for reference in (
            Reference(query.reference or "", "spec"),
            *found[question_key(query.query)],
        ):
            if reference.answer.strip():
                distinct.setdefault(reference.answer.strip(), reference)
        gathered.append(list(distinct.values()))
    return gathered
