"""Every format in which an audit can be shown."""

from functools import partial
from typing import TYPE_CHECKING

from ciagent.audit.result import Audit
from ciagent.report.audit import ci
from ciagent.report.formats import Report

if TYPE_CHECKING:
    from rich.console import Console

    from ciagent.report.html.page import Page


def audit_report(audit: Audit, *, is_gate: bool = True) -> Report:
    """A past audit is not a gate, so it writes no step summary in GitHub Actions."""

    def console(terminal: "Console") -> None:
        from ciagent.report.audit.console import render_audit

        render_audit(audit, terminal)

    def page() -> "Page":
        from ciagent.report.html.audit import audit_page

        return audit_page(audit)

    texts = {"junit": partial(ci.junit_xml, audit), "github": partial(ci.annotations, audit)}
    summary = partial(ci.step_summary, audit) if is_gate else None
    return Report(console, audit.to_json, page, texts, summary)
