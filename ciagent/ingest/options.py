"""The options of an import, and reading them from the text that a user types."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.redact import Redactor
from ciagent.core.scale import Scale, ScaleKind, category_name, parse_score
from ciagent.core.score import Cutoff
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.plugin.roles import ROLES

if TYPE_CHECKING:
    from ciagent.store import Connection

Setting = str | float | Iterable[str | float] | Mapping[str, Any] | None
"""One `[NAME=]VALUE` as on the command line, several of them, or a mapping from name to value."""


@dataclass(frozen=True)
class ImportOptions:
    table: TableOptions = field(default_factory=TableOptions)
    dataset: str | None = None
    redact: bool = False
    redact_patterns: tuple[str, ...] = ()
    redact_key: str = field(default="", repr=False)
    dry_run: bool = False
    strict: bool = False
    workers: int = 1
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers translate the files.

    If the store is a folder, they also merge the rows and write it.
    """
    staging: str | None = None
    """The folder or URL where those workers leave their results."""
    encoding: str | None = None
    """The encoding of text files. If None, it is detected for each file."""
    environments: tuple[str, ...] = ()
    """The Langfuse environments to keep. If empty, all but Langfuse's own are kept."""
    after_merge: "Callable[[Connection], None] | None" = None
    """Called once the input is merged, also in a dry run. `trace_changes` lists its traces."""

    @property
    def expected_columns(self) -> list[str]:
        named = (name for names in self.table.columns.values() for name in names.split("+"))
        return [*ROLES, *named]

    def redactor(self) -> Redactor | None:
        wanted = self.redact or self.redact_patterns
        return Redactor(self.redact_patterns, self.redact_key) if wanted else None


def table_options(
    *,
    column: Setting = None,
    scale: Setting = None,
    pass_values: Setting = None,
    pass_at: Setting = None,
    pass_below: Setting = None,
) -> TableOptions:
    """Reads and checks the options that say what a table's columns and scores mean."""
    at, below = _cutoffs(pass_at, lower_is_better=False), _cutoffs(pass_below, lower_is_better=True)
    for name in at.keys() & below.keys():
        raise CiagentError(
            f"--pass-at and --pass-below are both given for {name or 'all scores'}",
            hint="Give only one, or write each as NAME=NUMBER.",
        )
    scales = {name: Scale.parse(str(text)) for name, text in _by_name(scale)}
    options = TableOptions(_roles(column), at | below, scales, _pass_values(pass_values))
    for name in scales.keys() | options.cutoffs.keys() | options.pass_values.keys():
        _check_pass_rule(options, name)
    return options


def _by_name(setting: Setting) -> Iterator[tuple[str | None, Any]]:
    if isinstance(setting, Mapping):
        yield from setting.items()
    elif setting is not None:
        for given in [setting] if isinstance(setting, str | int | float) else setting:
            name, _, value = str(given).rpartition("=")
            yield name.strip() or None, value


def _roles(column: Setting) -> dict[str, str]:
    if isinstance(column, Mapping):
        column = [f"{role}={name}" for role, name in column.items()]
    roles: dict[str, str] = {}
    for given in [column] if isinstance(column, str | int | float) else column or ():
        role, _, name = (part.strip() for part in str(given).partition("="))
        role = role.lower()
        if not name:
            raise CiagentError(f"--column {given} names no column", hint="Write it as ROLE=NAME.")
        if role not in ROLES:
            hint = did_you_mean(role, ROLES) or f"The roles are: {', '.join(ROLES)}."
            raise CiagentError(f"--column {given}: {role!r} is not a role", hint=hint)
        if roles.setdefault(role, name) != name:
            raise CiagentError(
                f"--column gives the role {role!r} twice",
                hint="Import the file once for each column; its answers are stored only once.",
            )
    return roles


def _cutoffs(setting: Setting, *, lower_is_better: bool) -> dict[str | None, Cutoff]:
    cutoffs = {}
    for name, text in _by_name(setting):
        if (number := parse_score(text)) is None:
            hint = "Write 0.7, or NAME=0.7."
            raise CiagentError(f"the cut-off {text!r} is not a number", hint=hint)
        cutoffs[name] = Cutoff(number, lower_is_better)
    return cutoffs


def _pass_values(setting: Setting) -> dict[str | None, tuple[str, ...]]:
    found: dict[str | None, tuple[str, ...]] = {}
    for name, given in _by_name(setting):
        words = given.split(",") if isinstance(given, str) else given
        if not (categories := set(map(category_name, words)) - {""}):
            hint = "Write A,B or NAME=A,B."
            raise CiagentError("--pass-values names no category", hint=hint)
        found[name] = tuple(sorted(categories.union(found.get(name, ()))))
    return found


def _check_pass_rule(options: TableOptions, name: str | None) -> None:
    """Refuses a pass rule that cannot apply to the scale that was given with it."""
    if (scale := options.scales.get(name)) is None:
        return
    cutoff, has_numbers = (
        options.cutoffs.get(name),
        scale.kind in (ScaleKind.GRADED, ScaleKind.BINARY),
    )
    if cutoff and not has_numbers:
        hint = "Remove it. For categories, say which pass with --pass-values."
        raise CiagentError(f"a cut-off does not apply to the scale {scale}", hint=hint)
    if cutoff and not scale.contains(cutoff.pass_at):
        hint = "Give a cut-off within the scale."
        raise CiagentError(
            f"the cut-off {cutoff.pass_at:g} is outside the scale {scale}", hint=hint
        )
    if name in options.pass_values and scale.kind is not ScaleKind.CATEGORIES:
        hint = "Use --scale categories. For a range, say which scores pass with --pass-at."
        raise CiagentError(f"--pass-values does not apply to the scale {scale}", hint=hint)
