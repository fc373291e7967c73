"""Mining fact checks from a knowledge base, keeping them fresh, and screening answers.

mining = mine_checks(spec_file, read_kb("kb"), store=Store())
mining.write(mining.new(Standing.VALIDATED))
"""

from ciagent.mine.mining import Mining, mine_checks
from ciagent.mine.screen import Screening, screen_answer, screen_store
from ciagent.mine.stale import Staleness, find_stale
from ciagent.mine.validation import Candidate, Standing

__all__ = [
    "Candidate",
    "Mining",
    "Screening",
    "Staleness",
    "Standing",
    "find_stale",
    "mine_checks",
    "screen_answer",
    "screen_store",
]
