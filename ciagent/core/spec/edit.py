"""Editing a spec in place: all of a change or none, and only if it reads back as intended."""

import codecs
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.files.text import detect_encoding, read_bytes
from ciagent.core.spec.load import SpecFile, load_spec_file
from ciagent.core.spec.schema import Correctness, Cost, FactCheck, Spec, ToolPath
from ciagent.core.spec.splice import Editor

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_HIGH_BYTES = {byte: 0x100 + byte for byte in range(0x80, 0x100)}  # letters, to a YAML parser
_EMPTY_LAYERS = {"cost": Cost, "path": ToolPath}


def add_facts(spec_file: SpecFile, additions: Mapping[int, Sequence[FactCheck]]) -> None:
    """Append to `correctness.facts` of the queries at these positions."""
    expected = spec_file.spec.model_dump()
    for position, checks in additions.items():
        query = expected["queries"][position]
        query["correctness"] = query["correctness"] or Correctness().model_dump()
        query["correctness"]["facts"] += [check.model_dump() for check in checks]

    def change(editor: Editor) -> None:
        for position, checks in additions.items():
            # A list replaces an inherited one, whose facts must then be repeated.
            present = (spec_file.spec.queries[position].correctness or Correctness()).facts
            editor.put(
                position, "correctness", "facts", _plain([*present, *checks]), _plain(checks)
            )

    _edit(spec_file, [change], expected)


def set_limits(spec_file: SpecFile, limits: Mapping[tuple[str, str], Mapping[int, float]]) -> None:
    """For each layer and key, set these numbers in the queries at these positions."""
    expected = spec_file.spec.model_dump()
    for (layer, key), numbers in limits.items():
        for position, number in numbers.items():
            query = expected["queries"][position]
            query[layer] = (query[layer] or _EMPTY_LAYERS[layer]().model_dump()) | {key: number}

    def change(place: tuple[str, str], editor: Editor) -> None:
        for position, number in limits[place].items():
            editor.put(position, *place, number)

    _edit(spec_file, [partial(change, place) for place in limits], expected)


def add_queries(spec_file: SpecFile, queries: list[dict[str, Any]]) -> None:
    spec = spec_file.spec
    added = Spec.model_validate(
        {"agent": spec.agent, "defaults": spec.defaults, "queries": queries}
    )
    expected = spec.model_dump()
    expected["queries"] += added.model_dump()["queries"]
    _edit(spec_file, [lambda editor: editor.add_queries(queries)], expected)


def _edit(
    spec_file: SpecFile, changes: Sequence[Callable[[Editor], None]], expected: dict[str, Any]
) -> None:
    path = spec_file.path
    content = read_bytes(path)
    if load_spec_file(path, may_be_empty=True).spec != spec_file.spec:
        raise CiagentError("was changed in the meantime", file=path, hint="Run the command again.")
    mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
    encoding = _MARKS.get(mark) or detect_encoding(content) or "utf-8"
    try:
        text = content[len(mark) :].decode(encoding)
    except UnicodeDecodeError:
        # Windows-1252, or a mixture: one character for each byte gives every byte back.
        text, encoding = content[len(mark) :].decode("latin-1").translate(_HIGH_BYTES), "bytes"
    for change in changes:
        try:
            editor = Editor(text, ascii_only=encoding == "bytes")
        except yaml.YAMLError as error:
            raise CiagentError(
                f"cannot be edited: {error}", file=path, hint="Save it as UTF-8."
            ) from None
        change(editor)
        text = editor.result()
    if encoding == "bytes":
        text, encoding = text.translate({new: old for old, new in _HIGH_BYTES.items()}), "latin-1"
    edited = mark + text.encode(encoding)
    if _read_back(edited) != expected:
        raise CiagentError(
            "cannot be edited without changing what else it says, so it was left as it is",
            file=path,
            hint="Write out the queries that share an anchor, or copy the checks from --dry-run.",
        )
    write_atomically(path, edited)


def _plain(checks: Sequence[FactCheck]) -> list[dict[str, str]]:
    return [check.model_dump(exclude_none=True) for check in checks]


def _read_back(content: bytes) -> dict[str, Any] | None:
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "spec.yaml")
        draft.write_bytes(content)
        try:
            return load_spec_file(draft).spec.model_dump()
        except CiagentError:
            return None
