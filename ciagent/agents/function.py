"""A Python function as the agent, for benchmarks/agents/overhead.py."""

from collections.abc import Callable
from typing import Any

from ciagent.agents.adapters import FunctionAdapter
from ciagent.agents.local import LocalAgent


class FunctionAgent(LocalAgent):
    def __init__(self, function: Callable[[Any], object]) -> None:
        super().__init__(FunctionAdapter(function))
