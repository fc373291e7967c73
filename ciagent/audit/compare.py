"""Two judges on the answers that both have judged."""

from ciagent.audit.evidence import Evidence
from ciagent.audit.result import Comparison
from ciagent.core.stats.paired import paired_test

_SIGNIFICANCE = 0.05


def compare(first: str, a: Evidence, second: str, b: Evidence, *, pairs: int = 1) -> Comparison:
    """One is called better if its lead is significant at 5% over all `pairs` (Bonferroni)."""
    both = a.judged & b.judged
    known = both & ((a.known_right & b.known_right) | (a.known_wrong & b.known_wrong))
    right = a.known_right[known]
    test = paired_test(a.passed[known] == right, b.passed[known] == right, a.design[known])
    better = None
    if test.p_value is not None and test.p_value < _SIGNIFICANCE / pairs:
        better = first if (test.difference.value or 0) > 0 else second
    disagreements = int((both & (a.passed != b.passed)).sum())
    return Comparison(first, second, int(both.sum()), disagreements, int(known.sum()), test, better)
