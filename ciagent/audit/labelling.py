"""What a person is asked in order to label answers for a judge, and where the labels are stored."""

from dataclasses import dataclass, replace

import msgspec

from ciagent.audit.answer_kinds import AnswerKind
from ciagent.audit.answers import Answer, with_context, with_queries
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.evidence import WINNERS
from ciagent.audit.options import TABLE_LABELS, AuditOptions
from ciagent.audit.ratings import Ratings, Votes, has_pass_rule
from ciagent.audit.sheet import write_sheet
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.outcome import Status
from ciagent.core.scale import Scale, ScaleKind, names_a_fault
from ciagent.store import Store
from ciagent.store.audit import ScoreLevel
from ciagent.store.audit_items import AuditItems, AuditScope
from ciagent.store.labelling import (
    GivenLabel,
    LabelTarget,
    any_label,
    categories_beside,
    label_queue,
)

_UNNAMED_JUDGE = "verdict"
"""The name that the import gives a table's judge if the table names none."""
_MAX_GRADES = 11


@dataclass(frozen=True)
class LabelTask:
    target: LabelTarget
    about: str | None = None
    """The judge whose question is asked. None asks whether the answer is right."""
    has_rubric: bool = False
    categories: tuple[str, ...] = ()
    other_name: str | None = None
    """The name that the rater may choose for the labels instead, until they give the first."""

    @property
    def question(self) -> str:
        scale, criterion = self.target.scale, self.target.criterion
        topic = criterion or self.about
        suffix = f" for “{topic}”" if topic else ""
        if scale.kind is ScaleKind.PAIRWISE:
            return f"Which answer is better{suffix if criterion else ''}?"
        if scale.kind is ScaleKind.CATEGORIES:
            return f"Which category does this answer belong in{suffix}?"
        if scale.kind is ScaleKind.GRADED:
            ends = "" if scale.low is None else f", from {scale.low:g} to {scale.high:g}"
            return f"What score does this answer deserve{suffix}{ends}?"
        if self.has_rubric:
            return "Does this answer meet the rubric?"
        if topic and names_a_fault(topic):
            return f"Is this answer free of “{topic}”?"
        if criterion:
            return f"Does this answer pass on “{criterion}”?"
        return f"Should the judge “{topic}” pass this answer?" if topic else "Is this answer right?"

    @property
    def choices(self) -> tuple[str, ...]:
        """The values to choose from. There are none if the rater types a score."""
        scale = self.target.scale
        if scale.kind is ScaleKind.GRADED:
            return _grades(scale)
        if scale.kind is ScaleKind.CATEGORIES:
            return tuple(sorted({*self.categories, *scale.pass_values}))
        return WINNERS if scale.kind is ScaleKind.PAIRWISE else (Status.PASS, Status.FAIL)


def task_of_judge(found: JudgeEvidence, *, is_alone: bool, name: str | None = None) -> LabelTask:
    """The labels that the audit of this judge will use.

    Labels named `label` count for every judge, and those with a judge's name only for it. `name`
    chooses between the two. `is_alone` says that no other judge has rated these answers.
    """
    judge, e, in_use = found.judge, found.evidence, found.label_name
    own = judge.score_name
    if judge.criterion or own == _UNNAMED_JUDGE or in_use not in (None, TABLE_LABELS):
        names = [in_use or TABLE_LABELS]
    elif in_use:  # labels of the judge's own would replace these in its audit
        is_apart = names_a_fault(own) and not is_alone
        names = [own, TABLE_LABELS] if is_apart else [TABLE_LABELS, own]
    else:  # a judge that can be asked is often replaced by another that needs the same labels
        is_apart = (
            not is_alone or names_a_fault(own) or bool(judge.stored and judge.stored.imported)
        )
        names = [own, TABLE_LABELS] if is_apart else [TABLE_LABELS, own]
    chosen = name if name in names else names[0]
    assert chosen is not None
    scale = e.label_ratings.scale if chosen == in_use else _scale_for_new_labels(e.scale)
    is_specific = own != _UNNAMED_JUDGE and (chosen == own or is_alone)
    rubrics = [judge.stored and judge.stored.rubric, *(i.get("rubric") for i in found.identities)]
    return LabelTask(
        LabelTarget(chosen, judge.criterion, _without_binary_rule(scale)),
        about=own if is_specific else None if chosen == TABLE_LABELS else chosen,
        has_rubric=any(rubrics),
        categories=(*e.ratings.categories, *e.label_ratings.categories),
        other_name=next((other for other in names if other != chosen), None),
    )


