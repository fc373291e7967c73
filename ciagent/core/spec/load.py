"""Reading a spec, with errors that name the line."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.files.validation import LineOf, cause_of, first_error
from ciagent.core.files.yaml import YamlDocument, read_yaml
from ciagent.core.spec.schema import Spec

DEFAULT_NAMES = ("ciagent_spec.yaml", "agentci_spec.yaml")
_FREE_FORM_KEYS = frozenset({"json_schema", "few_shot_examples", "version", "body", "arguments"})
_M = TypeVar("_M", bound=BaseModel)


class FileWithLines:
    """A loaded YAML or JSON file that knows the line of each of its values."""

    path: Path
    line_of: LineOf

    def error_at(self, error: CiagentError, *place: str | int) -> CiagentError:
        return error.at(self.path, self.line_of(place))


@dataclass(frozen=True)
class SpecFile(FileWithLines):
    path: Path
    spec: Spec
    line_of: LineOf = field(default=lambda place: None, compare=False)

    def resolve(self, relative: str) -> Path:
        """A path written in the spec, which is relative to the spec's own folder."""
        return self.path.parent / Path(relative).expanduser()


def usual_spec_path() -> Path:
    """The working folder's spec, or where a new one belongs."""
    return next(filter(Path.exists, map(Path, DEFAULT_NAMES)), Path(DEFAULT_NAMES[0]))


def find_spec(path: Path | None, *, may_be_empty: bool = False) -> SpecFile | None:
    """The spec at `path`; without a path, the working folder's spec if there is one."""
    chosen = path or usual_spec_path()
    return load_spec_file(chosen, may_be_empty=may_be_empty) if path or chosen.exists() else None


def require_spec(path: Path | None) -> SpecFile:
    if spec_file := find_spec(path):
        return spec_file
    raise CiagentError(
        f"there is no {DEFAULT_NAMES[0]} in this folder",
        hint="Run `ciagent init`, or name a spec with --config.",
    )


def load_spec_file(path: Path, *, may_be_empty: bool = False) -> SpecFile:
    shape = "A spec is a mapping with `agent` and `queries`."
    return SpecFile(path, *load_model(path, Spec, shape, context={"may_be_empty": may_be_empty}))


def unwritten_spec(path: Path, fields: Mapping[str, Any]) -> SpecFile:
    """A spec that is not read from `path`, and that may have no queries."""
    return SpecFile(path, Spec.model_validate(fields, context={"may_be_empty": True}))


def load_model(
    path: Path,
    model: type[_M],
    shape: str,
    *,
    typed_keys: Iterable[str] = (),
    context: dict[str, Any] | None = None,
) -> tuple[_M, LineOf]:
    """Loads a YAML or JSON file into `model`. `shape` is the hint if it is not a mapping."""
    document = read_yaml(path, typed_keys=_FREE_FORM_KEYS.union(typed_keys))
    if not isinstance(document.data, dict):
        raise CiagentError(f"not a {model.__name__.lower()}", file=path, line=1, hint=shape)
    try:
        return model.model_validate(document.data, context=context), document.line_of
    except ValidationError as invalid:
        raise _explain(first_error(invalid), document, model).at(path) from None


def _explain(error: ErrorDetails, document: YamlDocument, model: type[BaseModel]) -> CiagentError:
    place = error["loc"]
    if place[:1] == ("queries",) and not _has(document.data, place):
        inherited = ("defaults", *place[2:])
        written = inherited if len(place) > 2 and _has(document.data, inherited) else place
    else:
        written = place
    line = document.line_of(written)
    key = next((step for step in reversed(place) if isinstance(step, str)), None)
    if error["type"] == "extra_forbidden":
        known = _keys_at(model, place[:-1])
        hint = did_you_mean(str(key), known) or f"The keys here are: {', '.join(known)}."
        return CiagentError(f"unknown key {key!r}", line=line, hint=hint)
    if error["type"] == "missing":
        return CiagentError(f"{key!r} is missing", line=line, hint="Add it.")
    cause = cause_of(error)
    return CiagentError(f"{key}: {cause}" if key else cause, line=line)


def _has(data: Any, place: Sequence[str | int]) -> bool:
    try:
        for step in place:
            data = data[step]
    except (LookupError, TypeError):
        return False
    return True


def _keys_at(model: type[BaseModel], place: Sequence[str | int]) -> list[str]:
    for step in place:
        if isinstance(step, str) and (known := _fields(model).get(step)):
            model = next(_models_in(known.annotation), model)
    return list(_fields(model))


def _fields(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {known.alias or name: known for name, known in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
