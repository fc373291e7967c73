"""Edits a spec in place. An edit is saved only if the file then reads back exactly as intended."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.spec.load import SpecFile, load_spec_file
from ciagent.core.spec.schema import Correctness, Cost, FactCheck, Spec, ToolPath

if TYPE_CHECKING:
    from ciagent.core.spec.document import SpecDocument

_EMPTY_LAYERS = {"cost": Cost, "path": ToolPath}


def add_facts(spec_file: SpecFile, additions: Mapping[int, Sequence[FactCheck]]) -> None:
    """Append to `correctness.facts` of the queries at these positions."""
    expected = spec_file.spec.model_dump()
    for position, checks in additions.items():
        query = expected["queries"][position]
        query["correctness"] = query["correctness"] or Correctness().model_dump()
        query["correctness"]["facts"] += [check.model_dump() for check in checks]

    def change(document: "SpecDocument") -> None:
        for position, checks in additions.items():
            present = (spec_file.spec.queries[position].correctness or Correctness()).facts
            document.add_facts(position, _as_data(present), _as_data(checks))

    _edit(spec_file, change, expected)


def remove_fact(spec_file: SpecFile, position: int, check: FactCheck) -> None:
    """Remove one entry from `correctness.facts` of the query at this position."""
    spec = spec_file.spec
    own = spec.queries[position].correctness or Correctness()
    index = own.facts.index(check)
    expected = spec.model_dump()
    layer = expected["queries"][position]["correctness"]
    del layer["facts"][index]
    is_last = layer == Correctness().model_dump() and not spec.defaults.get("correctness")
    if is_last:
        expected["queries"][position]["correctness"] = None

    def change(document: "SpecDocument") -> None:
        if is_last:
            document.remove_layer(position, "correctness")
        else:
            document.remove_fact(position, _as_data(own.facts), index)

    _edit(spec_file, change, expected)


def set_limits(spec_file: SpecFile, limits: Mapping[tuple[str, str], Mapping[int, float]]) -> None:
    """For each layer and key, set these numbers in the queries at these positions."""
    settings = [
        (position, layer, key, number)
        for (layer, key), numbers in limits.items()
        for position, number in numbers.items()
    ]
    expected = spec_file.spec.model_dump()
    for position, layer, key, number in settings:
        query = expected["queries"][position]
        query[layer] = (query[layer] or _EMPTY_LAYERS[layer]().model_dump()) | {key: number}

    def change(document: "SpecDocument") -> None:
        for setting in settings:
            document.set(*setting)

    _edit(spec_file, change, expected)


def add_queries(spec_file: SpecFile, queries: list[dict[str, Any]]) -> None:
    spec = spec_file.spec
    added = Spec.model_validate(
        {"agent": spec.agent, "defaults": spec.defaults, "queries": queries}
    )
    expected = spec.model_dump()
    expected["queries"] += added.model_dump()["queries"]
    _edit(spec_file, lambda document: document.add_queries(queries), expected)


def _edit(
    spec_file: SpecFile, change: Callable[["SpecDocument"], None], expected: dict[str, Any]
) -> None:
    from ciagent.core.spec.document import SpecDocument

    path = spec_file.path
    if load_spec_file(path, may_be_empty=True).spec != spec_file.spec:
        raise CiagentError("was changed in the meantime", file=path, hint="Run the command again.")
    document = SpecDocument(path)
    change(document)
    edited = document.to_bytes()
    if _read_back(edited) != expected:
        raise CiagentError(
            "was left unchanged, because the edit would also have changed other settings in it",
            file=path,
            hint="Replace its YAML anchors with plain copies, or copy the change from --dry-run.",
        )
    write_atomically(path, edited)


def _as_data(checks: Sequence[FactCheck]) -> list[dict[str, Any]]:
    return [check.model_dump(exclude_none=True) for check in checks]


def _read_back(content: bytes) -> dict[str, Any] | None:
    with scratch_folder() as folder:
        draft = folder / "spec.yaml"
        draft.write_bytes(content)
        try:
            return load_spec_file(draft).spec.model_dump()
        except CiagentError:
            return None
