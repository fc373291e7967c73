"""The options of `ciagent judge-align`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ciagent.audit.options import AuditOptions

DEFAULT_FILE = Path("aligned_judge.yaml")
DEFAULT_TARGET = 0.9


@dataclass(frozen=True)
class AlignOptions:
    audit: AuditOptions
    """Chooses the judges, the answers and the labels, as in an audit."""
    save: Path = DEFAULT_FILE
    target_agreement: float = DEFAULT_TARGET


def judge_names(options: AuditOptions) -> list[str | Callable[[Any], object]]:
    """Return the judges that the user named, or else the spec's."""
    if options.judges or options.spec_file is None:
        return list(options.judges)
    from ciagent.judge.rubrics import judge_names_of

    return list(judge_names_of(options.spec_file))


def names_aligned_judge(options: AuditOptions) -> bool:
    if not (names := judge_names(options)):
        return False
    from ciagent.judge.aligned_file import is_aligned_file

    return any(map(is_aligned_file, names))
