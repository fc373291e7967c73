"""The store, spec and knowledge base that the UI was started with."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ciagent.audit.kb_changes import changed_lines, stale_checks
from ciagent.cli.ui.launch import Launch
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.load import SpecFile, find_spec
from ciagent.core.spec.named_files import named_files
from ciagent.mine.kb import read_kb
from ciagent.mine.mine_or_screen import default_kb
from ciagent.store import Store
from ciagent.store.passages import ChangedLines


@dataclass
class UiProject:
    store: Store
    rater: str
    spec_path: Path | None = None
    kb_path: Path | None = None
    launch: Launch | None = field(default=None, init=False)
    """The latest simulation that was started here."""

    def spec_file(self) -> SpecFile | None:
        """Reads the spec again, since it may be edited at any time."""
        return find_spec(self.spec_path, may_be_empty=True)

    def confined(self, spec_file: SpecFile, *, with_agent: bool = False) -> SpecFile:
        """The spec, checked to load no judge, file or agent from outside the project."""
        unused = set() if with_agent else {"adapter", "conversation_adapter"}
        for name in named_files(spec_file.spec.model_dump(exclude_none=True, exclude=unused)):
            self.inside(spec_file.resolve(name))
        return spec_file

    def require_spec(self) -> SpecFile:
        if spec_file := self.spec_file():
            return spec_file
        raise CiagentError(
            "there is no ciagent_spec.yaml here",
            hint="Run `ciagent init`, or start `ciagent ui` with --config.",
        )

    @property
    def is_empty(self) -> bool:
        return not self.store.exists() and self.spec_file() is None

    @property
    def takes_labels(self) -> bool:
        return not self.store.is_export

    def find_kb(self) -> Path | None:
        if self.kb_path:
            return self.kb_path
        path = default_kb(self.spec_file())
        return path and self.inside(path)

    def changed_lines(self, outcomes: Iterable[Outcome]) -> ChangedLines:
        """The lines that these outcomes quote, and that the knowledge base no longer has."""
        cited = [each for each in outcomes if each.source and each.status is Status.FAIL]
        with suppress(CiagentError):  # the Checks tab says why a knowledge base cannot be read
            if cited and (path := self.find_kb()):
                staleness = stale_checks(self.spec_file(), read_kb(path))
                return changed_lines(self.store, staleness, cited)
        return {}

    def flags(self) -> list[str]:
        """The flags that make a command work on the same files."""
        config = ["--config", str(self.spec_path)] if self.spec_path else []
        return config + (["--store", str(self.store)] * (self.store.path != Store().path))

    def inside(self, path: Path) -> Path:
        """`path`, unless it or a link below it leaves the working folder and the spec's."""
        homes = [Path().resolve(), *([self.spec_path.parent.resolve()] if self.spec_path else [])]
        waiting, seen = [path], set()
        while waiting:
            place = waiting.pop()
            real = Path(os.path.realpath(place))
            if not any(map(real.is_relative_to, homes)):
                raise CiagentError(
                    "is outside the project, where the UI reads nothing",
                    file=place,
                    hint="Start `ciagent ui --config SPEC` in a folder that holds both.",
                )
            if real not in seen and real.is_dir():
                seen.add(real)
                waiting += filter(Path.is_symlink, real.rglob("*"))
        return path
