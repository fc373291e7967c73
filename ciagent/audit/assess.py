"""From one judge's evidence to its audit."""

from collections.abc import Iterator, Mapping

import numpy as np

from ciagent.audit import advice
from ciagent.audit.collect import Collected
from ciagent.audit.evidence import Evidence
from ciagent.audit.kinds import KINDS
from ciagent.audit.measures import check_matrix, deciding_measures, label_matrix, measure
from ciagent.audit.result import Group, JudgeAudit
from ciagent.audit.verdict import LINES, Decision, Verdict, decide
from ciagent.core.stats.rates import Counts


def assess(
    judge: str,
    collected: Collected,
    *,
    can_ask: bool = False,
    groups: Mapping[str | None, Counts] | None = None,
    failure: tuple[str, str] | None = None,
) -> JudgeAudit:
    """`failure` is why the audit could not be completed and what to do, which makes it an ERROR."""
    e = collected.evidence
    measures = measure(e)
    doubts = (*collected.doubts, *advice.faults_hidden_by_pooling(e, measures))
    decision = decide(measures, doubts)
    next_step = advice.next_step(decision, measures, can_ask=can_ask)
    if failure:
        decision, next_step = Decision(Verdict.ERROR, [failure[0]]), failure[1]
    headline = {line.key: getattr(measures, line.key) for line in LINES}
    headline["agreement_rate"] = measures.check_agreement
    kinds = np.bincount(e.kinds, minlength=len(KINDS)).tolist()
    notes = [*collected.notes, *advice.warnings(e, measures)]
    if decision.verdict is not Verdict.INCONCLUSIVE:  # where they are among the reasons
        notes += doubts
    return JudgeAudit(
        judge=judge,
        verdict=decision.verdict,
        reasons=decision.reasons,
        next_step=next_step,
        not_measured=advice.not_measured(measures),
        notes=notes,
        answers={kind.value: size for kind, size in zip(KINDS, kinds, strict=True) if size},
        answers_judged=int(e.judged.sum()),
        judge_errors=measures.verdicts_attempted - measures.verdicts_readable,
        error_causes=collected.error_causes,
        contradictions=collected.contradictions,
        **{key: estimate.value for key, estimate in headline.items()},
        judged_against_empty_retrieval=measures.passes_on_empty_retrieval.total,
        intervals={key: estimate.interval for key, estimate in headline.items()},
        checks=check_matrix(e),
        labels=label_matrix(e),
        label_name=collected.label_name,
        measures=measures,
        examples=collected.examples,
        groups=list(_groups(e, groups or {})),
    )


def _groups(e: Evidence, groups: Mapping[str | None, Counts]) -> Iterator[Group]:
    for name, rows in groups.items():
        measures = deciding_measures(e[rows])
        if measures.verdicts_attempted:
            yield Group(name, len(rows), decide(measures).verdict, measures)
