"""What a user can ask of an import."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ciagent.core.redact import Redactor
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.plugin.roles import ROLES

if TYPE_CHECKING:
    from ciagent.store import Connection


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
    """The address of a Dask scheduler, whose workers then translate."""
    staging: str | None = None
    """The folder or URL where those workers leave their parts."""
    after_merge: "Callable[[Connection], None] | None" = None
    """Sees the store with the input merged, also in a dry run. `trace_changes` lists its traces."""

    @property
    def expected_columns(self) -> list[str]:
        named = (name for names in self.table.columns.values() for name in names.split("+"))
        return [*ROLES, *named]

    def redactor(self) -> Redactor | None:
        wanted = self.redact or self.redact_patterns
        return Redactor(self.redact_patterns, self.redact_key) if wanted else None
