"""Find out whether your agent's evals can be believed."""

from typing import TYPE_CHECKING, Any

from ciagent.errors import CiagentError
from ciagent.version import __version__

if TYPE_CHECKING:
    from ciagent.audit.frames import audit_judge

__all__ = ["CiagentError", "__version__", "audit_judge"]

# Loaded on first use, so that the command line starts at once.
_MODULE_OF = {"audit_judge": "ciagent.audit.frames"}


def __getattr__(name: str) -> Any:
    from importlib import import_module

    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ciagent' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
