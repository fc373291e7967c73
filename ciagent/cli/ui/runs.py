"""Past runs."""

import re
from dataclasses import replace
from functools import partial

from starlette.responses import HTMLResponse, Response

from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import PAGE_SIZE, Fields, Pager
from ciagent.report.html.page import Page, standalone
from ciagent.report.run.reports import stored_report
from ciagent.report.run.sentences import subject
from ciagent.run.history import background_of
from ciagent.run.stored import LATEST
from ciagent.run.unfinished import load_unfinished
from ciagent.store.browse import list_run_page
from ciagent.store.run_lock import is_running
from ciagent.store.runs import Row
from ciagent.workflows.stored_runs import load_stored_run, run_named


def listing(project: UiProject, fields: Fields) -> Page:
    pager = Pager("/runs", fields)
    rows: list[Row] = []
    if project.store.exists():
        with project.store.read() as db:
            pager.total, rows = list_run_page(db, pager.start, PAGE_SIZE)
    for row in rows:
        row["is_running"] = not row["ended_at"] and is_running(project.store, row["run_id"])
    return Page("Runs", "runs.html", {"pager": pager, "rows": rows})


def show(project: UiProject, fields: Fields) -> Page:
    run = run_named(project.store, fields.get("id") or LATEST)
    if run.ended_at is None:
        unfinished = load_unfinished(project.store, run)
        context = {
            "unfinished": unfinished,
            "subject": subject(replace(run, cases=unfinished.cases)),
        }
        return Page(f"Unfinished · {run.name}", "unfinished_run.html", context)
    _, page = _load_page(project, fields)
    return Page(page.title, "stored_run.html", {**page.context, "report_template": page.template})


def download(project: UiProject, fields: Fields) -> Response:
    run_id, page = _load_page(project, fields)
    name = re.sub(r"[^A-Za-z0-9-]+", "-", run_id)
    saved_as = {"Content-Disposition": f'attachment; filename="ciagent-{name}.html"'}
    return HTMLResponse(standalone(page), headers=saved_as)


def _load_page(project: UiProject, fields: Fields) -> tuple[str, Page]:
    stored = load_stored_run(project.store, fields.get("id") or LATEST)
    report = stored_report(stored, partial(background_of, project.store))
    assert report.page
    return stored.run.run_id, report.page()
