"""The audits that are stored, and the page of one of them."""

from ciagent.audit.history import list_audits, load_past_audit
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import PAGE_SIZE, Fields, Pager
from ciagent.report.html.audit import audit_page
from ciagent.report.html.page import Page


def listing(project: UiProject, fields: Fields) -> Page:
    audits, pager = list_audits(project.store), Pager("/audits", fields)
    pager.total = len(audits)
    shown = audits[pager.start : pager.start + PAGE_SIZE]
    return Page("Past audits", "past_audits.html", {"pager": pager, "audits": shown})


def show(project: UiProject, fields: Fields) -> Page:
    return audit_page(load_past_audit(project.store, fields.get("id") or ""))
