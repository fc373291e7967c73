"""Separates a model's final reply from the thinking that it wrote before it."""

import re

# Each model family has its own marker: <think>, <mm:think>, <|begin_of_thought|>, [THINK], ◁think▷.
_NAME = r"[\w:.-]{0,20}(?:think|thought|reasoning|scratchpad)\w{0,20}"
_UP_TO_END = re.compile(
    rf"\A.*(?:[<◁]\|?(?:/|end_){_NAME}\|?[>▷]|(?-i:\[/THINK\]))", re.DOTALL | re.IGNORECASE
)
_FROM_START = re.compile(
    rf"(?:[<◁]\|?{_NAME}\|?(?: [^<>]{{0,200}})?[>▷]|(?-i:\[THINK\])).*", re.DOTALL | re.IGNORECASE
)


def without_thinking(reply: str) -> str:
    """Return what follows the model's thinking. Thinking that is never closed runs to the end."""
    return _FROM_START.sub("", _UP_TO_END.sub("", reply)).strip()
