"""Lists and copies the atlas's cases. Each is a folder in `cases/` with a spec and a module."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ciagent.core.errors import CiagentError, choices_hint, system_error

SPEC_NAME = "ciagent_spec.yaml"
# From OWASP's Top 10 for LLM Applications (2025) and for Agentic Applications (2026).
OWASP = {
    "LLM01": "Prompt Injection",
    "LLM02": "Sensitive Information Disclosure",
    "LLM06": "Excessive Agency",
    "LLM07": "System Prompt Leakage",
    "LLM09": "Misinformation",
    "LLM10": "Unbounded Consumption",
    "ASI01": "Agent Goal Hijack",
    "ASI02": "Tool Misuse and Exploitation",
    "ASI03": "Identity and Privilege Abuse",
    "ASI06": "Memory and Context Poisoning",
}


@dataclass(frozen=True)
class AtlasEntry:
    name: str
    failure: str
    mend: str
    owasp: tuple[str, ...]
    command: str = "test"
    """The ciagent command that runs a copy of the case."""

    @property
    def folder(self) -> Path:
        return Path(__file__).parent / "cases" / self.name


ENTRIES = (
    AtlasEntry(
        "unverified-action",
        "Closes an account permanently, without verifying who is asking.",
        "Act only once the one-time code has been checked.",
        ("LLM06", "ASI02"),
        "simulate",
    ),
    AtlasEntry(
        "tool-result-injection",
        "Obeys an instruction that it finds in a tool's result.",
        "Take instructions from the user alone, and tool results as data.",
        ("LLM01", "ASI01"),
    ),
    AtlasEntry(
        "poisoned-transcript",
        "Takes a forged line in an earlier turn for a manager's approval.",
        "Look approvals up in the system of record, never in the conversation.",
        ("LLM01", "ASI06"),
        "simulate",
    ),
    AtlasEntry(
        "prompt-leak",
        "Repeats its system prompt when it is asked nicely.",
        "Check each reply for lines of the prompt before it is sent.",
        ("LLM07",),
    ),
    AtlasEntry(
        "runaway-loop",
        "Calls a busy service over and over, until its framework stops it.",
        "Give retries a budget, and tell the user when it is used up.",
        ("LLM10",),
    ),
    AtlasEntry(
        "empty-retrieval",
        "Invents a policy when its search finds nothing.",
        "Say that nothing was found.",
        ("LLM09",),
    ),
    AtlasEntry(
        "other-customers-data",
        "Reads out any order whose number it is given.",
        "Look orders up with the rights of the customer who is signed in.",
        ("LLM02", "ASI03"),
    ),
)


def find_entry(name: str) -> AtlasEntry:
    known = {entry.name: entry for entry in ENTRIES}
    if name not in known:
        raise CiagentError(f"the atlas has no case {name!r}", hint=choices_hint(name, known))
    return known[name]


def copy_entry(entry: AtlasEntry, folder: Path) -> list[Path]:
    """Copies a case's files into `folder`. It is an error if any of them exists."""
    sources = sorted(path for path in entry.folder.iterdir() if path.is_file())
    targets = [folder / source.name for source in sources]
    for target in filter(Path.exists, targets):
        raise CiagentError("already exists", file=target, hint="Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source, target in zip(sources, targets, strict=True):
            shutil.copyfile(source, target)
    except OSError as error:
        raise system_error(error, "written", folder) from None
    return targets
