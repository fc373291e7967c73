"""Combines several verdicts on one answer into one."""

from collections.abc import Iterable, Sequence

from ciagent.core.outcome import Status, worst_status


def majority(verdicts: Sequence[Status]) -> Status:
    """Return the majority's verdict. A tie fails.

    The result is `ERROR` if the votes that could not be read could have changed it.
    """
    if 2 * verdicts.count(Status.PASS) > len(verdicts):
        return Status.PASS
    if verdicts and 2 * verdicts.count(Status.FAIL) >= len(verdicts):
        return Status.FAIL
    return Status.ERROR


def every_rubric(verdicts: Iterable[Status]) -> Status:
    """Return `PASS` if every rubric passed, `FAIL` if any failed, and otherwise `ERROR`."""
    worst = worst_status(verdicts)
    return Status.ERROR if worst is Status.SKIP else worst
