"""From the store and the plan to each judge's evidence."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ciagent.audit.evidence import Evidence, Votes
from ciagent.audit.judges import AuditedJudge
from ciagent.audit.kinds import KINDS
from ciagent.audit.options import AuditOptions
from ciagent.audit.plan import TABLE_LABELS, AuditPlan
from ciagent.audit.result import Example
from ciagent.audit.sampling import strata_of, weights
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.outcome import Status
from ciagent.store.audit import Audited

MOST_EXAMPLES = 100
_MOST_CAUSES = 5
_NOT_ABOUT_TRUTH = ("helpfulness", "coherence", "relevance", "verbosity", "goal_completion")


@dataclass
class Collected:
    evidence: Evidence
    label_name: str | None
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Flaws in the evidence that rule out trust."""
    error_causes: dict[str, int] = field(default_factory=dict)
    contradictions: int = 0
    examples: list[Example] = field(default_factory=list)


class Collector:
    def __init__(self, audited: Audited, plan: AuditPlan, options: AuditOptions) -> None:
        self._audited = audited
        self._plan = plan
        self._options = options
        self._traits = audited.traits(KINDS)
        self._clusters = np.unique(self._traits["cluster"], return_inverse=True)[1]
        self._label_names = audited.label_names()
        self._draws = audited.draws()
        self._checks = Votes(*audited.screened())
        for trace_id, outcomes in plan.outcomes.items():
            statuses = [outcome.status for outcome in outcomes]
            self._checks.passes[self._row_of[trace_id]] += statuses.count(Status.PASS)
            self._checks.fails[self._row_of[trace_id]] += statuses.count(Status.FAIL)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {trace_id: row for row, trace_id in enumerate(self._audited.trace_ids())}

    def collect(self, contender: AuditedJudge) -> Collected:
        audited, repeats = self._audited, self._options.repeats
        if contender.stored:
            audited.choose_stored_judge(contender.stored.judge_id, repeats)
        else:
            audited.choose_panel(self._plan.seats[contender.name], repeats)
        passes, fails, errors = audited.votes()
        label_name, notes = self._label_name(contender)
        evidence = Evidence(
            verdicts=Votes(passes, fails),
            errors=errors,
            labels=self._labels(label_name),
            checks=Votes.none(audited.size) if _grades_style(contender) else self._checks,
            kinds=self._traits["kind"],
            retrieval_empty=self._traits["retrieval_empty"],
            lengths=self._traits["length"],
            clusters=self._clusters,
            label_weights=np.ones(audited.size),
        )
        collected = Collected(evidence, label_name, notes)
        self._reweight(collected)
        if errors.any() or len(contender.members) > 1:
            collected.error_causes = audited.error_causes(_MOST_CAUSES)
        if not (contender.stored and contender.stored.imported):
            collected.contradictions = audited.contradictions()
        collected.examples = self._examples(collected.evidence)
        return collected

    def _label_name(self, contender: AuditedJudge) -> tuple[str | None, list[str]]:
        """A label of another name may be about another criterion, so it is used only on request."""
        names, wanted = self._label_names, self._options.label_name
        check_label_name(wanted, names)
        choices = (wanted, contender.stored and contender.stored.name, TABLE_LABELS)
        name = next((choice for choice in choices if choice and choice in names), None)
        notes = []
        if name is None and names:
            notes.append(
                f"The stored labels ({', '.join(names)}) were not used, as they may rate something "
                "else than this judge does. If not, add --label-name NAME."
            )
        if name and names[name]:
            notes.append(
                f"{names[name]:,} labels are neither pass nor fail, and were left out. "
                "If they are scores, import them with --pass-at."
            )
        return name, notes

    def _labels(self, name: str | None) -> Votes:
        labels = Votes(*self._audited.labels(name)) if name else Votes.none(self._audited.size)
        for trace_id, given in self._plan.labels.items():
            if (row := self._row_of.get(trace_id)) is not None:
                labels.passes[row] = given.count(Status.PASS)
                labels.fails[row] = given.count(Status.FAIL)
        return labels

    def _reweight(self, collected: Collected) -> None:
        e = collected.evidence
        stratifications = []
        unexplained = np.zeros(len(e.errors), bool)
        sheet_rows = (self._row_of.get(trace_id) for trace_id in self._plan.labels_from_sheets)
        unexplained[[row for row in sheet_rows if row is not None]] = True
        for draw in self._draws:
            drawn = draw["n"][draw["drawn"]]
            if unexplained[drawn].any() or (not self._plan.labels and e.labelled[drawn].any()):
                stratifications.append(np.zeros(len(e.errors), np.int64))
                stratifications[-1][draw["n"]] = draw["stratum"]
        for draw in self._draws:
            unexplained[draw["n"][draw["drawn"]]] = False
        if unexplained.any():
            stratifications.append(strata_of(e))
            collected.notes.append(
                "This store has no record of how the sheet was drawn. The weights assume that it "
                "was drawn from these answers and verdicts."
            )
        if not stratifications:
            return
        label_weights, uncovered = weights(stratifications, e.judged & e.real, e.labelled)
        collected.evidence = replace(e, label_weights=label_weights)
        if uncovered:
            collected.doubts.append(
                f"No label stands for {uncovered:,} answers, as none was given in their stratum."
            )

    def _examples(self, e: Evidence) -> list[Example]:
        """The worst first: false passes, then false fails, then flips; the surest of each first."""
        problems = {
            "judge passed, check failed": e.passed & e.check_failed & ~e.labelled_right,
            "judge passed a wrong answer": e.passed & e.known_wrong,
            "judge failed a right answer": e.judged & ~e.passed & e.known_right,
            "repeats disagree": e.verdicts.split,
        }
        margin = np.abs(e.verdicts.passes - e.verdicts.fails)
        chosen: dict[int, str] = {}
        for problem, flagged in problems.items():
            rows = np.flatnonzero(flagged)
            # By cluster hash within a margin, which does not depend on the order of the rows.
            order = np.lexsort((e.lengths[rows], self._traits["cluster"][rows], -margin[rows]))
            fresh = (row for row in rows[order].tolist() if row not in chosen)
            chosen |= dict.fromkeys(list(fresh)[:MOST_EXAMPLES], problem)
        if not chosen:
            return []
        texts = self._audited.texts(("trace_id", "question", "answer"), chosen)
        reasons = self._audited.reasons(chosen)
        screen = self._audited.screen_failures(chosen) if e.check_failed.any() else {}
        examples = []
        for row, problem in chosen.items():
            trace_id, question, answer = texts[row]
            failures = (o for o in self._plan.outcomes.get(trace_id, ()) if o.status is Status.FAIL)
            examples.append(
                Example(
                    trace_id=trace_id,
                    kind=KINDS[e.kinds[row]].value,
                    problem=problem,
                    question=question,
                    answer=answer,
                    passes=int(e.verdicts.passes[row]),
                    fails=int(e.verdicts.fails[row]),
                    label=_word(e.labelled_right[row]) if e.labelled[row] else None,
                    failed_check=next((outcome.reason for outcome in failures), screen.get(row)),
                    judge_reason=reasons.get((row, _word(e.passed[row]))),
                )
            )
        return examples


def _grades_style(contender: AuditedJudge) -> bool:
    """One of a simulation's metrics that no check can contradict: a fluent lie is coherent."""
    judge = contender.stored
    return bool(judge and not judge.imported and judge.name.partition("/")[0] in _NOT_ABOUT_TRUTH)


def check_label_name(wanted: str | None, names: dict[str, int]) -> None:
    if wanted and wanted not in names:
        hint = did_you_mean(wanted, names) or f"They have: {', '.join(names) or 'none'}."
        raise CiagentError(f"these answers have no labels named {wanted!r}", hint=hint)


def _word(passed: object) -> str:
    return "pass" if passed else "fail"
