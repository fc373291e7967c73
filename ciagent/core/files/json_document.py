"""One JSON document from a file."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.files.text import read_text
from ciagent.core.jsontext import parse_json

_Model = TypeVar("_Model", bound=BaseModel)


def read_json(path: Path) -> Any:
    try:
        return parse_json(read_text(path))
    except json.JSONDecodeError as error:
        raise CiagentError(
            f"not valid JSON: {error.msg.lower()}",
            file=path,
            line=error.lineno,
            hint="Write the file again.",
        ) from None
    except RecursionError:
        raise CiagentError("the JSON is nested too deeply", file=path) from None


def write_json(path: Path, document: object) -> None:
    write_atomically(path, json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def validated(model: type[_Model], document: Any, path: Path, hint: str) -> _Model:
    try:
        return model.model_validate(document)
    except ValidationError as invalid:
        # A misspelt key causes two errors. "Unknown key" is more useful than "missing key".
        first = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        said = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        what = {"extra_forbidden": "unknown key", "missing": "missing"}.get(first["type"], said)
        place = ".".join(map(str, first["loc"]))
        raise CiagentError(f"{place}: {what}" if place else what, file=path, hint=hint) from None
