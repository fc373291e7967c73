"""What a user asks of a rehearsal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.run.options import RunOptions
from ciagent.workflows.rehearse.record import ProviderFailure, SweepChoices


@dataclass(kw_only=True)
class RehearseOptions(RunOptions):
    command: str = "rehearse"
    runs: int = 3
    choices: SweepChoices = field(default_factory=SweepChoices)
    profile_path: Path | None = None
    report_path: Path | None = None
    """The file that the report goes to. It is not copied, even if it is in a live folder."""
    echo: Callable[[str], None] | None = None
    """Called with what the agents print."""

    @property
    def quorum(self) -> int:
        """By default, most of the runs must pass."""
        return self.gate.quorum or self.runs // 2 + 1


def failures_named(names: Sequence[str]) -> list[ProviderFailure]:
    known = [failure.value for failure in ProviderFailure]
    if list(names) == ["all"]:
        return list(ProviderFailure)
    for name in (name for name in names or [""] if name not in known):
        listed = f"There are: {', '.join(known)}. Name scenarios before the flag."
        hint = did_you_mean(name, known) or listed
        raise CiagentError(f"--failover has no failure {name!r}", hint=hint)
    return [failure for failure in ProviderFailure if failure in names]
