"""From one judge's evidence to its audit. Nothing here reads the store."""

from dataclasses import replace

import numpy as np

from ciagent.audit import advice
from ciagent.audit.answer_kinds import KINDS
from ciagent.audit.category_measures import confusion_matrix
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.examples import examples
from ciagent.audit.groups import audit_groups, group_warnings
from ciagent.audit.limits import PASS_FAIL_LIMITS
from ciagent.audit.measures import check_matrix, label_matrix, measure
from ciagent.audit.options import AuditOptions
from ciagent.audit.result import JudgeAudit
from ciagent.audit.verdict import Decision, Verdict, decide


def assess(found: JudgeEvidence, options: AuditOptions) -> JudgeAudit:
    e, judge = found.evidence, found.judge
    measures = measure(e, epsilon=options.epsilon, target_width=options.target_width)
    doubts = (*found.doubts, *advice.faults_hidden_by_pooling(e, measures))
    decision = decide(measures, doubts)
    step = advice.next_step(decision, measures, can_ask=bool(judge.members))
    if found.failure:
        decision, step = (
            Decision(Verdict.ERROR, [found.failure[0]]),
            advice.NextStep(found.failure[1]),
        )
    elif reversal := advice.reversed_direction(e, measures, judge.score_name):
        decision, step = replace(decision, reasons=[reversal[0], *decision.reasons]), reversal[1]
    notes = [*dict.fromkeys(found.notes), *advice.warnings(e, measures)]
    if decision.verdict is not Verdict.INCONCLUSIVE:  # otherwise they are among the reasons
        notes += doubts
    groups = audit_groups(e, found.groups, options.by)
    warnings = list(group_warnings(groups, decision.verdict, options.by))
    if warnings and decision.verdict is Verdict.TRUSTWORTHY:
        step = advice.NextStep(
            "Find out what differs in the groups named above, before you rely on it."
        )

    headline = {limits.key: getattr(measures, limits.key) for limits in PASS_FAIL_LIMITS}
    headline["agreement_rate"] = measures.check_agreement
    kinds = np.bincount(e.kinds, minlength=len(KINDS)).tolist()
    return JudgeAudit(
        judge=judge.name,
        criterion=judge.criterion,
        level=judge.level,
        scale=e.scale.kind,
        judge_scale=e.scale,
        label_scale=e.label_ratings.scale if e.label_ratings.counts.any() else None,
        verdict=decision.verdict,
        reasons=decision.reasons,
        warnings=warnings,
        next_step=step.text,
        needs_labels=step.needs_labels,
        not_measured=advice.not_measured(measures),
        notes=[*notes, *warnings],
        answers={kind.value: size for kind, size in zip(KINDS, kinds, strict=True) if size},
        answers_judged=int(e.rated.sum()),
        judge_errors=measures.verdicts_attempted - measures.verdicts_readable,
        error_causes=dict(found.error_causes),
        contradictions=found.contradictions,
        **{key: estimate.value for key, estimate in headline.items()},
        judged_against_empty_retrieval=measures.passes_on_empty_retrieval.total,
        intervals={key: estimate.interval for key, estimate in headline.items()},
        checks=check_matrix(e),
        labels=label_matrix(e),
        confusion=confusion_matrix(e),
        label_name=found.label_name,
        measures=measures,
        examples=examples(found),
        groups=groups,
    )
