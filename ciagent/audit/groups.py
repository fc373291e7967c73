"""An audit's figures for each group of `--by`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ciagent.audit.evidence import Evidence
from ciagent.audit.measures import GroupMeasures, group_measures
from ciagent.audit.options import PERIODS
from ciagent.audit.pass_rates import pass_rates
from ciagent.audit.verdict import Verdict, decide
from ciagent.core.stats.correction import Posterior
from ciagent.core.stats.rates import Counts, Estimate

_MAX_NAMED = 3


@dataclass(frozen=True)
class Group:
    name: str | None
    answers: int
    verdict: Verdict
    measures: GroupMeasures
    reasons: list[str]
    compared_with: str | None = None
    """The group before this one. Tags overlap, so they are not compared."""
    pass_rate_change: Estimate | None = None
    """This group's corrected pass rate minus that of `compared_with`."""


def audit_groups(e: Evidence, groups: Mapping[str | None, Counts], by: str | None) -> list[Group]:
    found = []
    before: tuple[str, Posterior] | None = None
    for seed, (name, rows) in enumerate(groups.items(), 1):
        part = e[rows]
        rates = pass_rates(part, e, seed=seed)
        measures = group_measures(part, rates)
        decision, other, change = decide(measures), None, None
        if name is not None and by != "tag" and rates.corrected.draws is not None:
            if before:
                other, change = before[0], rates.corrected.minus(before[1])
            before = name, rates.corrected
        found.append(
            Group(name, len(rows), decision.verdict, measures, decision.reasons, other, change)
        )
    return found


def group_warnings(groups: Sequence[Group], overall: Verdict, by: str | None) -> Iterator[str]:
    """Name the groups in which the judge is worse than the pooled verdict shows, newest first."""
    rank = list(Verdict).index
    worse = [
        group
        for group in reversed(groups)
        if rank(group.verdict) < min(rank(overall), rank(Verdict.INCONCLUSIVE))
    ]
    newest = next((g for g in reversed(groups) if g.name is not None and by in PERIODS), None)
    for group in worse[:_MAX_NAMED]:
        where = (
            f"the newest {by}, {group.name},"
            if group is newest
            else f"{by} {group.name or '(none)'},"
        )
        yield f"In {where} the verdict is {group.verdict}. {group.reasons[0]}"
    if len(worse) > _MAX_NAMED:
        yield f"The verdict is also worse in {len(worse) - _MAX_NAMED:,} more groups."
