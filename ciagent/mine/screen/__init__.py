"""Screens answers against the knowledge base and what they retrieved. No spec is needed.

`ciagent.mine.claims` holds the rules. This package loads the answers and stores the results.
"""

from ciagent.mine.screen.one_answer import screen_answer
from ciagent.mine.screen.result import Screening
from ciagent.mine.screen.stored_answers import screen_answers

__all__ = ["Screening", "screen_answer", "screen_answers"]
