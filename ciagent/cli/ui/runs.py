"""Past runs."""

import re
from functools import partial

from starlette.responses import HTMLResponse, Response

from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import PAGE_SIZE, Fields, Pager
from ciagent.report.html.page import Page, standalone
from ciagent.report.run.reports import stored_report
from ciagent.run.history import background_of
from ciagent.run.stored import LATEST
from ciagent.store.browse import list_run_page
from ciagent.workflows.stored_runs import load_stored_run


def listing(project: UiProject, fields: Fields) -> Page:
    pager = Pager("/runs", fields)
    context: dict[str, object] = {"pager": pager, "rows": []}
    if project.store.exists():
        with project.store.read() as db:
            pager.total, context["rows"] = list_run_page(db, pager.start, PAGE_SIZE)
    return Page("Runs", "runs.html", context)


def show(project: UiProject, fields: Fields) -> Page:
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
