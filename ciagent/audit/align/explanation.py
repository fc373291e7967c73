"""The sentences that explain an alignment's result. They are stored with it."""

from ciagent.audit.align.fit import AlignCandidate, AlignMethod
from ciagent.audit.align.result import Alignment, AlignOutcome
from ciagent.judge.aligned_decision import DecisionRule, Voter

NOT_STORED = "An export is read-only, so this use of the held-out labels was not counted."


def summary(result: Alignment) -> str:
    held_out, gain = result.held_out, result.held_out.kappa_gain
    if gain.value is None or gain.interval is None:
        if result.outcome is AlignOutcome.MORE_LABELS:
            return (
                f"{result.working_answers + held_out.answers:,} labelled answers are too few. The "
                "working and the held-out part each need at least 10, with two kinds of label."
            )
        if not result.tried:
            return "No method applies: the judge has no scores, repeats, checks or other judges."
        return "No candidate agreed better with the working labels than the original judge."
    before, after = held_out.before, held_out.after
    figures = (
        f"On {held_out.answers:,} held-out answers, κ went from {before.cohens_kappa:.2f} to "
        f"{after.cohens_kappa:.2f} (a change of {gain.interval[0]:+.2f} to {gain.interval[1]:+.2f})"
        f", and agreement from {before.label_agreement:.1%} to {after.label_agreement:.1%}."
    )
    if result.improved:
        return figures
    if planted := result.planted:
        return (
            f"{figures} But it catches only {planted.caught_after} of {planted.errors} planted "
            f"errors, where the original catches {planted.caught_before}."
        )
    if gain.interval[0] > 0:
        return f"{figures} A higher κ does not count when agreement falls."
    return f"{figures} That could be chance." if gain.value > 0 else figures


def next_step(result: Alignment, unlabelled: int) -> str:
    if result.improved:
        return f"Commit {result.file}, and audit it: ciagent judge-audit --judge {result.file}"
    if result.labels_needed:
        more = result.labels_needed - result.working_answers - result.held_out.answers
        start = "Label" if unlabelled >= more else "Import more traces, then label"
        return (
            f"{start} about {more:,} more answers, for {result.labels_needed:,} in all: "
            f"ciagent judge-audit --to-label {more} -o sheet.csv"
        )
    if not result.tried:
        return "Name a model with --judge provider:model, so that its prompt can be improved."
    return "Try another model, or keep this judge and watch it for drift: ciagent trend"


def reuse_warnings(uses: int) -> list[str]:
    if uses < 2:
        return []
    return [
        f"These held-out labels have now been used {uses} times. Each new candidate that is tried "
        "on them raises the chance of a lucky result, so confirm a gain on new labels."
    ]


def change(original: DecisionRule, winner: AlignCandidate) -> str:
    """Return what the candidate does differently from the original judge."""
    rule, voter = winner.rule, winner.rule.voters[0]
    steps = ", ".join(f"{score:g} or more as {label:g}" for score, label in rule.calibration)
    sentences = {
        AlignMethod.CUTOFF: f"Pass {_passing(voter)}, instead of {_passing(original.voters[0])}.",
        AlignMethod.CALIBRATION: f"Count a score of {steps}.",
        AlignMethod.MAJORITY: f"Combine {voter.calls} calls for each answer.",
        AlignMethod.PANEL: f"Take the majority of {', '.join(v.judge for v in rule.voters)}."
        + (" A tie fails." if rule.binary and len(rule.voters) == 2 else ""),
        AlignMethod.CHECKS_FIRST: "Fail an answer that fails a check, whatever the judge says.",
        AlignMethod.EXAMPLES: "Add examples of the judge's mistakes to the rubric.",
        AlignMethod.RUBRIC: "Use a rubric that was rewritten from the judge's mistakes.",
    }
    return " ".join(sentences[method] for method in winner.methods)


def _passing(voter: Voter) -> str:
    if voter.pass_at is None:
        return f"the categories {', '.join(voter.pass_values) or '(none)'}"
    return f"scores {'below' if voter.lower_is_better else 'of at least'} {voter.pass_at:g}"
