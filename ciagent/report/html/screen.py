"""Shows what the screen found as a page."""

from ciagent.mine.screen import Screening
from ciagent.report.html.mine import passages_of
from ciagent.report.html.page import Page


def screening_page(screening: Screening) -> Page:
    kb = screening.kb
    context = {"screening": screening, "kb": kb, "passages": passages_of(kb) if kb else {}}
    return Page("Screened answers", "screening.html", context)
