"""Finding the installed importers and sources."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.ingest.plugin.importer import Importer
from ciagent.ingest.plugin.source import Source

_T = TypeVar("_T")


@cache
def importers() -> dict[str, Importer]:
    """The importers in the order they are tried. Third parties' come first, to override ours."""
    points = sorted(
        entry_points(group="ciagent.importers"),
        key=lambda point: (point.module.startswith("ciagent_importers."), point.name),
    )
    if not points:
        raise CiagentError("no importers are installed", hint="Install ciagent with pip.")
    loaded = [(point.name, _load(point, Importer)) for point in points]
    return dict(sorted(loaded, key=lambda entry: entry[1].last_resort))


def source(name: str) -> Source:
    points = entry_points(group="ciagent.sources")
    if name not in points.names:
        hint = did_you_mean(name, points.names) or f"There are: {', '.join(sorted(points.names))}."
        raise CiagentError(f"there is no source named {name!r}", hint=hint)
    return _load(points[name], Source)


def _load(point: EntryPoint, expected: type[_T]) -> _T:
    try:
        plugin = point.load()
    except Exception as error:  # a third party's module may raise anything
        cause = f"{type(error).__name__}: {error}"
    else:
        if isinstance(plugin, expected):
            return plugin
        cause = f"it is not a ciagent.importer.{expected.__name__}"
    raise CiagentError(
        f"the plug-in {point.name!r} ({point.value}) cannot be loaded: {cause}",
        hint="Upgrade or uninstall it.",
    )
