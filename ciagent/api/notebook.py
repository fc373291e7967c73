"""Makes the results of the public functions show themselves as their report in a notebook."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def displayed(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    @wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result = function(*args, **kwargs)
        # Set on the instance, because the result's class may not import its report.
        object.__setattr__(result, "_repr_html_", partial(_as_html, result))
        return result

    return call


def _as_html(result: object) -> str:
    from ciagent import mine
    from ciagent.audit.align.result import Alignment
    from ciagent.audit.result import Audit
    from ciagent.audit.trend.result import Trend
    from ciagent.report.align import alignment_page
    from ciagent.report.html import mine as mining_pages
    from ciagent.report.html.audit import audit_fragment
    from ciagent.report.html.page import Page, notebook_frame
    from ciagent.report.html.screen import screening_page
    from ciagent.report.trend import trend_page

    if isinstance(result, Audit):
        return audit_fragment(result)
    pages: dict[type, Callable[[Any], Page]] = {
        Alignment: alignment_page,
        Trend: trend_page,
        mine.Screening: screening_page,
        mine.Mining: mining_pages.mining_page,
        mine.Staleness: mining_pages.staleness_page,
        mine.FactListing: mining_pages.facts_page,
    }
    page_of = next(page for kind, page in pages.items() if isinstance(result, kind))
    return notebook_frame(page_of(result))
