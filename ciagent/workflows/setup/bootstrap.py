"""`ciagent bootstrap`: from a list of questions to a spec and its goldens."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.spec.edit import add_queries
from ciagent.core.spec.load import SpecFile, load_spec_file, unwritten_spec
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.core.turn import Turn
from ciagent.run.options import RunOptions
from ciagent.run.suite.cases import select_cases
from ciagent.run.suite.execute import run_suite
from ciagent.store import Store
from ciagent.workflows.regressions.golden_writer import (
    GoldenBatch,
    GoldenResult,
    GoldenWriter,
    failures,
)
from ciagent.workflows.regressions.record_goldens import first_attempts
from ciagent.workflows.setup.ci_files import find_repository
from ciagent.workflows.setup.interpreter import project_python
from ciagent.workflows.setup.questions import Entry
from ciagent.workflows.setup.template import render_template

_VERSION = "v1"


@dataclass(frozen=True)
class BootstrapPlan:
    spec_file: SpecFile
    """The spec with only the queries to ask: those of the questions that have no golden yet."""
    writer: GoldenWriter
    in_spec: set[str]
    """The `question_key` of each query that the spec's file already has."""
    already_recorded: int


def plan(
    path: Path,
    entries: list[Entry],
    *,
    adapter: str | None,
    agent: str | None,
    baseline_dir: str | None,
    redact: bool,
) -> BootstrapPlan:
    spec_file = _spec_at(path, {"agent": agent, "adapter": adapter, "baseline_dir": baseline_dir})
    spec = spec_file.spec
    writer = GoldenWriter(spec_file.resolve(spec.baseline_dir), spec.agent, spec, redact=redact)
    # Questions are redacted before they are asked, since later runs ask what the spec says.
    entries = [{key: writer.redacted(text) for key, text in entry.items()} for entry in entries]
    listed = Spec.model_validate(
        {"agent": spec.agent, "defaults": spec.defaults, "queries": entries}
    )
    existing = {question_key(query.query): query for query in reversed(spec.queries)}
    recorded = existing.keys() & {question_key(golden.query) for golden in writer.goldens}
    queries = [
        existing.get(key, query)
        for query in listed.queries
        if (key := question_key(query.query)) not in recorded
    ]
    if not queries:
        cause = "each of these questions already has a query and a golden"
        raise CiagentError(cause, file=path, hint="`ciagent record` records the goldens again.")
    to_ask = SpecFile(path, spec.model_copy(update={"queries": queries}))
    return BootstrapPlan(to_ask, writer, set(existing), len(entries) - len(queries))


def _spec_at(path: Path, flags: dict[str, str | None]) -> SpecFile:
    """The existing spec, which the flags must agree with, or else a new one without queries."""
    given = {key: value for key, value in flags.items() if value}
    if path.exists():
        spec_file = load_spec_file(path, may_be_empty=True)
        for key, value in given.items():
            if Path(value) != Path(getattr(spec_file.spec, key) or ""):
                hint = "Leave the flag out, or write a new spec with --output."
                raise CiagentError(f"its {key} is not {value!r}", file=path, hint=hint)
        return spec_file
    if "adapter" not in given:
        hint = "Give --adapter module:function, or run `ciagent init` first."
        raise CiagentError("no agent is named", hint=hint)
    python = project_python(path.parent, find_repository().root)
    head = {"agent": "my-agent", "baseline_dir": "./baselines", "python": python} | given
    return unwritten_spec(path, head)


def ask_agent(
    store: Store, planned: BootstrapPlan, options: RunOptions
) -> list[tuple[Query, Turn | str]]:
    """Returns each query with the agent's answer, or with the reason why there is none."""
    selection = select_cases(planned.spec_file, baselines=False)
    run = run_suite(store, planned.spec_file, selection, replace(options, skip_rubrics=True))
    attempts, turns = first_attempts(store, run)
    return [
        (case.outcome, turns[a.last.trace_id] if a.last and not a.fault else a.problem or "")
        for case, a in zip(selection.cases, attempts, strict=True)
        if isinstance(case.outcome, Query)
    ]


def keep(
    planned: BootstrapPlan,
    answers: list[tuple[Query, Turn | str]],
    accept: Callable[[Turn], bool],
) -> GoldenBatch:
    """Writes a golden for each accepted answer, and adds the new questions to the spec."""
    batch, entries = GoldenBatch(planned.writer.agent, _VERSION), []
    for query, turn in answers:
        entry: Entry = query.model_dump(include={"query", "reference"}, exclude_none=True)
        if isinstance(turn, str):
            batch.goldens.append(GoldenResult(query.query, "error", reason=turn))
            continue
        if reason := _reason_to_refuse(query, turn):
            batch.goldens.append(GoldenResult(query.query, "refused", reason=reason))
        elif accept(turn):
            batch.goldens.append(planned.writer.save(_VERSION, query.query, turn, query, None))
            if turn.tools:
                entry["path"] = {"expected_tools": [*dict.fromkeys(use.name for use in turn.tools)]}
        if question_key(query.query) not in planned.in_spec:
            entries.append(entry)
    if skipped := planned.already_recorded:
        batch.notes.append(f"Skipped {skipped:,} of the questions, which already have a golden.")
    if entries:
        _add_to_spec(planned.spec_file, entries)
        batch.queries_added = len(entries)
        batch.notes.append("The new queries have no checks. Next: ciagent mine-checks --kb DIR")
    return batch


def _reason_to_refuse(query: Query, turn: Turn) -> str | None:
    if not (turn.answer or "").strip():
        return "the answer is empty"
    return next((outcome.reason for outcome in failures(query, turn)), None)


def _add_to_spec(spec_file: SpecFile, entries: list[Entry]) -> None:
    if spec_file.path.exists():
        add_queries(load_spec_file(spec_file.path, may_be_empty=True), entries)
        return
    keys = {"agent", "adapter", "python", "baseline_dir"}
    head = spec_file.spec.model_dump(include=keys, exclude_none=True)
    text = render_template(
        "spec.yaml", head=head, queries=entries, tools=[], starters=False, scenarios=False
    )
    write_atomically(spec_file.path, text)
