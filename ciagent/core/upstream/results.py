"""The answers in the output of `ciagent test --format json`."""

from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.files.json_document import read_json

_HINT = (
    'Give the output of `ciagent test --format json`: {"results": [{"query": …, "answer": …}]}. '
    "For a table, use `ciagent import`."
)


def read_results(path: Path) -> list[tuple[str, str | None]]:
    """Each attempt's query and answer. The answer is None where the agent gave none."""
    try:
        document = read_json(path)
    except CiagentError as error:
        error.hint = _HINT if error.line else error.hint
        raise
    results = document.get("results") if isinstance(document, dict) else document
    if not isinstance(results, list):
        raise CiagentError("there is no list of results", file=path, hint=_HINT)
    if isinstance(document, dict) and document.get("mock") is True:
        raise CiagentError(
            "these answers were made up by --mock", file=path, hint="Test the agent."
        )
    pairs = []
    for number, result in enumerate(results, 1):
        if not isinstance(result, dict) or not isinstance(result.get("query"), str):
            raise CiagentError(f"result {number} has no query", file=path, hint=_HINT)
        attempts = result.get("attempts")
        for attempt in attempts if attempts and isinstance(attempts, list) else [result]:
            if not isinstance(attempt, dict) or not isinstance(attempt.get("answer"), str | None):
                cause = f"the answer of result {number} is not text"
                raise CiagentError(cause, file=path, hint=_HINT)
            pairs.append((result["query"], attempt.get("answer")))
    return pairs
