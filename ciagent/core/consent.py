"""An environment variable that forbids paid calls. The MCP server sets it by default."""

import os

from ciagent.core.errors import CiagentError

NO_CALLS = "CIAGENT_NO_CALLS"


def refuse_without_consent(callee: str) -> None:
    if os.environ.get(NO_CALLS):
        raise CiagentError(
            f"this would call {callee}, which was not allowed",
            hint=f"Over MCP, ask the user and pass allow_live. Otherwise, unset {NO_CALLS}.",
        )
