"""From a spec's queries to the runner's cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.core.upstream.goldens import read_goldens
from ciagent.run.case import Case, Script


@dataclass(frozen=True)
class CaseSelection:
    cases: list[Case]
    notes: list[str]


def identified(spec: Spec) -> Iterator[tuple[str, Query]]:
    """Yields each query with its name: its `id`, or else its text, numbered if it repeats."""
    seen = Counter(query.id for query in spec.queries if query.id)
    for query in spec.queries:
        name = query.id or query.query
        while not query.id and seen[name]:
            seen[query.query] += 1
            name = f"{query.query} #{seen[query.query]}"
        seen[name] = seen[name] or 1
        yield name, query


def is_draft(query: Query) -> bool:
    return query.query.lstrip().startswith("TODO")


def checks_answer(query: Query) -> bool:
    checks = query.correctness
    given = checks and any(value not in (None, False, []) for _, value in checks)
    return bool(given or query.span_assertions)


def select_cases(
    spec_file: SpecFile,
    tags: Sequence[str] = (),
    baseline_dir: Path | None = None,
    *,
    baselines: bool = True,
) -> CaseSelection:
    """The queries with any of `tags`, with their baselines and without an agent."""
    spec = spec_file.spec
    known = {tag for query in spec.queries for tag in query.tags}
    for tag in (tag for tag in tags if tag not in known):
        hint = choices_hint(tag, sorted(known))
        raise CiagentError(f"no query has the tag {tag!r}", file=spec_file.path, hint=hint)
    chosen = [(key, q) for key, q in identified(spec) if not tags or set(tags) & set(q.tags)]
    ready = [(key, query) for key, query in chosen if not is_draft(query)]
    if not ready:
        hint = "Replace the TODO with a question." if chosen else "Add some under `queries`."
        if spec.scenarios and not chosen:
            hint = "Its scenarios are run by `ciagent simulate`."
        raise CiagentError("there is no query to run", file=spec_file.path, hint=hint)
    if baseline_dir and not baseline_dir.is_dir():
        raise CiagentError("there is no such folder", file=baseline_dir, hint="Check the path.")
    folder = baseline_dir or spec_file.resolve(spec.baseline_dir)
    goldens = read_goldens(folder, spec.agent) if baselines else []
    turns = {question_key(golden.query): golden.turn for golden in goldens}
    cases = [
        Case(
            case_id=key,
            title=query.query,
            user=Script([query.query]),
            outcome=query,
            span_assertions=query.span_assertions,
            reference=query.reference,
            baseline=turns.get(question_key(query.query)),
            tags=query.tags,
            definition=query.model_dump(mode="json", exclude_unset=True),
        )
        for key, query in ready
    ]
    notes = []
    if drafts := len(chosen) - len(ready):
        notes.append(f"Did not run {drafts:,} of the queries, because they begin with TODO.")
    if unchecked := [repr(query.query[:60]) for _, query in ready if not checks_answer(query)]:
        have = "1 query has" if len(unchecked) == 1 else f"{len(unchecked):,} queries have"
        listed = ", ".join(unchecked[:3]) + ", …" * (len(unchecked) > 3)
        notes.append(f"{have} no check on the answer: {listed}.")
    if spec.scenarios and not tags:
        notes.append("The spec also has scenarios. Run them with `ciagent simulate`.")
    return CaseSelection(cases, notes)
