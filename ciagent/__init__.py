"""Find out whether your agent's evals can be believed."""

from ciagent.errors import CiagentError

__version__ = "0.1.0"
__all__ = ["CiagentError"]
