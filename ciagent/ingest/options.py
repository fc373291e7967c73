"""What a user can ask of an import."""

from dataclasses import dataclass, field

from ciagent.importer import TableOptions
from ciagent.redact import Redactor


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

    def redactor(self) -> Redactor | None:
        wanted = self.redact or self.redact_patterns
        return Redactor(self.redact_patterns, self.redact_key) if wanted else None
