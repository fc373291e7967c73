"""`ciagent bootstrap`: from a list of questions to a spec and its goldens."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.spec.edit import add_queries
from ciagent.core.spec.load import SpecFile, load_spec_file
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.core.turn import Turn
from ciagent.run.options import RunOptions
from ciagent.run.suite.cases import select_cases
from ciagent.run.suite.execute import run_suite
from ciagent.store import Store
from ciagent.workflows.regressions.golden_writer import Saved, Savings, Shelf, failures
from ciagent.workflows.regressions.record import first_attempts
from ciagent.workflows.setup.questions import Entry
from ciagent.workflows.setup.template import fill

_VERSION = "v1"


def plan(
    path: Path,
    entries: list[Entry],
    *,
    adapter: str | None,
    agent: str | None,
    baseline_dir: str | None,
    redact: bool,
) -> SpecFile:
    """The spec at `path`, or a new one, with only the questions that it does not have yet."""
    given = {"agent": agent, "adapter": adapter, "baseline_dir": baseline_dir}
    if path.exists():
        spec = load_spec_file(path, may_be_empty=True).spec
        for key, value in given.items():
            if value and Path(value) != Path(getattr(spec, key) or ""):
                hint = "Leave the flag out, or write a new spec with --output."
                raise CiagentError(f"its {key} is not {value!r}", file=path, hint=hint)
    elif adapter:
        head = given | {"agent": agent or "my-agent", "baseline_dir": baseline_dir or "./baselines"}
        spec = Spec.model_validate(head, context={"may_be_empty": True})
    else:
        hint = "Give --adapter module:function, or run `ciagent init` first."
        raise CiagentError("no agent is named", hint=hint)
    # Redacted before they are asked, since later runs can only ask what the spec says.
    redacted = _shelf(SpecFile(path, spec), redact).redacted
    entries = [{key: redacted(text) for key, text in entry.items()} for entry in entries]
    known = {question_key(query.query) for query in spec.queries}
    entries = [entry for entry in entries if question_key(entry["query"]) not in known]
    if not entries:
        hint = "`ciagent record` records their goldens."
        raise CiagentError("it has all these questions already", file=path, hint=hint)
    fields = spec.model_dump(exclude_unset=True) | {"queries": entries}
    return SpecFile(path, Spec.model_validate(fields))


def _shelf(spec_file: SpecFile, redact: bool) -> Shelf:
    spec = spec_file.spec
    return Shelf(spec_file.resolve(spec.baseline_dir), spec.agent, spec, redact=redact)


def ask_agent(
    store: Store, planned: SpecFile, options: RunOptions
) -> list[tuple[Query, Turn | str]]:
    """Each question with the agent's answer, or with why there is none."""
    selection = select_cases(planned, baselines=False)
    run = run_suite(store, planned, selection, replace(options, skip_rubrics=True))
    attempts, turns = first_attempts(store, run)
    return [
        (case.outcome, turns[a.last.trace_id] if a.last and not a.fault else a.problem or "")
        for case, a in zip(selection.cases, attempts, strict=True)
        if isinstance(case.outcome, Query)
    ]


def keep(
    planned: SpecFile,
    answers: list[tuple[Query, Turn | str]],
    accept: Callable[[Turn], bool],
    *,
    redact: bool,
) -> Savings:
    """A golden for each accepted answer, and a query for every question."""
    shelf = _shelf(planned, redact)
    savings, entries = Savings(shelf.agent, _VERSION), []
    for query, turn in answers:
        entry: Entry = query.model_dump(include={"query", "reference"}, exclude_none=True)
        if isinstance(turn, str):
            savings.goldens.append(Saved(entry["query"], "error", reason=turn))
            continue  # left out of the spec, so that the same command asks it again
        if why := _objection(query, turn):
            savings.goldens.append(Saved(entry["query"], "refused", reason=why))
        elif accept(turn):
            savings.goldens.append(shelf.save(_VERSION, entry["query"], turn, query, None))
            if turn.tools:
                entry["path"] = {"expected_tools": [*dict.fromkeys(use.name for use in turn.tools)]}
        entries.append(entry)
    if entries:
        _write(planned, entries)
        savings.queries_added = len(entries)
        savings.notes.append("Nothing checks these answers yet. Next: ciagent mine-checks --kb DIR")
    return savings


def _objection(query: Query, turn: Turn) -> str | None:
    if not (turn.answer or "").strip():
        return "the answer is empty"
    return next((outcome.reason for outcome in failures(query, turn)), None)


def _write(planned: SpecFile, entries: list[Entry]) -> None:
    if planned.path.exists():
        add_queries(load_spec_file(planned.path, may_be_empty=True), entries)
        return
    head = planned.spec.model_dump(include={"agent", "adapter", "baseline_dir"})
    text = fill("spec.yaml", head=head, queries=entries, tools=[], starters=False, scenarios=False)
    write_atomically(planned.path, text)
