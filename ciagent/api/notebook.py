"""The public forms of the jobs whose results show themselves as a page in a notebook."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

import ciagent.mine as mine
from ciagent.api import align
from ciagent.audit.align.result import Alignment
from ciagent.mine import job, screen

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _displayed(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    @wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result = function(*args, **kwargs)
        # Set on the instance, because the result's class may not import its report.
        object.__setattr__(result, "_repr_html_", partial(_as_html, result))
        return result

    return call


def _as_html(result: object) -> str:
    from ciagent.report.align import alignment_page
    from ciagent.report.html import mine as mining_pages
    from ciagent.report.html.page import Page, notebook_frame
    from ciagent.report.html.screen import screening_page

    pages: dict[type, Callable[[Any], Page]] = {
        Alignment: alignment_page,
        mine.Screening: screening_page,
        mine.Mining: mining_pages.mining_page,
        mine.Staleness: mining_pages.staleness_page,
        mine.FactListing: mining_pages.facts_page,
    }
    return notebook_frame(pages[type(result)](result))


align_judge = _displayed(align.align_judge)
mine_checks = _displayed(job.mine_checks)
screen_answers = _displayed(screen.screen_answers)
