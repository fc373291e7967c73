"""The routes, and the frame around every view."""

import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from ciagent.cli.ui import (
    alignments,
    audits,
    checks,
    findings,
    labelling,
    past_audits,
    runs,
    simulations,
    staged,
    traces,
)
from ciagent.cli.ui.guard import Guard
from ciagent.cli.ui.place import Place
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields, NotFoundError, address, go_to
from ciagent.core.errors import CiagentError, RefusedError, unexpected_error
from ciagent.report.html.page import STATIC, Page, environment

View = Callable[[UiProject, Fields], Page | Response]

_HERE = Path(__file__).parent
_LARGEST_FORM = 1 << 20
# tab -> "METHOD path" -> view. A tab leads to the first of its paths.
_TABS: dict[str, dict[str, View]] = {
    "Traces": {"GET /traces": traces.search, "GET /trace": traces.show, "GET /span": traces.span},
    "Findings": {"GET /findings": findings.listing},
    "Audit": {
        "GET /audit": audits.audit,
        "GET /trend": audits.trend,
        "GET /alignment": alignments.show,
        "GET /audits": past_audits.listing,
        "GET /audits/past": past_audits.show,
    },
    "Label": {
        "GET /label": labelling.queue,
        "POST /label": labelling.label,
        "POST /label/draw": labelling.draw,
        "GET /label/result": labelling.result,
        "GET /labels": labelling.mine,
    },
    "Checks": {"GET /checks": checks.review, "POST /checks": checks.decide},
    "Simulate": {
        "GET /simulate": simulations.scenarios,
        "POST /simulate": simulations.start,
        "GET /simulation": simulations.watch,
        "POST /simulation/stop": simulations.stop,
    },
    "Runs": {"GET /runs": runs.listing, "GET /run": runs.show, "GET /run/file": runs.download},
    "Staged": {
        "GET /staged": staged.listing,
        "GET /staged/failure": staged.show,
        "POST /staged/promote": staged.promote,
    },
}
_LINKS = {tab: next(iter(views)).split()[1] for tab, views in _TABS.items()}
_SUBTABS = {
    "Audit": {
        "Audit": "/audit",
        "Trend": "/trend",
        "Alignment": "/alignment",
        "Past audits": "/audits",
    },
    "Label": {"Queue": "/label", "Your labels": "/labels", "Agreement": "/label/result"},
}


def make_app(project: UiProject, token: str, port: int) -> Starlette:
    # A process has one lock on a file, which the first of two connections to close would release.
    one_at_a_time = threading.Lock()

    def respond(view: View, place: Place, fields: Fields) -> Response:
        try:
            with one_at_a_time:
                if place.path in _LINKS.values() and not place.is_form and project.is_empty:
                    return _framed(Page("Welcome", "welcome.html", {}), place)
                answer = view(project, fields)
            return (
                place.carried_in(answer) if isinstance(answer, Response) else _framed(answer, place)
            )
        except CiagentError as error:
            return _problem(error, place)
        except Exception as error:
            if os.environ.get("CIAGENT_DEBUG"):
                raise
            return _problem(unexpected_error(error), place, 500)

    def route(tab: str, line: str, view: View) -> Route:
        async def endpoint(request: Request) -> Response:
            fields = await _fields(request)
            if fields is None:
                return PlainTextResponse("The form is too large.", 413)
            return await run_in_threadpool(respond, view, Place.of(request, tab), fields)

        method, path = line.split()
        return Route(path, endpoint, methods=[method])

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        if project.launch:
            project.launch.stop()

    routes = [route(tab, *each) for tab, views in _TABS.items() for each in views.items()]
    routes += [
        Route("/", lambda _: go_to("/traces")),
        Route("/simulation/progress", lambda _: simulations.progress(project)),
        _bundle("/ui.css", "text/css", STATIC / "report.css", _HERE / "static" / "ui.css"),
        _bundle("/ui.js", "text/javascript", STATIC / "report.js", _HERE / "static" / "ui.js"),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, token=token, port=port)],
        exception_handlers={
            404: lambda *_: _problem(NotFoundError("there is no such page"), Place())
        },
        lifespan=lifespan,
    )


async def _fields(request: Request) -> Fields | None:
    if request.method != "POST":
        return request.query_params
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LARGEST_FORM:
            return None
    return Fields(body)


def _bundle(path: str, media_type: str, *files: Path) -> Route:
    content = b"".join(map(Path.read_bytes, files))
    return Route(path, lambda _: Response(content, media_type=media_type))


def _framed(page: Page, place: Place, status: int = 200) -> Response:
    """A view's context may hold `carried`, which replaces the fields that every link passes on."""
    frame = environment(_HERE / "templates").get_template("frame.html")
    carried = page.context.get("carried", place.carried)
    with_carried = partial(address, **carried)
    links = {"address": with_carried, "link": lambda kind, key: with_carried(f"/{kind}", id=key)}
    tabs = {
        "tabs": _LINKS,
        "subtabs": _SUBTABS.get(place.tab, {}),
        "place": place,
        "carried": carried,
    }
    return HTMLResponse(frame.render({**page.context, **links, **tabs}, page=page), status)


def _problem(error: CiagentError, place: Place, status: int = 400) -> Response:
    status = {NotFoundError: 404, RefusedError: 409}.get(type(error), status)
    page = Page(place.tab or "Not found", "problem.html", {"error": error})
    if isinstance(error, NotFoundError):  # the judge in the address may be what was not found
        page = replace(page, context={"error": error, "carried": {}})
    return _framed(page, place, status)
