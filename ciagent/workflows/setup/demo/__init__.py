"""The bundled example: a support shop, its traces, and a real judge's recorded verdicts."""

import shutil
from dataclasses import dataclass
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
    paragraphs: int
    """How many paragraphs from the start of the command's output are shown."""
    with_summary: bool = False
    """Whether the last paragraph is shown too."""


STEPS = (
    DemoStep(
        "Import the agent's OpenTelemetry traces, the judge's verdicts and some labels.",
        ("import", "traces.jsonl", "verdicts.csv", "labels.csv"),
        paragraphs=1,
    ),
    DemoStep(
        "Find the answers that contradict the help pages, without a model.",
        ("mine-checks", "--traces", "--kb", "kb"),
        paragraphs=3,
        with_summary=True,
    ),
    DemoStep(
        "Compare the judge with those findings, with the labels, and with its own repeats.",
        ("judge-audit", "--repeats", "5"),
        paragraphs=2,
    ),
    DemoStep(
        "Look for a better judge on half of the labels, and test it on the other half.",
        ("judge-align", "--offline"),
        paragraphs=2,
        with_summary=True,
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
