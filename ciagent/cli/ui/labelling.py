"""Blind labelling, the list of one's own labels, and saving a label from any page."""

from dataclasses import replace

import msgspec
from starlette.responses import Response

from ciagent.audit.assess import assess
from ciagent.audit.audit_judge import build_report, load_evidence
from ciagent.audit.label_files import SHEET_ID_PREFIX, sheet_id
from ciagent.audit.labelling import draw_answers, read_queue, task_of_label
from ciagent.audit.options import TABLE_LABELS
from ciagent.audit.result import Audit
from ciagent.audit.verdict import Verdict
from ciagent.cli.ui.label_controls import LabelControls
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.subjects import SubjectChoice
from ciagent.cli.ui.web import PAGE_SIZE, Fields, Pager, go_to, one_of, pick, whole_number
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.scale import Rating, ScaleKind
from ciagent.report.html.audit import audit_page
from ciagent.report.html.page import Page
from ciagent.store.labelling import LabelTarget, answers_by_hash, own_labels, set_label

_MAX_DRAW = 500
_CLEARED = "none"
# The first of these that suits the judge's scale is the headline, under its short name.
_HEADLINES = {"cohens_kappa": "κ", "weighted_kappa": "Weighted κ", "spearman": "ρ", "auc": "AUC"}


def queue(project: UiProject, fields: Fields) -> Page:
    choice = SubjectChoice(project, fields)
    subject, options = choice.chosen, choice.options(choice.chosen)
    loaded = load_evidence(project.store, options)
    found = subject.own_evidence(loaded.judges)
    task = choice.task(subject, found)
    queued = read_queue(project.store, found, options, loaded.scope, task.target, project.rater)
    controls = LabelControls(project, (each.answer.trace_id for each in queued.answers))
    context = {
        "queue": queued,
        "cards": [(each, controls.of(each.answer.trace_id, task)) for each in queued.answers],
        "task": task,
        "replaces": found.label_name not in (None, task.target.name),
        "joins": found.label_name == TABLE_LABELS,
        "rater": project.rater,
        "largest": _MAX_DRAW,
    }
    return Page("Label", "label.html", context | choice.context)


def draw(project: UiProject, fields: Fields) -> Response:
    choice = SubjectChoice(project, fields)
    size = whole_number(fields, "size", 30, _MAX_DRAW)
    subject, options = choice.chosen, replace(choice.options(choice.chosen), keep_answers=True)
    found = subject.own_evidence(load_evidence(project.store, options).judges)
    if found.failure or not found.evidence.rated.any():
        audit = assess(found, options)
        raise CiagentError(" ".join(audit.reasons), hint=audit.next_step)
    draw_answers(project.store, found, choice.task(subject, found).target, size)
    return go_to("/label", of=subject.key, dataset=subject.dataset, name=fields.get("name"))


def label(project: UiProject, fields: Fields) -> Response:
    target, key = _target(fields), fields.get("id", "")
    rating = None if "clear" in fields else _rating(fields, target)
    with project.store.write() as db:
        matching = answers_by_hash(db, key.removeprefix(SHEET_ID_PREFIX))
        trace_id = pick({sheet_id(each): each for each in matching}, key, "answer")
        set_label(db, trace_id, target, project.rater, rating, fields.get("note", "").strip())
    return Response(status_code=204)


def _target(fields: Fields) -> LabelTarget:
    if "target" not in fields:
        return LabelTarget(fields.get("name") or TABLE_LABELS)
    try:
        return msgspec.json.decode(fields["target"], type=LabelTarget)
    except msgspec.DecodeError as error:
        hint = "Load the page again."
        raise CiagentError(f"the form does not say what is rated: {error}", hint=hint) from None


def _rating(fields: Fields, target: LabelTarget) -> Rating | None:
    if target.scale.kind is not ScaleKind.BINARY:
        return target.scale.read(fields.get("label", ""))
    given = one_of(fields, "label", (_CLEARED, Status.PASS, Status.FAIL))
    return None if given == _CLEARED else Rating(Status(given))


def mine(project: UiProject, fields: Fields) -> Page:
    pager = Pager("/labels", fields)
    with project.store.read() as db:
        pager.total, rows = own_labels(db, project.rater, pager.start, PAGE_SIZE)
    controls = LabelControls(project, (given.trace_id for given, _ in rows))
    listed = [
        (given, row, controls.of(given.trace_id, task_of_label(project.store, given)))
        for given, row in rows
    ]
    context = {"pager": pager, "labels": listed, "rater": project.rater}
    return Page("Your labels", "own_labels.html", context)


def result(project: UiProject, fields: Fields) -> Page:
    choice = SubjectChoice(project, fields)
    options = choice.options(choice.chosen)
    loaded = load_evidence(project.store, options)
    found = choice.chosen.own_evidence(loaded.judges)
    report = build_report(replace(loaded, judges=[found]), options)
    if report.verdict is Verdict.ERROR and found.failure:
        raise CiagentError(found.failure[0], hint=found.failure[1])
    page = audit_page(Audit(report))
    shown = {plot.reading.limits.key: plot.reading.estimate for plot in page.context["plots"]}
    key = next(key for key in _HEADLINES if key in shown)
    context = {
        "figure_name": _HEADLINES[key],
        "figure": shown[key],
        "compared": int((found.evidence.has_label & found.evidence.rated).sum()),
        "largest": _MAX_DRAW,
    }
    return Page("Agreement", "agreement.html", {**page.context, **context, **choice.context})
