"""The answers that the screen flagged, and those that it ranks as most suspect."""

from ciagent.cli.ui.label_controls import LabelControls
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.subjects import SubjectChoice
from ciagent.cli.ui.web import PAGE_SIZE, Fields, Pager, one_of
from ciagent.report.html.page import Page
from ciagent.store import browse, findings
from ciagent.store.passages import find_passages


def listing(project: UiProject, fields: Fields) -> Page:
    dataset, pager = fields.get("dataset", ""), Pager("/findings", fields)
    unlabelled_by = project.rater if fields.get("left") else None
    with project.store.read() as db:
        counts = findings.count_findings(db, dataset)
        # The first list that has answers is the default.
        which = one_of(fields, "list", sorted(counts.sizes, key=lambda k: not counts.sizes[k]))
        pager.total, rows = findings.finding_page(
            db, which, dataset, unlabelled_by, pager.start, PAGE_SIZE
        )
        trace_ids = [row["trace_id"] for row in rows]
        failures = findings.screen_failures(db, trace_ids)
        passages, datasets = find_passages(db, ()), browse.trace_choices(db)["dataset"]
    choice, controls = SubjectChoice(project, fields), LabelControls(project, trace_ids)
    for row in rows:
        row["failures"], row["control"] = failures[row["trace_id"]], None
        if project.takes_labels:
            row["control"] = controls.of(row["trace_id"], choice.task_on(row["dataset"]))
    context = {
        "counts": counts,
        "which": which,
        "rows": rows,
        "pager": pager,
        "dataset": dataset,
        "datasets": datasets,
        "only_left": bool(unlabelled_by),
        "passages": passages,
        "changed": project.changed_lines(o for found in failures.values() for o in found),
    }
    return Page("Findings", "findings.html", context)
