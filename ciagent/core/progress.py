"""The callback through which a job reports its progress."""

from collections.abc import Callable

ShowProgress = Callable[[int, int | None], None]
"""Called with the work done and the total, if that is known."""
