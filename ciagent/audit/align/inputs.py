"""Loads the labelled answers and the judges' ratings. It asks a live judge for missing ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ciagent.audit.align import from_evidence as convert
from ciagent.audit.align.live_ratings import LiveJudges, NamedCase, open_live_judges
from ciagent.audit.align.options import judge_names
from ciagent.audit.align.proof import label_fit
from ciagent.audit.align.split import LabelledSet, group_hash
from ciagent.audit.answers import Answer, shuffle_key
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.judges import NAME_A_JUDGE, NothingToAudit, versioned_name
from ciagent.audit.load import load_audit
from ciagent.audit.options import AuditOptions
from ciagent.core.errors import CiagentError
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.rates import Numbers
from ciagent.judge.aligned_decision import DecisionRule, RatingGrid, Voter
from ciagent.judge.aligned_file import is_aligned_file
from ciagent.store import Store
from ciagent.store.alignments import split_groups
from ciagent.store.audit import ScoreLevel, stored_judges

# A judge may join a panel if it has rated this share of the labelled answers.
_MIN_PANEL_COVERAGE = 0.9


@dataclass(frozen=True)
class AlignInputs:
    answers: Sequence[Answer]
    grids: Mapping[str, RatingGrid]
    """The ratings of all the answers, by the judge's name."""
    labelled: LabelledSet
    unlabelled_ids: Mapping[int, str]
    original: DecisionRule
    others: list[Voter]
    """The other judges that may join a panel."""
    label_name: str | None
    criterion: str | None
    label_reasons: Mapping[int, str]
    notes: list[str]
    live: LiveJudges | None = None
    cases: Mapping[int, NamedCase] = field(default_factory=dict)
    """What a live judge is shown of each answer, by its row."""


def load_inputs(store: Store, options: AuditOptions) -> AlignInputs:
    named = judge_names(options)
    if aligned := next(filter(is_aligned_file, named), None):
        raise CiagentError(
            f"{aligned} is already an aligned judge",
            hint="Give the judge that it was made from with --judge.",
        )
    loading = replace(options, offline=True, keep_answers=True, sample=None, repeats=1)
    if len(named) == 1:
        loading = _with_other_recorded(store, loading, named[0])
    try:
        judges = _comparable(load_audit(store, loading).judges, bool(named))
    except NothingToAudit as nothing:
        raise CiagentError(nothing.cause, hint=nothing.hint or NAME_A_JUDGE) from None
    first = judges[0]
    answers = [first.details[row].answer for row in range(len(first.evidence))]
    all_labels = convert.label_values(first.evidence)
    labels, live = all_labels, None
    cases: dict[int, NamedCase] = {}
    if first.judge.members:
        live, cases = open_live_judges(store, options, judges, answers)
        labels = _sample(
            np.where(np.isin(np.arange(len(labels)), [*cases]), labels, np.nan),
            answers,
            options.sample,
        )
        grids = live.grids(cases, labels, options.repeats or 1, first.evidence.ratings.categories)
    else:
        labels = _sample(labels, answers, options.sample)
        grids = _recorded_grids(store, replace(loading, repeats=options.repeats), judges)

    with store.read() as db:
        group_of = split_groups(db)
    groups = [group_hash(group_of.get(a.trace_id, f"q{a.question}")) for a in answers]
    everything = LabelledSet(
        np.arange(len(answers)),
        labels,
        np.array(groups, np.int64),
        first.evidence.design.weights,
        first.evidence.check_failed,
        grids,
    )
    labelled = everything[~np.isnan(labels)]
    rules = [
        convert.original_rule(each.judge.name, grids[each.judge.name], each.evidence, labels)
        for each in judges
    ]
    notes = []
    original = rules[0]
    if not named and len(rules) > 1:
        working = labelled.split()[0]
        original = max(
            rules, key=lambda r: label_fit(working.decisions(r), working).cohens_kappa or 0
        )
        notes.append(f"Of {len(rules)} judges, the best on the working labels is the original.")
    rated = ~np.isnan(labelled.decisions(original))
    notes += _coverage_notes(original, grids, int(np.sum(~rated)), bool(rated.any()), options)
    labelled = labelled[rated]
    others = [
        rule.voters[0]
        for rule in rules
        if rule is not original
        and not (rule.calibration or original.calibration)
        and np.mean(~np.isnan(labelled.decisions(rule))) >= _MIN_PANEL_COVERAGE
    ]
    return AlignInputs(
        answers,
        grids,
        labelled,
        {row: answers[row].trace_id for row in np.flatnonzero(np.isnan(all_labels)).tolist()},
        original,
        others,
        first.label_name,
        first.judge.criterion,
        {row: " ".join(d.label_reasons) for row, d in first.details.items() if d.label_reasons},
        notes,
        live,
        cases,
    )


