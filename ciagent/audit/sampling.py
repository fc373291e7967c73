"""Drawing the answers most worth labelling, and undoing that choice afterwards by weights."""

from collections.abc import Sequence

import numpy as np

from ciagent.audit.evidence import Evidence
from ciagent.core.stats.rates import Counts, Flags, Numbers

STRATA = ("passed, in doubt", "passed", "failed", "failed, in doubt")


def strata_of(e: Evidence) -> Counts:
    """Each answer's place in `STRATA`, or -1 if it is not the agent's or has no verdict."""
    in_doubt = e.verdicts.split | (e.checked & (e.passed == e.check_failed))
    in_doubt |= e.passed & e.retrieval_empty
    strata = np.where(e.passed, 1 - in_doubt, 2 + in_doubt)
    return np.where(e.judged & e.real, strata, -1)


def draw(strata: Counts, eligible: Flags, size: int, random: np.random.Generator) -> Counts:
    """`size` answers, shuffled: as many from each stratum as from any other, while it has any."""
    turns = np.full(len(strata), np.inf)
    for stratum in range(len(STRATA)):
        members = np.flatnonzero(eligible & (strata == stratum))
        turns[members] = random.permutation(len(members)) + stratum / len(STRATA)
    chosen = np.argsort(turns)[: min(size, int(np.isfinite(turns).sum()))]
    return random.permutation(chosen)


def weights(
    stratifications: Sequence[Counts], population: Flags, labelled: Flags
) -> tuple[Numbers, int]:
    """Post-stratification weights with a mean of 1, and how many answers no label stands for.

    Answers that shared a stratum in every draw had the same chance of a label. If such a cell got
    no label at all, the oldest draws are forgotten until none is empty or one draw is left.
    """
    result = np.ones(len(population))
    if not np.any(labelled & population):
        return result, 0
    for oldest in range(len(stratifications)):
        places = np.stack(stratifications[oldest:], axis=1)[population]
        cells = np.unique(places, axis=0, return_inverse=True)[1].ravel()
        sizes, labels = np.bincount(cells), np.bincount(cells, labelled[population])
        if labels.all():
            break
    covered = sizes[labels > 0].sum()
    ratios = sizes * labels.sum() / (np.maximum(labels, 1) * covered)
    result[population] = np.round(ratios, 12)[cells]
    return result, int(sizes.sum() - covered)
