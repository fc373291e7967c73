"""The stored results of `judge-align`."""

from ciagent.audit.align.history import list_alignments
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields, pick
from ciagent.report.align import alignment_page
from ciagent.report.html.page import Page


def show(project: UiProject, fields: Fields) -> Page:
    """The newest alignment, or the one that `id` names, above a list of them all."""
    stored = {each.alignment_id: each for each in list_alignments(project.store)}
    if not stored:
        return Page("Alignment", "alignments.html", {"alignments": []})
    shown = pick(stored, fields.get("id") or next(iter(stored)), "alignment")
    page = alignment_page(shown.result)
    context = {**page.context, "alignments": list(stored.values()), "shown": shown}
    return Page(page.title, "alignments.html", context)