def _with_other_recorded(store: Store, options: AuditOptions, name: object) -> AuditOptions:
    """If `name` is an imported judge, add the other imported ones as candidates for a panel."""
    if not store.exists():
        return options
    with store.read() as db:
        imported = [judge for judge in stored_judges(db) if judge.imported and judge.datasets]
    own = next((judge for judge in imported if judge.name == name), None)
    if own is None or options.scales or options.criterion:  # these may not suit the other judges
        return options
    beside = [j for j in imported if j is not own and set(j.datasets) & set(own.datasets)]
    return replace(options, judges=[versioned_name(judge) for judge in (own, *beside)])


def _comparable(loaded: Sequence[JudgeEvidence], named: bool) -> list[JudgeEvidence]:
    """Return the judge to align, then the others that are compared with the same labels."""
    on_answers = [each for each in loaded if each.judge.level is ScoreLevel.ANSWER]
    if not on_answers:
        raise CiagentError(
            "only judges of answers can be aligned, and these rate steps or sessions",
            hint="Use `ciagent judge-audit` for them.",
        )
    with_labels = [each for each in on_answers if each.evidence.has_label.any()]
    choices = [j for j in with_labels if not named or j.judge.name == on_answers[0].judge.name]
    if not choices:
        about_labels = [note for note in on_answers[0].notes if "label" in note]
        draw = "Draw answers to label: ciagent judge-audit --to-label 100 -o sheet.csv"
        raise CiagentError(
            f"there are no labels to align {on_answers[0].judge.name} with",
            hint=" ".join(about_labels) or draw,
        )

    def subject(each: JudgeEvidence) -> tuple[object, ...]:
        binary = convert.is_binary(each.evidence)
        scale = None if binary else str(each.evidence.scale)
        return each.label_name, each.judge.criterion, scale, bool(each.judge.members)

    if len({subject(each) for each in choices}) > 1:
        flag = "--judge" if len({each.judge.name for each in choices}) > 1 else "--criterion"
        raise CiagentError(
            "judges that rate different things are aligned one at a time",
            hint=f"Choose one of {', '.join(each.judge.title for each in choices)} with {flag}.",
        )
    return [each for each in with_labels if subject(each) == subject(choices[0])]


def _sample(labels: Numbers, answers: Sequence[Answer], size: int | None) -> Numbers:
    """Return `labels` with all but `size` of them removed."""
    rows = np.flatnonzero(~np.isnan(labels)).tolist()
    rows.sort(key=lambda row: shuffle_key(answers[row].trace_id))
    return np.where(np.isin(np.arange(len(labels)), rows[:size]), labels, np.nan)


def _recorded_grids(
    store: Store, options: AuditOptions, first_repeats: Sequence[JudgeEvidence]
) -> dict[str, RatingGrid]:
    every = {
        j.judge.title: j for j in load_audit(store, replace(options, keep_answers=False)).judges
    }
    grids: dict[str, RatingGrid] = {}
    categories: Sequence[str] = first_repeats[0].evidence.ratings.categories
    for first in first_repeats:
        grid = convert.recorded_grid(every[first.judge.title].evidence, first.evidence, categories)
        grids[first.judge.name], categories = grid, grid.categories
    return grids


def _coverage_notes(
    original: DecisionRule,
    grids: Mapping[str, RatingGrid],
    unrated: int,
    any_rated: bool,
    options: AuditOptions,
) -> list[str]:
    [voter], notes = original.voters, []
    if not any_rated:
        hint = (
            "Run it without --offline." if options.offline else "`ciagent judge-audit` shows why."
        )
        raise CiagentError(f"{voter.judge} has no readable verdict on a labelled answer", hint=hint)
    if unrated:
        notes.append(f"{unrated:,} labelled answers have no readable verdict and were left out.")
    scale = grids[voter.judge].scale
    if (
        original.binary
        and scale.kind is ScaleKind.GRADED
        and (scale.assumed or scale.pass_at is None)
    ):
        notes.append(
            f"The original cut-off of {voter.pass_at:g} is assumed. Give yours with --pass-at."
        )
    return notes
