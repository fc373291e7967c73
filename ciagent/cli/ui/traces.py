"""Searching the traces, and one trace as a conversation and a tree of spans."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import PAGE_SIZE, Fields, NotFoundError, Pager, one_of, pick
from ciagent.core.trace import Span
from ciagent.report.html.page import Page
from ciagent.store import browse
from ciagent.store.passages import find_passages
from ciagent.store.turns import read_turns

_TURNS_AROUND = 20
_MAX_WORDS = 20


def search(project: UiProject, fields: Fields) -> Page:
    wanted = browse.TraceSearch(
        words=" ".join(fields.get("q", "").split()[:_MAX_WORDS]),
        dataset=fields.get("dataset", ""),
        model=fields.get("model", ""),
        tool=fields.get("tool", ""),
        trouble=one_of(fields, "trouble", ["", *browse.TROUBLES]),
        order=one_of(fields, "order", browse.ORDERS),
    )
    pager = Pager("/traces", fields)
    context = {"search": wanted, "pager": pager, "rows": [], "choices": {"dataset": []}}
    if project.store.exists():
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
        cited = any(outcome.source for outcome in record.outcomes)
        passages = find_passages(db, ()) if cited else {}
    context = {
        "record": record,
        "turn": turns[trace_id],
        "turns": list(enumerate((turns[key] for key in near), first + 1)),
        "tree": span_tree(turns[trace_id].spans),
        "passages": passages,
    }
    return Page("Trace", "trace.html", context)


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
