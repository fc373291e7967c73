"""The result of an alignment. It is what `--format json` prints and what the store keeps."""

from dataclasses import dataclass, field
from enum import StrEnum

from ciagent.audit.align.proof import LabelFit
from ciagent.audit.align.triage import Triage
from ciagent.core.stats.rates import Estimate


class AlignOutcome(StrEnum):
    IMPROVED = "IMPROVED"
    NO_BETTER = "NO BETTER"
    MORE_LABELS = "MORE LABELS NEEDED"


@dataclass(frozen=True)
class HeldOutFit:
    label_agreement: float | None
    cohens_kappa: float | None
    false_pass_rate: float | None = None
    """The share of the answers labelled fail that were passed. None unless the scale is binary."""
    false_fail_rate: float | None = None


@dataclass(frozen=True)
class HeldOut:
    answers: int
    clusters: int
    before: HeldOutFit
    after: HeldOutFit
    """The same as `before` if no candidate was better on the working part."""
    kappa_gain: Estimate
    uses: int = 0
    """How many alignments, including this one, have scored a candidate on these labels."""


@dataclass(frozen=True)
class TriedMethod:
    method: str
    before: LabelFit
    after: LabelFit
    """Both are measured on working answers that the candidate was not fitted on."""


@dataclass(frozen=True)
class PlantedComparison:
    """Counts of planted errors in held-out answers that both judges pass when unchanged."""

    errors: int
    caught_before: int
    caught_after: int


@dataclass(frozen=True, kw_only=True)
class Alignment:
    improved: bool
    outcome: AlignOutcome
    method: str
    """The best candidate on the working part, or "none" if none beat the original there."""
    judge: str
    summary: str = ""
    next_step: str = ""
    held_out: HeldOut
    working_answers: int
    tried: list[TriedMethod]
    labels_needed: int | None = None
    """How many labelled answers it would take in all."""
    planted: PlantedComparison | None = None
    change: str | None = None
    """What the best candidate does differently, in words."""
    pass_at: float | None = None
    prompt: str | None = None
    """The new prompt or rubric, to paste into another tool."""
    file: str | None = None
    """The aligned judge's file, which is written only if the judge improved."""
    triage: Triage | None = None
    calls: int = 0
    cost_usd: float | None = 0.0
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
