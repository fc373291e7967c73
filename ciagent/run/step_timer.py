"""A time limit for each of the steps that one task takes in turn."""

import asyncio
from types import TracebackType


class StepTimer:
    """`with timer:` acts like `async with asyncio.timeout(timeout_s):`. Steps cannot be nested.

    All steps share one timer of the event loop, which is moved only when it goes off too early.
    A timer for each step would take a quarter of the runner's time for an attempt.
    """

    def __init__(self, timeout_s: float) -> None:
        """Must be called in the task that takes the steps."""
        task = asyncio.current_task()
        assert task is not None
        self.timeout_s = timeout_s
        self.expired = False
        """Whether the latest step ran out of time."""
        self._task, self._loop = task, task.get_loop()
        self._deadline: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._earlier_cancels = 0

    def __enter__(self) -> None:
        self.expired, self._earlier_cancels = False, self._task.cancelling()
        self._deadline = self._loop.time() + self.timeout_s
        self._timer = self._timer or self._loop.call_at(self._deadline, self._check)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._deadline = None
        # If the task was also cancelled from outside, as Ctrl-C does, it stays cancelled.
        only_expired = self.expired and self._task.uncancel() <= self._earlier_cancels
        if only_expired and kind is asyncio.CancelledError:
            raise TimeoutError from error

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _check(self) -> None:
        self._timer = None
        if self._deadline is None:
            return
        if self._loop.time() < self._deadline:
            self._timer = self._loop.call_at(self._deadline, self._check)
        else:
            self.expired = True
            self._task.cancel()
