"""A judge's audit and trend, computed from the stored verdicts. No judge is ever asked."""

from dataclasses import replace

from ciagent.audit.audit_judge import run_audit
from ciagent.audit.history import load_past_audit
from ciagent.audit.options import PERIODS
from ciagent.audit.result import Audit
from ciagent.audit.trend.compute_trend import compute_trend
from ciagent.audit.verdict import Verdict
from ciagent.cli.ui.label_controls import LabelControls
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.subjects import SubjectChoice
from ciagent.cli.ui.web import Fields, one_of
from ciagent.core.errors import CiagentError
from ciagent.report.html.audit import audit_page
from ciagent.report.html.page import Page
from ciagent.report.trend import trend_page
from ciagent.store.audit import ScoreLevel


def audit(project: UiProject, fields: Fields) -> Page:
    choice = SubjectChoice(project, fields, one_criterion=False)
    subject = choice.chosen
    result, why_saved = _computed_or_saved(project, choice)
    page = audit_page(result)
    found = next((j for j in result.loaded.judges if j.judge.title == result.report.title), None)
    task = controls = None
    if found and found.judge.level is ScoreLevel.ANSWER and project.takes_labels:
        task = choice.task(subject, found)
        listed = (each.details.answer.trace_id for each in page.context["answers"])
        controls = LabelControls(project, listed)
    # The links to label lead to the criterion that the page is about.
    parts = (each for each in choice.offered if each.is_part_of(subject))
    shown = next((each for each in parts if each.criterion == result.report.criterion), subject)
    context = {
        "why_saved": why_saved,
        "command": subject.command("judge-audit") + project.flags(),
        "task": task,
        "controls_for": controls,
        "label_of": shown.key,
    }
    return Page(page.title, "audited.html", {**page.context, **context, **choice.context})


def _computed_or_saved(project: UiProject, choice: SubjectChoice) -> tuple[Audit, str | None]:
    """The audit as it stands today, or else its last saved report and the reason for that."""
    last = choice.chosen.last_audit
    try:
        result = run_audit(project.store, replace(choice.options(choice.chosen), keep_answers=True))
    except CiagentError as error:
        if last is None:
            raise
        cause = f"{error.file}: {error.cause}" if error.file else error.cause
    else:
        if last is None or result.verdict is not Verdict.ERROR:
            return result, None
        cause = " ".join(result.report.reasons)
    return load_past_audit(project.store, last.audit_id), cause.rstrip(".")


def trend(project: UiProject, fields: Fields) -> Page:
    choice, by = SubjectChoice(project, fields), one_of(fields, "by", PERIODS)
    subject = choice.chosen.for_trend(by)
    context = {"by": by, "periods": PERIODS, **choice.context}
    try:
        page = trend_page(compute_trend(project.store, choice.options(subject)))
    except CiagentError as error:  # another judge or period may have a trend, so the pickers stay
        return Page("Trend", "trend_tab.html", context | {"error": error})
    context |= {"error": None, "command": subject.command("trend") + project.flags()}
    return Page(page.title, "trend_tab.html", {**page.context, **context})
