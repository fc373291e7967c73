"""Searching the traces, and one trace as a conversation and a tree of spans."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ciagent.audit.failing import (
    FAILING,
    failing_in_audits,
    failing_spec_checks,
    with_spec_outcomes,
)
from ciagent.audit.labelling import task_of_label
from ciagent.cli.ui.label_controls import LabelControls
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.subjects import SubjectChoice
from ciagent.cli.ui.web import PAGE_SIZE, Fields, NotFoundError, Pager, one_of, pick
from ciagent.core.context import history_from_column
from ciagent.core.errors import CiagentError
from ciagent.core.trace import Span
from ciagent.report.html.page import Page
from ciagent.store import browse
from ciagent.store.passages import find_passages
from ciagent.store.turns import read_turns

_TURNS_AROUND = 20
_MAX_TERMS = 20
_TERM = re.compile(r'["“”]([^"“”]*)["“”]|([^\s"“”]+)')
_TROUBLES = ("", "error", "check", "judge", "label")


def search_terms(typed: str) -> list[str]:
    """The words and the quoted phrases of a search."""
    terms = (" ".join((phrase or word).split()) for phrase, word in _TERM.findall(typed))
    return list(filter(None, terms))[:_MAX_TERMS]


def search(project: UiProject, fields: Fields) -> Page:
    trouble, pager = one_of(fields, "trouble", _TROUBLES), Pager("/traces", fields)
    wanted = browse.TraceSearch(
        terms=search_terms(fields.get("q", "")),
        dataset=fields.get("dataset", ""),
        model=fields.get("model", ""),
        tool=fields.get("tool", ""),
        trouble=trouble,
        order=one_of(fields, "order", browse.ORDERS),
    )
    context: dict[str, object] = {"search": wanted, "pager": pager, "typed": fields.get("q", "")}
    context |= {"rows": [], "choices": {"dataset": []}, "subjects": [], "chosen": None}
    if not project.store.exists():
        return Page("Traces", "traces.html", context)
    if trouble == "check":
        wanted = replace(wanted, among=failing_spec_checks(project.store, project.spec_file()))
    elif trouble in FAILING:
        choice = SubjectChoice(project, fields, one_criterion=False)
        here = [each for each in choice.offered if wanted.dataset in ("", each.dataset)]
        chosen = choice.named and choice.on(wanted.dataset or None)
        if chosen or trouble == "judge":
            every = (each for each in here if not (each.is_version or each.has_criteria))
            audits = map(choice.options, [chosen] if chosen else every)
            among = failing_in_audits(project.store, audits, trouble)
            wanted = replace(wanted, trouble="", among=among)
        context |= {"subjects": here, "chosen": chosen}
    with project.store.read() as db:
        pager.total, context["rows"] = browse.find_traces(db, wanted, pager.start, PAGE_SIZE)
        context["choices"] = browse.trace_choices(db)
    return Page("Traces", "traces.html", context)


def show(project: UiProject, fields: Fields) -> Page:
    trace_id = fields.get("id", "")
    with project.store.read() as db:
        record = browse.read_trace(db, trace_id)
        if record is None:
            raise NotFoundError("there is no such trace")
        place = record.session.index(trace_id)
        first = max(0, place - _TURNS_AROUND)
        near = record.session[first : place + _TURNS_AROUND + 1]
        turns = read_turns(db, near, steps=False) | read_turns(db, [trace_id])
    row, outcomes, spec_file = record.row, record.outcomes, None
    context: dict[str, object] = {"controls_here": [], "subjects": [], "problem": None}
    try:
        if row["source"] != "mock":
            spec_file = project.spec_file()
            outcomes = with_spec_outcomes(outcomes, row["question"], row["answer"], spec_file)
            context |= _labelling(project, fields, trace_id, row["dataset"] or row["source"])
    except CiagentError as error:  # the trace can be read even so
        context["problem"] = error
    passages = {}
    if any(outcome.source for outcome in outcomes):
        queries = spec_file.spec.queries if spec_file else ()
        with project.store.read() as db:
            passages = find_passages(db, (query.model_dump() for query in queries))
    context |= {
        "record": record,
        "turn": turns[trace_id],
        "turns": list(enumerate((turns[key] for key in near), first + 1)),
        "history": history_from_column(row["history"]) if place == 0 else (),
        "tree": span_tree(turns[trace_id].spans),
        "outcomes": outcomes,
        "passages": passages,
        "changed": project.changed_lines(outcomes),
    }
    return Page("Trace", "trace.html", context)


def _labelling(
    project: UiProject, fields: Fields, trace_id: str, dataset: str
) -> dict[str, object]:
    """A control for the chosen judge's question, and one for each other label of the rater."""
    if not project.takes_labels:
        return {}
    choice, controls = SubjectChoice(project, fields), LabelControls(project, [trace_id])
    tasks = [choice.task_on(dataset)]
    asked = tasks[0].target.name, tasks[0].target.criterion
    others = (own for own in controls.own_labels(trace_id) if (own.name, own.criterion) != asked)
    tasks += [task_of_label(project.store, own) for own in others]
    return {
        "controls_here": [controls.of(trace_id, task) for task in tasks],
        "subjects": [each for each in choice.offered if each.dataset == dataset],
        "chosen": choice.on(dataset),
    }


def span(project: UiProject, fields: Fields) -> Page:
    with project.store.read() as db:
        turn = pick(read_turns(db, [fields.get("trace", "")]), fields.get("trace"), "trace")
    found = pick({each.span_id: each for each in turn.spans}, fields.get("id"), "span")
    return Page("Span", "span.html", {"span": found})


@dataclass(frozen=True)
class Branch:
    span: Span
    depth: int
    duration_ms: float | None
    bar: tuple[float, float] | None
    """Its start and its length, in per cent of the trace's time."""


def span_tree(spans: Sequence[Span]) -> list[Branch]:
    """Each span once, below its parent. One whose parent is missing, or is below it, is a root."""
    children = defaultdict(list)
    for each in spans:
        children[each.parent_id].append(each)
    known = {each.span_id for each in spans}
    times = [at for each in spans for at in (each.started_us, each.ended_us) if at is not None]
    began, lasted = min(times, default=0), max(times, default=0) - min(times, default=0)
    tree: dict[str, Branch] = {}
    for root in sorted(spans, key=lambda each: each.parent_id in known):
        waiting = [(root, 0)]
        while waiting:
            each, depth = waiting.pop()
            if each.span_id not in tree:
                tree[each.span_id] = _branch(each, depth, began, lasted)
                waiting += [(child, depth + 1) for child in reversed(children[each.span_id])]
    return list(tree.values())


def _branch(span: Span, depth: int, began: int, lasted: int) -> Branch:
    if span.started_us is None or span.ended_us is None or not lasted:
        return Branch(span, depth, None, None)
    took = max(0, span.ended_us - span.started_us)
    bar = (round(100 * (span.started_us - began) / lasted, 2), round(100 * took / lasted, 2))
    return Branch(span, depth, took / 1000, bar)
