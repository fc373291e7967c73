"""The bundled examples."""

from itertools import takewhile
from pathlib import Path

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.workflows.setup.scaffold import NewFile, Scaffold, place

_ROOT = Path(__file__).parents[3]
# A checkout has them beside the package, and a wheel under a name that nobody else uses.
_FOLDER = _ROOT / ("examples" if (_ROOT / "importers").is_dir() else "ciagent_examples")


def example_names() -> list[str]:
    return sorted(path.name for path in _FOLDER.iterdir() if any(path.glob("*.yaml")))


def copy_example(name: str, *, force: bool) -> Scaffold:
    """Into a folder of that name."""
    names = example_names()
    if name not in names:
        raise CiagentError(
            f"there is no example {name!r}" if name else "--example needs a name",
            hint=did_you_mean(name, names) or f"There are: {', '.join(names)}.",
        )
    inside = sorted(p.relative_to(_FOLDER) for p in (_FOLDER / name).rglob("*") if p.is_file())
    files = [
        NewFile(path, (_FOLDER / path).read_bytes())
        for path in inside
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    ]
    placed = place(files, force=force)
    return Scaffold(placed, _needs(name), [f"cd {name} && {_command(name)}"])


def _needs(name: str) -> list[str]:
    """The comment at the top of its main file, which says what it shows or what it needs."""
    profile = _FOLDER / name / "rehearsal.yaml"
    main = profile if profile.exists() else profile.with_name("ciagent_spec.yaml")
    lines = takewhile(lambda line: line.startswith("# "), main.read_text("utf-8").splitlines())
    return [line.removeprefix("# ") for line in lines]


def _command(name: str) -> str:
    from ciagent.core.spec.load import load_spec_file

    if (_FOLDER / name / "rehearsal.yaml").exists():
        return "ciagent rehearse --dry-run"
    spec = load_spec_file(_FOLDER / name / "ciagent_spec.yaml").spec
    return "ciagent test" if spec.queries else "ciagent simulate"
