"""The bundled example: a support shop, its traces, and a real judge's recorded verdicts."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ciagent.core.errors import CiagentError

_SHOP = Path(__file__).parent / "shop"

PROVENANCE = (
    "Synthetic: the shop, its help pages, and the agent's answers, some of which are wrong on "
    "purpose. A model wrote them, and labels.csv is model-labelled.\n"
    "Real: the verdicts, recorded from SmolLM2-1.7B-Instruct (a small judge; temperature 0.7, five "
    "times for each answer), and everything that the commands below compute."
)


@dataclass(frozen=True)
class DemoStep:
    purpose: str
    arguments: tuple[str, ...]
    environment: Mapping[str, str] = field(default_factory=dict)


STEPS = (
    DemoStep(
        "Import the agent's OpenTelemetry traces, and the judge's verdicts on them.",
        ("import", "traces.jsonl", "verdicts.csv"),
    ),
    DemoStep(
        "Mine checks from the help pages, without a model.",
        ("mine-checks", "--kb", "kb", "--yes"),
    ),
    DemoStep(
        "Hold the judge against those checks, the labels, and its own repeats.",
        ("judge-audit", "--repeats", "5", "--offline", "--labels", "labels.csv"),
    ),
    DemoStep(
        "See how a steady score hides flips, with a mock agent that is wrong now and then.",
        ("test", "--mock", "--runs", "3"),
        {"CIAGENT_MOCK_FLAKY": "1"},
    ),
)


def copy_shop(folder: Path) -> None:
    """Overwrites nothing, and adds nothing to a store that is there."""
    for name in (*(entry.name for entry in _SHOP.iterdir()), ".ciagent"):
        if (folder / name).exists():
            raise CiagentError(
                "is in the demo's way", file=folder / name, hint="Give --dir a new or empty folder."
            )
    try:
        # File by file, since an installed package's own permissions may be read-only.
        for source in filter(Path.is_file, _SHOP.rglob("*")):
            target = folder / source.relative_to(_SHOP)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    except OSError as error:
        raise CiagentError(
            f"cannot be written: {error.strerror}", file=folder, hint="Choose another --dir."
        ) from None
