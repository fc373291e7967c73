"""Shows what the screen found as a page."""

from ciagent.mine.screen import Screening
from ciagent.report.html.mine import passages_of
from ciagent.report.html.page import Page
from ciagent.report.screen import describe_missing_sources, next_step


def screening_page(screening: Screening) -> Page:
    kb = screening.kb
    context = {"screening": screening, "kb": kb, "passages": passages_of(kb) if kb else {}}
    missing = describe_missing_sources(screening) if screening.without_sources else None
    advice = {"missing_sources": missing, "next_step": next_step(screening).replace("`", "")}
    return Page("Screened answers", "screening.html", context | advice)
