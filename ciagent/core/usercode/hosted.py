"""A function of the user's, such as a judge, that runs under the spec's `python`."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from ciagent.core.snapshot import snapshot
from ciagent.core.usercode import hosted_calls
from ciagent.core.usercode.process import RestartingProcess

_CALLS = hosted_calls.__name__


class HostedFunction:
    def __init__(self, python: Path, reference: str, folders: Sequence[Path], form: str) -> None:
        """Finds the function's module without running it. `form` shows how to write a reference."""
        self._process = RestartingProcess(python, "judge", {})
        search = [str(folder.resolve()) for folder in folders]
        self.file = Path(
            self._process.set_up(f"{_CALLS}:find", reference=reference, search=search, form=form)
        )

    def load(self) -> Callable[[Any], Awaitable[Any]]:
        """Imports the function, and returns one that calls it with a copy of a dataclass."""
        self._process.set_up(f"{_CALLS}:load")
        return self._call

    async def _call(self, argument: Any) -> Any:
        properties = inspect.getmembers(type(argument), lambda it: isinstance(it, property))
        fields = snapshot(argument) | {
            name: snapshot(getattr(argument, name)) for name, _ in properties
        }
        process = await self._process.running()
        outcome = await process.call(f"{_CALLS}:call", fields=fields)
        if "raised" in outcome:
            raise type(outcome["raised"], (Exception,), {})(outcome["message"])
        return outcome["returned"]
