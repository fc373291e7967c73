"""Lists and copies the example projects that come with ciagent."""

from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.spec.load import DEFAULT_NAMES, load_spec_file
from ciagent.workflows.setup.scaffold import NewFile, Scaffold, write_files

_ROOT = Path(__file__).parents[3]
# A checkout has them beside the package. A wheel installs them under a name of their own.
_FOLDER = _ROOT / ("examples" if (_ROOT / "importers").is_dir() else "ciagent_examples")


@dataclass(frozen=True)
class ExampleProject:
    name: str
    description: str
    """The comment at the top of its main file, which says what it shows and what it needs."""
    command: str


def list_examples() -> list[ExampleProject]:
    return [_describe(path) for path in sorted(_FOLDER.iterdir()) if any(path.glob("*.yaml"))]


def _describe(folder: Path) -> ExampleProject:
    main_file, command = folder / "rehearsal.yaml", "ciagent rehearse --dry-run"
    if not main_file.exists():
        main_file = folder / DEFAULT_NAMES[0]
        command = "ciagent test" if load_spec_file(main_file).spec.queries else "ciagent simulate"
    lines = main_file.read_text("utf-8").splitlines()
    comment = takewhile(lambda line: line.startswith("# "), lines)
    return ExampleProject(folder.name, " ".join(line[2:] for line in comment), command)


def copy_example(name: str, *, force: bool) -> Scaffold:
    """Copies an example into a folder of the same name."""
    examples = {example.name: example for example in list_examples()}
    if name not in examples:
        raise CiagentError(
            f"there is no example {name!r}" if name else "--example needs a name",
            hint=choices_hint(name, examples),
        )
    paths = sorted(p.relative_to(_FOLDER) for p in (_FOLDER / name).rglob("*") if p.is_file())
    files = [
        NewFile(path, (_FOLDER / path).read_bytes())
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    ]
    scaffold = write_files(files, force=force)
    scaffold.notes.insert(0, examples[name].description)
    scaffold.next_steps.append(f"cd {name} && {examples[name].command}")
    return scaffold