def task_without_judge(store: Store, dataset: str) -> LabelTask:
    """Labels named `label`, on the scale of those that the dataset has already."""
    with store.read() as db:
        earlier = any_label(db, dataset, TABLE_LABELS)
    return task_of_label(store, earlier) if earlier else LabelTask(LabelTarget(TABLE_LABELS))


def task_of_label(store: Store, label: GivenLabel) -> LabelTask:
    """The task in which a stored label can be changed."""
    scale, categories = _without_binary_rule(label.scale), []
    if scale.kind is ScaleKind.CATEGORIES:
        with store.read() as db:
            categories = categories_beside(db, label)
    about = None if label.name == TABLE_LABELS else label.name
    target = LabelTarget(label.name, label.criterion, scale)
    return LabelTask(target, about, categories=tuple(categories))


def _scale_for_new_labels(judges: Scale) -> Scale:
    """The judge's own scale, unless a person could not use it and need not.

    Nobody can say whether an answer deserves 0.72, but a cut-off or a ranking can be tested against
    pass and fail.
    """
    is_continuous = judges.kind is ScaleKind.GRADED and not _grades(judges)
    if is_continuous and (has_pass_rule(judges) or judges.low is None or judges.high == 1):
        return Scale()
    return msgspec.structs.replace(judges, assumed=False)


def _without_binary_rule(scale: Scale) -> Scale:
    """A person's pass is a pass, also where an imported 1 means that the answer has a fault."""
    return Scale() if scale.kind is ScaleKind.BINARY else scale


def _grades(scale: Scale) -> tuple[str, ...]:
    """The whole grades of a short range such as 1-5. The range 0-1 is continuous."""
    low, high = scale.low, scale.high
    if low is None or high is None or low % 1 or high % 1 or not 1 < high - low < _MAX_GRADES:
        return ()
    return tuple(map(str, range(int(low), int(high) + 1)))


def draw_answers(store: Store, found: JudgeEvidence, target: LabelTarget, size: int) -> None:
    """Draw answers as `judge-audit --to-label` does, so that their labels get the right weights."""
    if target.name != found.label_name:  # the labels that the audit has used so far will not count
        e = found.evidence
        blank = replace(e, labels=Votes.none(len(e)), label_ratings=Ratings.none(len(e)))
        found = replace(found, evidence=blank)
    with scratch_folder() as folder:
        write_sheet(store, folder / "sheet.csv", size, found)


@dataclass(frozen=True)
class QueuedAnswer:
    answer: Answer
    rubrics: tuple[str, ...]


@dataclass(frozen=True)
class LabelQueue:
    answers: list[QueuedAnswer]
    """The rater's latest labelled answers in the order of labelling, and then the waiting ones."""
    labelled: int
    waiting: int
    """These two count the whole queue, of which `answers` may be a part."""


def read_queue(
    store: Store,
    found: JudgeEvidence,
    options: AuditOptions,
    scope: AuditScope,
    target: LabelTarget,
    rater: str,
) -> LabelQueue:
    """The drawn answers, each with all that the judge was shown."""
    from ciagent.audit.live_verdicts import rubric_finder

    with store.read() as db:
        items = AuditItems(db, scope, ScoreLevel.ANSWER)
        rows, labelled, waiting = label_queue(items, target, rater)
        texts = {row: columns for row, *columns in items.texts(rows)}
    answers = [
        Answer(key, AnswerKind.ANSWER, asked, text, None, ref, answer_b=other, place=(key, None))
        for key, asked, text, other, ref, *_ in map(texts.__getitem__, rows)
    ]
    if options.spec_file:
        answers = with_queries(answers, options.spec_file.spec)
    answers = with_context(store, answers, steps=True)
    judge, find_rubrics = found.judge, rubric_finder(found.judge, options)

    def rubrics(answer: Answer) -> tuple[str, ...]:
        if judge.stored:
            return (judge.stored.rubric,) if judge.stored.rubric else ()
        return tuple("\n".join([each.rule, *each.scale]) for each in find_rubrics(answer))

    return LabelQueue([QueuedAnswer(each, rubrics(each)) for each in answers], labelled, waiting)
