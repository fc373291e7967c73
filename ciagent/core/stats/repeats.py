"""What k tries at a case would give, estimated from the tries that were made."""

from collections import Counter
from collections.abc import Callable, Iterable
from math import comb

Tries = tuple[int, int]
"""A case's passes, and its scored attempts."""


def pass_at_k(passes: int, tries: int, k: int) -> float | None:
    """The unbiased estimate that at least one of k passes; undefined with fewer than k tries."""
    return None if tries < k else 1 - comb(tries - passes, k) / comb(tries, k)


def pass_pow_k(passes: int, tries: int, k: int) -> float | None:
    """The unbiased estimate that all of k pass; undefined with fewer than k tries."""
    return None if tries < k else comb(passes, k) / comb(tries, k)


def suite_estimates(
    estimator: Callable[[int, int, int], float | None], cases: Iterable[Tries], max_k: int
) -> dict[int, float | None]:
    """For each k up to `max_k`, the mean over the cases that have k tries; undefined on none."""
    alike = Counter(cases)
    means = {}
    for k in range(1, max_k + 1):
        known = [(e, n) for tries, n in alike.items() if (e := estimator(*tries, k)) is not None]
        total = sum(n for _, n in known)
        means[k] = sum(estimate * n for estimate, n in known) / total if total else None
    return means
