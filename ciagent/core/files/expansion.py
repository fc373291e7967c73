"""The limit on how much a packed file may expand."""

from ciagent.core.errors import CiagentError

# Real exports expand up to about a hundred times.
MAX_EXPANSION = 500
# Input below these sizes is always read. Parquet and xlsx store a repeated value only once, so
# they can expand further than compressed text does.
ALLOWED_TEXT_BYTES = 32 * 2**20
ALLOWED_TABLE_BYTES = 256 * 2**20


def refuse_expansion(packed: int, unpacked: int, *, is_table: bool = False) -> None:
    allowed = ALLOWED_TABLE_BYTES if is_table else ALLOWED_TEXT_BYTES
    if unpacked > max(allowed, packed * MAX_EXPANSION):
        step = "save it as CSV or JSON Lines" if is_table else "unpack it"
        raise CiagentError(
            f"it unpacks to more than {MAX_EXPANSION} times its size",
            hint=f"If that is right, {step} first.",
        )
