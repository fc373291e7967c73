"""The seam between the import pipeline and a service that it pulls from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Window:
    """Times in UTC."""

    since: datetime
    until: datetime
    horizon: datetime
    """How far back earlier pulls went: traces from then on may have gained scores."""


@dataclass(frozen=True)
class Feed:
    """One project at one service."""

    name: str
    """Tells it from every other feed. It is stored and shown, so it holds no secret."""
    records: Callable[[Window], Iterable[dict[str, Any]]]
    """What an importer would find in a file. Raises `CiagentError` if the service fails."""


@dataclass(frozen=True)
class Source:
    """The object that an entry point in the group `ciagent.sources` names."""

    connect: Callable[[str | None], Feed]
    """Given `--project`."""
