"""What views share: reading a request's fields, linking, and paging."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.responses import RedirectResponse

from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError

Fields = QueryParams
"""The fields of a query string or of a posted form."""

_T = TypeVar("_T")
PAGE_SIZE = 50


class NotFoundError(CiagentError):
    pass


def address(path: str, /, **fields: object) -> str:
    """Ids go into the query, since they may hold any character."""
    query = urlencode({name: value for name, value in fields.items() if value})
    return f"{path}?{query}" if query else path


def go_to(path: str, **fields: object) -> RedirectResponse:
    return RedirectResponse(address(path, **fields), 303)


def key_of(*parts: object) -> str:
    """An id for a form to send back, since a browser may change users' own text."""
    return digest(list(parts))[:16]


def pick(choices: Mapping[str, _T], key: str | None, what: str) -> _T:
    if key is None or key not in choices:
        raise NotFoundError(
            f"there is no such {what}", hint="It may have changed: load the page again."
        )
    return choices[key]


def one_of(fields: Fields, name: str, allowed: Iterable[str]) -> str:
    """The first is the default."""
    options = list(allowed)
    if (value := fields.get(name) or options[0]) not in options:
        raise CiagentError(
            f"{name} is {value!r}", hint=f"Give one of: {', '.join(filter(None, options))}."
        )
    return value


def whole_number(fields: Fields, name: str, default: int, most: int) -> int:
    text = fields.get(name, "").strip() or str(default)
    if not (text.isascii() and text.isdigit() and len(text) < 12 and 1 <= int(text) <= most):
        raise CiagentError(f"{name} is {text!r}", hint=f"Give a whole number from 1 to {most:,}.")
    return int(text)


@dataclass
class Pager:
    path: str
    fields: Fields
    total: int = 0

    @property
    def number(self) -> int:
        return whole_number(self.fields, "page", 1, 10**9)

    @property
    def start(self) -> int:
        return (self.number - 1) * PAGE_SIZE

    @property
    def end(self) -> int:
        return min(self.start + PAGE_SIZE, self.total)

    @property
    def last(self) -> int:
        return max(1, -(-self.total // PAGE_SIZE))

    def link(self, number: int) -> str:
        kept = {name: value for name, value in self.fields.items() if value}
        return f"{self.path}?{urlencode(kept | {'page': number})}"
