"""A page, and the self-contained file around it."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from ciagent.core.version import __version__
from ciagent.report.html import text
from ciagent.report.terminal import count, excerpt

if TYPE_CHECKING:
    from jinja2 import Environment

STATIC = Path(__file__).parent / "static"


@dataclass(frozen=True)
class Page:
    title: str
    template: str
    context: Mapping[str, Any]


@cache
def environment(*more_templates: Path) -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    from ciagent.report.run.sentences import percent

    jinja = Environment(
        loader=FileSystemLoader([Path(__file__).parent / "templates", *more_templates]),
        autoescape=True,
        finalize=text.finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= text.FILTERS | {"percent": percent, "counted": count, "excerpt": excerpt}
    jinja.globals |= {"version": __version__, "link": None}
    return jinja


def standalone(page: Page) -> str:
    """The page as one file. Its security policy allows only our own style and script."""
    style, script = ((STATIC / name).read_text("utf-8") for name in ("report.css", "report.js"))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    frame = environment().get_template("file.html")
    return frame.render(
        page.context, page=page, policy=policy, style=Markup(style), script=Markup(script)
    )


def notebook_frame(page: Page) -> str:
    """The page inside a frame, which keeps its style apart from a notebook's."""
    frame = Markup('<iframe srcdoc="{}" style="width: 100%; height: 640px; border: 0"></iframe>')
    return str(frame.format(str(standalone(page))))


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
