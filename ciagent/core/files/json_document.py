"""One JSON document from a file."""

import json
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.files.text import read_text
from ciagent.core.jsontext import parse_json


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
