"""Where a person is in the UI. It is all in the address, so that Back and reloading keep it."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import URL, QueryParams
from starlette.requests import Request
from starlette.responses import Response

_ACROSS_TABS = ("of", "dataset")
# report.js writes these into the address.
_WITHIN_A_PAGE = ("list", "find")


@dataclass(frozen=True)
class Place:
    tab: str = ""
    path: str = ""
    query: QueryParams = field(default_factory=QueryParams)
    is_form: bool = False

    @classmethod
    def of(cls, request: Request, tab: str) -> "Place":
        """The place of a posted form is the page that it was sent from."""
        if request.method != "POST":
            return cls(tab, request.url.path, request.query_params)
        page = urlsplit(request.headers.get("referer", ""))
        return cls(tab, page.path, QueryParams(page.query), is_form=True)

    @property
    def carried(self) -> dict[str, str]:
        """The chosen judge and dataset, which every link passes on."""
        return self._fields(_ACROSS_TABS)

    def carried_in(self, response: Response) -> Response:
        """Add the fields of this place to a redirect that does not give its own."""
        if "location" in response.headers:
            to = URL(response.headers["location"])
            fields = self.carried | (self._fields(_WITHIN_A_PAGE) if to.path == self.path else {})
            given = QueryParams(to.query)
            if missing := {name: value for name, value in fields.items() if name not in given}:
                response.headers["location"] = str(to.include_query_params(**missing))
        return response

    def _fields(self, names: tuple[str, ...]) -> dict[str, str]:
        return {name: self.query[name] for name in names if self.query.get(name)}
