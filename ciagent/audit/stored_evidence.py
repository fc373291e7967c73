"""Reading an audit's evidence from the store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ciagent.audit.answer_kinds import AnswerKind
from ciagent.audit.answers import Answer
from ciagent.audit.judges import AuditedJudge
from ciagent.audit.options import TABLE_LABELS, AuditOptions
from ciagent.audit.ratings import Votes
from ciagent.core.outcome import Outcome
from ciagent.core.stats.rates import Counts
from ciagent.store import audit_ratings
from ciagent.store.audit_items import AuditItems, Columns
from ciagent.store.audit_ratings import RatingRows, StoredVerdicts
from ciagent.store.labelling import count_picked

LabelKey = tuple[str, str | None]
"""The name and the criterion of a set of labels."""


@dataclass(frozen=True)
class StoredEvidence:
    """What the store knows about the items at one level, by source. Items are numbered from 0."""

    traits: Columns = field(default_factory=dict)
    verdicts: Mapping[str, StoredVerdicts] = field(default_factory=dict)
    """By the title of each recorded judge."""
    label_keys: Sequence[LabelKey] = ()
    labels: Mapping[LabelKey, tuple[RatingRows, int]] = field(default_factory=dict)
    """The labels that a judge is compared with, each with the number of stale ones."""
    picked: Mapping[LabelKey, int] = field(default_factory=dict)
    """For the same labels, the number of answers that somebody chose to label in the UI."""
    screen: Votes = field(default_factory=lambda: Votes.none(0))
    stale_outcomes: int = 0
    draws: Sequence[Columns] = ()
    groups: Mapping[str | None, Counts] = field(default_factory=dict)
    without_time: int = 0

    @property
    def size(self) -> int:
        return len(self.screen.passes)


@dataclass(frozen=True)
class StoredTexts:
    """The texts of some or all of the items, by item number."""

    answers: Mapping[int, Answer] = field(default_factory=dict)
    check_failures: Mapping[int, list[Outcome]] = field(default_factory=dict)
    judge_reasons: Mapping[str, Mapping[tuple[int, str | None], str]] = field(default_factory=dict)
    label_reasons: Mapping[LabelKey, Mapping[int, list[str]]] = field(default_factory=dict)


def label_key(judge: AuditedJudge, keys: Sequence[LabelKey], wanted: str | None) -> LabelKey | None:
    """The labels to use. Those with another name may rate something else, so must be `wanted`."""
    names = (wanted, judge.score_name, TABLE_LABELS)
    return next(((n, judge.criterion) for n in names if n and (n, judge.criterion) in keys), None)


def read_evidence(
    items: AuditItems, judges: Sequence[AuditedJudge], options: AuditOptions
) -> StoredEvidence:
    traits, keys = items.traits(), audit_ratings.label_names(items)
    used = {key for judge in judges if (key := label_key(judge, keys, options.label_name))}
    outcomes, size = items.check_outcomes(), len(traits["length"])
    passes, fails = (
        np.bincount(outcomes["n"][side & ~outcomes["stale"]], minlength=size)
        for side in (~outcomes["failed"], outcomes["failed"])
    )
    return StoredEvidence(
        traits=traits,
        verdicts={
            judge.title: audit_ratings.read_verdicts(
                items, judge.stored.judge_id, judge.stored_criterion, options.repeats
            )
            for judge in judges
            if judge.stored
        },
        label_keys=keys,
        labels={key: audit_ratings.read_labels(items, *key) for key in used},
        picked={key: count_picked(items, *key) for key in used},
        screen=Votes(passes, fails),
        stale_outcomes=int(outcomes["stale"].sum()),
        draws=items.draws(),
        groups=items.groups(options.by) if options.by else {},
        without_time=items.without_time() if options.since else 0,
    )


def read_texts(
    items: AuditItems,
    stored: StoredEvidence,
    judges: Sequence[AuditedJudge],
    rows: Iterable[int] | None,
) -> StoredTexts:
    """Read the texts of `rows`, or of all the items."""
    rows = None if rows is None else sorted(rows)
    if rows == []:
        return StoredTexts()
    kinds = (AnswerKind.ANSWER, AnswerKind.GOLDEN)
    is_golden = stored.traits["is_golden"].tolist()
    answers = {
        n: Answer(
            item_id,
            kinds[is_golden[n]],
            question,
            text,
            place=(trace_id, span_id),
            reference=ref,
            answer_b=other,
            cluster=cluster,
        )
        for n, item_id, question, text, other, ref, cluster, trace_id, span_id in items.texts(rows)
    }
    return StoredTexts(
        answers,
        items.check_failures(rows) if stored.screen.fails.any() else {},
        {
            judge.title: audit_ratings.judge_reasons(
                items, judge.stored.judge_id, judge.stored_criterion, rows
            )
            for judge in judges
            if judge.stored
        },
        {key: audit_ratings.label_reasons(items, *key, rows) for key in stored.labels},
    )
