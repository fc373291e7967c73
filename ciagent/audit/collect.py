"""Joins the evidence from the store, the spec, label files and calls into arrays for one judge."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ciagent.audit.answer_kinds import KINDS, AnswerKind
from ciagent.audit.answers import Answer
from ciagent.audit.evidence import Evidence
from ciagent.audit.judges import AuditedJudge
from ciagent.audit.label_matching import MatchedLabels
from ciagent.audit.options import TABLE_LABELS, AuditOptions
from ciagent.audit.ratings import Votes
from ciagent.audit.sampling import reweight
from ciagent.audit.scales import (
    Tally,
    scale_in_use,
    shared_categories,
    stored_scale,
    tally,
    with_judges_rule,
)
from ciagent.audit.stored_evidence import LabelKey, StoredEvidence, label_key
from ciagent.core.outcome import Outcome, Status
from ciagent.core.scale import Scale, ScaleKind, rates_conduct
from ciagent.core.stats.rates import Counts
from ciagent.store.audit_ratings import RatingRows, StoredVerdicts

_MAX_CAUSES = 5
_UNEXPLAINED = (
    "nobody said what the score means: say which values pass with --pass-at, --pass-below "
    "or --pass-values, or give its --scale"
)


@dataclass(frozen=True)
class Prepared:
    """The answers with their texts: first the stored ones in order, then those that were made."""

    answers: Sequence[Answer] = ()
    kept: Counts | None = None
    """The rows that are audited. None keeps all."""
    files: MatchedLabels = field(default_factory=MatchedLabels)
    notes: Sequence[str] = ()
    scales: Mapping[str, Scale] = field(default_factory=dict)
    """By the title of each judge."""

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {answer.trace_id: row for row, answer in enumerate(self.answers)}

    @property
    def rows(self) -> list[int]:
        return list(range(len(self.answers))) if self.kept is None else self.kept.tolist()

    def extended(self, more: Sequence[Answer]) -> "Prepared":
        rows = [*self.rows, *range(len(self.answers), len(self.answers) + len(more))]
        return replace(self, answers=[*self.answers, *more], kept=np.array(rows, np.int64))


@dataclass(frozen=True)
class Asked:
    """The verdicts of a judge that can be asked."""

    verdicts: StoredVerdicts
    reasons: Mapping[tuple[int, str | None], str]
    notes: Sequence[str] = ()
    stopped: str | None = None
    """Why the judge was not asked everything."""
    identities: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True, slots=True)
class AnswerDetails:
    answer: Answer
    check_failures: Sequence[Outcome] = ()
    judge_reason: str | None = None
    label_reasons: Sequence[str] = ()


@dataclass(frozen=True)
class JudgeEvidence:
    """Everything that the audit of one judge is computed from. Rows are those of `evidence`."""

    judge: AuditedJudge
    evidence: Evidence
    label_name: str | None = None
    details: Mapping[int, AnswerDetails] = field(default_factory=dict)
    """For every row with `keep_answers`, and otherwise at least for the worst examples."""
    groups: Mapping[str | None, Counts] = field(default_factory=dict)
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()
    """Flaws in the evidence that rule out trust."""
    error_causes: Mapping[str, int] = field(default_factory=dict)
    contradictions: int = 0
    failure: tuple[str, str] | None = None
    """Why the audit could not be completed, and what to do about it."""
    identities: Sequence[Mapping[str, Any]] = ()
    """The model, prompt, rubric and settings behind the verdicts, if the judge can be asked."""


@dataclass(frozen=True)
class ChosenLabels:
    key: LabelKey | None
    rows: RatingRows
    given: Scale | None
    notes: list[str]

    def scale(self, judge: Scale) -> Scale:
        return with_judges_rule(scale_in_use(self.rows, self.given, "the labels"), judge)

    def tally(self, size: int, judge: Scale, categories: tuple[str, ...] | None = None) -> Tally:
        scale, rows = self.scale(judge), self.rows.recoded(categories or self.rows.categories)
        return tally(rows, size, scale, declared=self.given is not None, of_labels=True)


def choose_labels(
    judge: AuditedJudge, stored: StoredEvidence, prepared: Prepared, options: AuditOptions
) -> ChosenLabels:
    """The judge's stored labels. Labels from a file replace an answer's stored ones."""
    names, wanted = sorted({name for name, _ in stored.label_keys}), options.label_name
    key, notes = label_key(judge, stored.label_keys, wanted), []
    rows, stale = stored.labels[key] if key else (RatingRows.of([], Scale()), 0)
    if key is None and names:
        criteria = sorted({criterion for _, criterion in stored.label_keys if criterion})
        flag = (
            f"--criterion {criteria[0]}"
            if criteria and not judge.criterion
            else "--label-name NAME"
        )
        notes.append(
            f"The stored labels ({', '.join(names)}) were not used, because they may rate "
            f"something other than this judge does. To use them, add {flag}."
        )
    if stale:
        notes.append(f"{stale:,} labels were left out: their answers have changed since.")
    if key and (picked := stored.picked.get(key)):
        notes.append(
            f"{picked:,} of the labelled answers were picked in the UI, and not drawn at random. "
            "If they were picked because they looked wrong, the figures are biased."
        )
    from_files = [
        (prepared.row_of[item], rating, rater or "")
        for (item, criterion, rater), rating in prepared.files.labels.items()
        if criterion == judge.criterion
    ]
    if from_files:
        given = RatingRows.of(from_files, prepared.files.scale)
        rows = rows[~np.isin(rows.items, given.items)] + given
        if stored_scale(rows) is None:
            rows = given
            notes.append("The stored labels were not used: --labels are on another scale.")
    return ChosenLabels(
        key, rows, options.scale_for(key[0] if key else TABLE_LABELS, judge.criterion), notes
    )


def collect(
    judge: AuditedJudge,
    verdicts: StoredVerdicts,
    stored: StoredEvidence,
    prepared: Prepared,
    options: AuditOptions,
) -> JudgeEvidence:
    size = max(stored.size, len(prepared.answers))
    given = options.scale_for(judge.score_name, judge.criterion)
    scale = prepared.scales.get(judge.title) or scale_in_use(verdicts.rows, given, judge.name)
    chosen = choose_labels(judge, stored, prepared, options)
    categories = shared_categories((verdicts.rows, scale), (chosen.rows, chosen.scale(scale)))
    rows = verdicts.rows.recoded(categories)
    judged = tally(rows, size, scale, declared=given is not None, of_labels=False)
    labels = chosen.tally(size, scale, categories)
    # Checks test one answer's facts. They say nothing about its style, its conduct, or a pair.
    is_conduct = rates_conduct(judge.criterion or judge.name)
    is_style = judge.stored and judge.stored.rates_style
    no_checks = is_conduct or is_style or scale.kind is ScaleKind.PAIRWISE
    evidence = Evidence(
        verdicts=judged.votes,
        ratings=judged.ratings,
        errors=judged.unreadable + judged.unexplained,
        labels=labels.votes,
        label_ratings=labels.ratings,
        checks=Votes.none(size) if no_checks else _checks(stored, prepared, size),
        label_weights=np.ones(size),
        **_traits(stored, prepared),
    )
    kept = np.ones(size, bool) if prepared.kept is None else np.isin(np.arange(size), prepared.kept)
    sheet_rows = [prepared.row_of[item] for item in prepared.files.from_sheets]
    weighted = reweight(evidence, kept, stored.draws, sheet_rows, bool(prepared.files.labels))
    evidence = replace(evidence, label_weights=weighted.weights)

    causes = Counter({_UNEXPLAINED: int(judged.unexplained[kept].sum())})
    for row, cause, times in sorted(verdicts.error_causes, key=lambda found: found[1]):
        causes[cause] += times * bool(kept[row])
    unusable = int((labels.unreadable + labels.unexplained)[kept].sum())
    notes = [*_left_out(verdicts, stored, unusable), *chosen.notes, *weighted.notes]
    if is_conduct and _checks(stored, prepared, size).fails.any():
        notes.append("By its name, it rates conduct and not facts, so the checks were not used.")
    if given is None and len({(s.pass_at, s.pass_values) for s in verdicts.rows.scales}) > 1:
        notes.append("Its verdicts were stored with different cut-offs. --pass-at applies one.")
    renumbered = np.cumsum(kept, dtype=np.int64) - 1
    return JudgeEvidence(
        judge,
        evidence if kept.all() else evidence[kept],
        label_name=chosen.key[0] if chosen.key else None,
        groups={
            name: renumbered[members[kept[members]]]
            for name, members in _groups(stored, prepared, options.by).items()
            if kept[members].any()
        },
        notes=notes,
        doubts=weighted.doubts,
        error_causes=dict((+causes).most_common(_MAX_CAUSES)),
        contradictions=int(kept[verdicts.contradictory].sum()),
    )


def _left_out(verdicts: StoredVerdicts, stored: StoredEvidence, labels: int) -> Iterator[str]:
    if verdicts.stale:
        yield f"{verdicts.stale:,} verdicts were left out: their answers have changed since."
    if verdicts.copies:
        yield (
            f"{verdicts.copies:,} rows repeat an earlier verdict exactly and may be copies, so "
            "they do not count as repeats. If they are separate calls, add a `repeat` column."
        )
    if stored.stale_outcomes:
        yield (
            f"{stored.stale_outcomes:,} check outcomes were left out: their answers have changed "
            "since. Run `ciagent mine-checks --traces` again."
        )
    if labels:
        yield (
            f"{labels:,} labels are neither pass nor fail, and were left out. "
            "If they are scores, add --scale or --pass-at."
        )


def _checks(stored: StoredEvidence, prepared: Prepared, size: int) -> Votes:
    checks = Votes.none(size)
    checks.passes[: stored.size], checks.fails[: stored.size] = (
        stored.screen.passes,
        stored.screen.fails,
    )
    for row, answer in enumerate(prepared.answers):
        for outcome in answer.outcomes:
            checks.passes[row] += outcome.status is Status.PASS
            checks.fails[row] += outcome.status is Status.FAIL
    return checks


def _traits(stored: StoredEvidence, prepared: Prepared) -> dict[str, Any]:
    """The fields of `Evidence` that describe the answers themselves."""
    made = prepared.answers[stored.size :]

    def column(name: str, of_made: Any, dtype: type = np.int64) -> Any:
        found: Any = np.asarray(stored.traits.get(name, ()), dtype)
        return np.concatenate([found, np.broadcast_to(np.asarray(of_made, dtype), len(made))])

    kinds = column("is_golden", [KINDS.index(answer.kind) for answer in made])
    kinds[: stored.size] = np.where(kinds[: stored.size], KINDS.index(AnswerKind.GOLDEN), 0)
    return {
        "kinds": kinds,
        "retrieval_empty": column("retrieval_empty", False, bool),
        "lengths": column("length", [len(answer.text or "") for answer in made]),
        "lengths_b": column("length_b", -1),
        "clusters": _clusters(stored, prepared),
        "datasets": np.unique(column("dataset_key", 0, np.uint64), return_inverse=True)[1],
        "days": column("day", -1),
        "risk": column("risk", np.nan, float),
    }


def _clusters(stored: StoredEvidence, prepared: Prepared) -> Counts:
    """Copies of one text go in one cluster, and a planted answer goes in its original's.

    Only the copies move. Merging their whole clusters would let a greeting join every session.
    """
    clusters = np.unique(stored.traits.get("cluster_key", ()), return_inverse=True)[1]
    copies = np.unique(stored.traits.get("copy_key", ()), return_inverse=True)[1]
    lowest = np.full(stored.size, stored.size)
    np.minimum.at(lowest, copies, clusters)
    if len(prepared.answers) <= stored.size:
        return np.asarray(lowest[copies])
    found = lowest[copies].tolist()
    of_text = {(a.question, a.text): c for a, c in zip(prepared.answers, found, strict=False)}
    for answer in prepared.answers[stored.size :]:
        if answer.original_id:
            found.append(found[prepared.row_of[answer.original_id]])
        else:
            found.append(of_text.get((answer.question, answer.text), len(found)))
    return np.array(found, np.int64)


def _groups(
    stored: StoredEvidence, prepared: Prepared, by: str | None
) -> Mapping[str | None, Counts]:
    """The stored groups, with the tags of the queries. A planted answer is in its original's."""
    if by is None or not prepared.answers:
        return stored.groups
    names: list[list[str | None]] = [[] for _ in prepared.answers]
    for name, members in stored.groups.items():
        for row in members.tolist() if name is not None else ():
            names[row].append(str(name))
    groups: dict[str | None, list[int]] = {name: [] for name in stored.groups}
    for row, answer in enumerate(prepared.answers):
        tags = answer.query.tags if by == "tag" and answer.query else []
        own = [*names[prepared.row_of[answer.original_id or answer.trace_id]], *tags]
        for name in dict.fromkeys(own or [None]):
            groups.setdefault(name, []).append(row)
    order = sorted(groups, key=lambda name: (name is None, name)) if by == "tag" else groups
    return {name: np.array(groups[name], np.int64) for name in order}
