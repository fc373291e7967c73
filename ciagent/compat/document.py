"""One JSON document from a file."""

import json
from pathlib import Path
from typing import Any

from ciagent.errors import CiagentError
from ciagent.files.text import read_text
from ciagent.jsontext import parse_json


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
