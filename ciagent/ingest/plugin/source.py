"""The interface between the import pipeline and a service that it pulls from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Window:
    """The records to fetch. Times are in UTC."""

    since: datetime
    until: datetime
    horizon: datetime
    """How far back earlier pulls went: traces from then on may have gained scores."""
    environments: tuple[str, ...] = ()
    """The environments to fetch, if the user named any."""


@dataclass(frozen=True)
class Feed:
    """One project at one service."""

    name: str
    """A unique name. It is stored and shown, so it must not contain a secret."""
    records: Callable[[Window], Iterable[dict[str, Any]]]
    """Yields records as an export would hold them. Raises `CiagentError` if the service fails."""


@dataclass(frozen=True)
class Source:
    """The object that an entry point in the group `ciagent.sources` names."""

    connect: Callable[[str | None], Feed]
    """Receives the value of `--project`."""
    has_environments: bool = False
    """Whether the service's records can be filtered with `--environment`."""
