"""Past runs."""

import re

from starlette.responses import HTMLResponse, Response

from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import PAGE_SIZE, Fields, Pager
from ciagent.report.html.page import Page, standalone
from ciagent.report.stored import load_report
from ciagent.run.stored import LATEST
from ciagent.store.browse import list_run_page


def listing(project: UiProject, fields: Fields) -> Page:
    pager = Pager("/runs", fields)
    context: dict[str, object] = {"pager": pager, "rows": []}
    if project.store.exists():
        with project.store.read() as db:
            pager.total, context["rows"] = list_run_page(db, pager.start, PAGE_SIZE)
    return Page("Runs", "runs.html", context)


def show(project: UiProject, fields: Fields) -> Page:
    page = load_report(project.store, fields.get("id") or LATEST).page()
    return Page(page.title, "stored_run.html", {**page.context, "report_template": page.template})


def download(project: UiProject, fields: Fields) -> Response:
    report = load_report(project.store, fields.get("id") or LATEST)
    name = re.sub(r"[^A-Za-z0-9-]+", "-", report.run.run_id)
    saved_as = {"Content-Disposition": f'attachment; filename="ciagent-{name}.html"'}
    return HTMLResponse(standalone(report.page()), headers=saved_as)
