"""Screens answers against the knowledge base and what they retrieved. No spec is needed.

`ciagent.mine.claims` holds the rules. This package loads the answers and stores the results.
"""

from typing import Any

from ciagent.mine.screen.one_answer import contradictions, screen_answer
from ciagent.mine.screen.result import Screening
from ciagent.mine.screen.stored_answers import screen_answers

__all__ = ["Screening", "contradictions", "screen_answer", "screen_answers"]


def screen_store(store: Any, kb: Any, *, save: bool, progress: Any) -> Screening:
    return screen_answers(kb=kb, store=store, dry_run=not save, progress=progress)
