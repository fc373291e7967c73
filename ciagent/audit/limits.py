"""The figures that each verdict rule reads, with the target and the limit of each."""

from dataclasses import dataclass, replace

from ciagent.audit.evidence import VerdictRule
from ciagent.audit.measures import DecidingMeasures
from ciagent.core.stats.rates import Estimate

# κ is low even for a good judge when nearly all labels are of one class.
_MAX_CLASS_FOR_KAPPA = 0.80
# 1 in 20 meets a target of 5%, however the division rounds.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Limits:
    """A measure is good if it meets `target`, and bad if it is beyond `limit`."""

    key: str
    title: str
    short_title: str
    claim: str
    target: float
    limit: float
    is_share: bool = True

    @property
    def higher_is_better(self) -> bool:
        return self.target > self.limit

    def show(self, value: float, digits: int = 1) -> str:
        return f"{value:.{digits}%}" if self.is_share else f"{value:.2f}"

    def worse(self, value: float, other: float) -> bool:
        return (other - value if self.higher_is_better else value - other) > _ROUNDING


# fmt: off
FALSE_PASSES = Limits("false_pass_rate", "Wrong answers passed", "wrong passed",
                      "It passes {} of known-wrong answers", 0.05, 0.15)
FALSE_FAILS = Limits("false_fail_rate", "Right answers failed", "right failed",
                     "It fails {} of known-right answers", 0.10, 0.25)
FLIPS = Limits("flip_rate", "Repeats disagree", "flips",
               "Its repeats disagree on {} of answers", 0.05, 0.20)
AGREEMENT = Limits("label_agreement", "Agrees with labels", "agrees",
                   "It agrees with {} of labels", 0.90, 0.75)
KAPPA = Limits("cohens_kappa", "Cohen's κ", "κ",
               "Its κ against the labels is {}", 0.75, 0.40, is_share=False)
WEIGHTED_KAPPA = Limits("weighted_kappa", "Weighted κ", "weighted κ",
                        "Its weighted κ against the labels is {}", 0.75, 0.40, is_share=False)
LARGE_ERRORS = Limits("large_error_rate", "Scores far from label", "far off",
                      "It is over a third of the scale away from {} of labels", 0.05, 0.15)
SPEARMAN = Limits("spearman", "Spearman's ρ", "Spearman",
                  "Its rank correlation with the labels is {}", 0.80, 0.50, is_share=False)
AUC = Limits("auc", "AUC", "AUC",
             "Its AUC for telling right answers from wrong ones is {}", 0.90, 0.75, is_share=False)
CONSISTENCY = Limits("position_consistency", "Same winner if swapped", "same if swapped",
                     "It keeps its verdict on {} of pairs when the order is swapped", 0.90, 0.75)
RECALL = Limits("recall", "Recall", "", "", 0.80, 0.60)
# fmt: on
PASS_FAIL_LIMITS = (FALSE_PASSES, FALSE_FAILS, FLIPS, AGREEMENT, KAPPA)

# For each rule: its figures, and those that must be measured before the judge can be trusted.
_RULES = {
    VerdictRule.PASS_FAIL: (PASS_FAIL_LIMITS, (FALSE_PASSES, FALSE_FAILS)),
    VerdictRule.SCORES: ((WEIGHTED_KAPPA, LARGE_ERRORS, FLIPS), (WEIGHTED_KAPPA,)),
    VerdictRule.CORRELATION: ((SPEARMAN, FLIPS), (SPEARMAN,)),
    VerdictRule.RANKING: ((AUC, FLIPS), (AUC,)),
    VerdictRule.CATEGORIES: ((AGREEMENT, KAPPA, FLIPS), (KAPPA,)),
    VerdictRule.PAIRS: ((AGREEMENT, KAPPA, CONSISTENCY, FLIPS), ()),
}


@dataclass(frozen=True)
class Reading:
    """A figure beside its limits. The comparisons are all false if it was not measured."""

    limits: Limits
    estimate: Estimate
    decides: bool = True
    required: bool = False

    @property
    def measured(self) -> bool:
        return self.estimate.interval is not None

    @property
    def _best_and_worst(self) -> list[float]:
        return sorted(self.estimate.interval or (), reverse=self.limits.higher_is_better)

    @property
    def meets_target(self) -> bool:
        value = self.estimate.value
        return value is not None and not self.limits.worse(value, self.limits.target)

    @property
    def surely_misses_target(self) -> bool:
        return self.measured and self.limits.worse(self._best_and_worst[0], self.limits.target)

    @property
    def unreliable(self) -> bool:
        value = self.estimate.value or 0
        return self.surely_misses_target and self.limits.worse(value, self.limits.limit)

    @property
    def trustworthy(self) -> bool:
        return self.meets_target and self.limits.worse(self.limits.limit, self._best_and_worst[1])

    def __str__(self) -> str:
        low, high = map(self.limits.show, self.estimate.interval or ())
        claim = self.limits.claim.replace("{}", self.limits.show(self.estimate.value or 0), 1)
        return f"{claim} ({low} to {high})"


def readings(measures: DecidingMeasures) -> list[Reading]:
    """The figures that suit the judge's scale, measured or not."""
    figures, required = _RULES[measures.rule]
    unused = set()
    if (measures.largest_class or 1) > _MAX_CLASS_FOR_KAPPA + _ROUNDING:
        unused.add(KAPPA)
    if measures.auc_against == "checks":  # passing a check does not make an answer right
        unused.add(AUC)
    found = [
        Reading(limits, getattr(measures, limits.key), limits not in unused, limits in required)
        for limits in figures
    ]
    if measures.rule in (VerdictRule.CATEGORIES, VerdictRule.PAIRS):
        for name, recall in measures.recall.items():
            title, claim = f"Recall of {name!r}", f"It finds {{}} of the answers labelled {name!r}"
            if measures.rule is VerdictRule.PAIRS:
                title, claim = (
                    f"Picks the better, {name}",
                    f"It picks {{}} of better answers {name}",
                )
            found.append(Reading(replace(RECALL, title=title, claim=claim), recall, required=True))
    return found
