"""What the importers of eval tools' results share."""

from typing import Any

from ciagent.core.scale import Scale, ScaleKind
from ciagent.importer import Origin, Score, Status
from ciagent.ingest.plugin import fields


def pass_or_fail(passed: Any) -> Status:
    return Status.PASS if passed else Status.FAIL


def keep_verdict(
    score: Score, passed: Any, origin: Origin, threshold: Any = None, lower_is_better: bool = False
) -> Score:
    """Gives a score the tool's own verdict and threshold, unless the user has set a cut-off."""
    pass_at = fields.number(threshold)
    score.verdict = pass_or_fail(passed)
    if score.value is None:
        return score
    if cutoff := origin.options.cutoff_for(score.name):
        pass_at, lower_is_better = cutoff.pass_at, cutoff.lower_is_better
        score.verdict = cutoff.verdict(score.value)
    if pass_at is not None:
        score.scale = Scale(ScaleKind.GRADED, pass_at=pass_at, lower_is_better=lower_is_better)
    return score


def reward_status(score: Score, origin: Origin) -> Status:
    """The result of an attempt that has this score. Without a cut-off, only a full 1 passes."""
    if score.verdict is not None:
        return score.verdict
    if score.value is not None and (cutoff := origin.options.cutoff_for(score.name)):
        return cutoff.verdict(score.value)
    if score.value is not None and 0 <= score.value <= 1:
        return pass_or_fail(score.value == 1)
    return Status.SKIP


def case_name(title: str | None, *identity: Any) -> str:
    """A readable name for a test case that has no id. Equal `identity` gives an equal name."""
    return f"{' '.join((title or 'case').split())[:60]} [{fields.content_key(identity)[:6]}]"
