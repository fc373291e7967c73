"""One result in every output format that it has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from ciagent.report.html.page import Page


@dataclass(frozen=True)
class Report:
    """Each format is a function, so that only the one asked for is computed."""

    console: "Callable[[Console], None]"
    document: Callable[[], object]
    """Returns what `--format json` prints."""
    page: "Callable[[], Page] | None" = None
    texts: Mapping[str, Callable[[], str]] = field(default_factory=dict)
    """Other formats by name, such as `junit`. `github` gives the annotations."""
    step_summary: Callable[[], str] | None = None
    """Markdown for GitHub Actions. Only a command that acts as a gate has it."""
