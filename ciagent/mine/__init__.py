"""Mines fact checks from a knowledge base, finds stale ones, and screens stored answers.

`mine_checks` does all that the command does. `mine_spec` and `find_stale` take a loaded spec.
"""

from ciagent.mine.mine_or_screen import FactListing, mine_checks
from ciagent.mine.mining import Mining, mine_spec
from ciagent.mine.screen import Screening, screen_answer, screen_answers
from ciagent.mine.stale import Staleness, find_stale
from ciagent.mine.validation import Candidate, Standing

__all__ = [
    "Candidate",
    "FactListing",
    "Mining",
    "Screening",
    "Staleness",
    "Standing",
    "find_stale",
    "mine_checks",
    "mine_spec",
    "screen_answer",
    "screen_answers",
]
