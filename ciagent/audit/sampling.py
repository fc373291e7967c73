"""Drawing the answers that are most worth labelling, and the weights that undo that choice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.core.stats.rates import Counts, Flags, Numbers
from ciagent.store.audit_items import Columns

_PASS_FAIL_STRATA = ("passed, in doubt", "passed", "failed", "failed, in doubt")
_HIGH_RISK_SHARE = 0.2


@dataclass(frozen=True)
class Strata:
    names: tuple[str, ...]
    codes: Counts
    """Each answer's index in `names`, or -1 if the agent did not give it or it has no verdict."""


@dataclass(frozen=True)
class LabelWeights:
    weights: Numbers
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()


def strata_of(e: Evidence) -> Strata:
    """Group the answers by verdict. Those that the screen ranks as most suspect go apart."""
    names: tuple[str, ...]
    if e.rule is VerdictRule.PASS_FAIL:
        in_doubt = e.flipped | (e.checked & (e.passed == e.check_failed))
        in_doubt |= e.passed & e.retrieval_empty
        names, codes = _PASS_FAIL_STRATA, np.where(e.passed, 1 - in_doubt, 2 + in_doubt)
        looks_fine = codes == names.index("passed")
    elif e.ratings.is_graded:
        names, codes = ("low scores", "middling scores", "high scores"), e.ratings.thirds()
        looks_fine = codes == (0 if e.scale.lower_is_better else 2)
    elif e.rule is VerdictRule.PAIRS:
        names, codes = ("consistent", "in doubt"), 1 * (e.flipped | e.order_changes_winner)
        looks_fine = np.zeros(len(e), bool)
    else:
        names, codes, looks_fine = e.ratings.categories, e.ratings.plurality, np.zeros(len(e), bool)
    codes = np.where(e.rated & e.real, codes, -1)
    ranked = looks_fine & (codes >= 0) & ~np.isnan(e.risk)
    if ranked.any():
        risky = ranked & (e.risk > np.quantile(e.risk[ranked], 1 - _HIGH_RISK_SHARE))
        name = f"{names[codes[ranked][0]]}, high risk"
        names, codes = (*names, name), np.where(risky, len(names), codes)
    return Strata(names, codes)


def draw(strata: Counts, eligible: Flags, size: int, random: np.random.Generator) -> Counts:
    """Draw `size` answers, shuffled. Each stratum gives an equal number while it has any left."""
    turns, count = np.full(len(strata), np.inf), int(strata.max(initial=0)) + 1
    for stratum in range(count):
        members = np.flatnonzero(eligible & (strata == stratum))
        turns[members] = random.permutation(len(members)) + stratum / count
    chosen = np.argsort(turns)[: min(size, int(np.isfinite(turns).sum()))]
    return random.permutation(chosen)


def reweight(
    e: Evidence, kept: Flags, draws: Sequence[Columns], sheet_rows: list[int], has_files: bool
) -> LabelWeights:
    """Weight the labels by the recorded `draws` that they came from.

    `kept` marks the audited answers, and `sheet_rows` those with a label from a sheet.
    """
    from_sheet = np.zeros(len(e), bool)
    from_sheet[sheet_rows] = True
    from_sheet &= kept
    unrecorded, labelled = from_sheet.copy(), (e.labelled | e.labelled_on_scale) & kept
    stratifications, notes = [], []
    for found in draws:
        drawn = found["n"][found["drawn"]]
        unrecorded[drawn] = False
        if from_sheet[drawn].any() or (not has_files and labelled[drawn].any()):
            stratifications.append(np.zeros(len(e), np.int64))
            stratifications[-1][found["n"]] = found["stratum"]
    if unrecorded.any():
        stratifications.append(strata_of(e).codes)
        notes.append(
            "This store has no record of how the sheet was drawn. The weights assume that it "
            "was drawn from these answers and verdicts."
        )
    if not stratifications:
        return LabelWeights(e.label_weights)
    found_weights, uncovered = weights(stratifications, e.rated & e.real & kept, labelled)
    doubt = f"No label stands for {uncovered:,} answers, because their part of the sheet is blank."
    return LabelWeights(found_weights, notes, [doubt] if uncovered else [])


def weights(
    stratifications: Sequence[Counts], population: Flags, labelled: Flags
) -> tuple[Numbers, int]:
    """Post-stratification weights with a mean of 1, and the number of answers no label represents.

    Answers that shared a stratum in every draw had the same chance of a label. If such a cell got
    no label at all, the oldest draws are ignored until no cell is empty or one draw is left.
    """
    result = np.ones(len(population))
    if not np.any(labelled & population):
        return result, 0
    for oldest in range(len(stratifications)):
        codes = np.stack(stratifications[oldest:], axis=1)[population]
        cells = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
        sizes, labels = np.bincount(cells), np.bincount(cells, labelled[population])
        if labels.all():
            break
    covered = sizes[labels > 0].sum()
    ratios = sizes * labels.sum() / (np.maximum(labels, 1) * covered)
    result[population] = np.round(ratios, 12)[cells]
    return result, int(sizes.sum() - covered)
