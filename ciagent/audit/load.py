"""Loading everything that an audit is computed from."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np

from ciagent.audit.collect import (
    AnswerDetails,
    Asked,
    JudgeEvidence,
    Prepared,
    collect,
)
from ciagent.audit.examples import worst_rows
from ciagent.audit.judges import (
    NAME_A_JUDGE,
    AuditedJudge,
    NothingToAudit,
    find_judges,
    list_stored,
)
from ciagent.audit.label_matching import LabelFiles
from ciagent.audit.options import TABLE_LABELS, AuditOptions
from ciagent.audit.selection import AnswerSelection, select
from ciagent.audit.stored_evidence import StoredEvidence, StoredTexts, read_evidence, read_texts
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.outcome import Status
from ciagent.store import Store
from ciagent.store.audit import ScoreLevel, StoredJudge, stored_datasets, stored_judges
from ciagent.store.audit_items import AuditItems, AuditScope
from ciagent.store.journal import fold_journals
from ciagent.store.passages import ChangedLines, Passages, find_passages

_ANSWERS_PER_QUESTION_TO_WARN = 1.5


@dataclass(frozen=True)
class AuditSpending:
    calls: int = 0
    replayed: int = 0
    cost_usd: float | None = 0.0


@dataclass(frozen=True)
class LoadedAudit:
    judges: Sequence[JudgeEvidence]
    """One for each judge, criterion and level. Those at one level have the same rows."""
    source: str = ""
    """Where the answers are from, in words."""
    scope: AuditScope = field(default_factory=AuditScope)
    label_files: LabelFiles = field(default_factory=LabelFiles)
    spending: AuditSpending | None = None
    """None if no judge was asked."""
    passages: Passages = field(default_factory=dict)
    """The knowledge base's lines that checks cite. They are loaded with `keep_answers`."""
    changed_lines: ChangedLines = field(default_factory=dict)


def load_audit(store: Store, options: AuditOptions) -> LoadedAudit:
    """Read the evidence, and ask for the missing verdicts unless `options.offline`.

    Raises `NothingToAudit` if there is no judge or no answer, and `CiagentError` for bad input.
    """
    fold_journals(store)
    catalog: list[StoredJudge] = []
    datasets: dict[str, bool] = {}
    if store.exists():
        with store.read() as db:
            catalog, datasets = stored_judges(db), stored_datasets(db)
    judges = find_judges(options, catalog)
    _check_flags(options, judges)
    if not judges:
        raise _no_judge(store)
    selection = select(store, options, judges, datasets)
    judges = _present(judges, options, selection)
    _check_sheet(options, judges)

    levels = [[j for j in judges if j.level is level] for level in ScoreLevel]
    loaded, *others = (
        # Label files name the items of one level: the first, which is the answers if any.
        _load_level(store, options if n == 0 else replace(options, label_files=()), some, selection)
        for n, some in enumerate(filter(None, levels))
    )
    found = [*loaded.judges, *(judge for other in others for judge in other.judges)]
    notes = [
        *selection.notes,
        *_unaudited(catalog, judges, options),
        *_shared_truth(found, options),
    ]
    explained = [_explained(judge, notes, options, catalog) for judge in found]
    spending = next((level.spending for level in (loaded, *others) if level.spending), None)
    return replace(loaded, judges=explained, spending=spending)


def _load_level(
    store: Store, options: AuditOptions, judges: list[AuditedJudge], selection: AnswerSelection
) -> LoadedAudit:
    askable = [judge for judge in judges if judge.members]
    needs_texts = any((askable, options.spec_file, options.label_files, options.sample))
    needs_texts |= any((options.leave_out, options.keep_answers, options.to_label))
    stored, texts, passages = StoredEvidence(), StoredTexts(), {}
    with store.read() if store.exists() else nullcontext() as db:
        if db:
            items = AuditItems(db, selection.scope, judges[0].level)
            stored = read_evidence(items, judges, options)
        if judges[0].level is ScoreLevel.ANSWER or options.level:
            _check_names(options, judges, stored)
        if db and not needs_texts:
            # The usual audit of a large store, which reads the texts of its examples only.
            found = [
                collect(j, stored.verdicts[j.title], stored, Prepared(), options) for j in judges
            ]
            examples = [worst_rows(judge.evidence) for judge in found]
            texts = read_texts(items, stored, judges, {row for rows in examples for row in rows})
            found = [_with_details(judge, stored, texts, Prepared(), None) for judge in found]
            return LoadedAudit(found, selection.source, selection.scope)
        if db:
            texts = read_texts(items, stored, judges, None)
        if db and options.keep_answers:
            queries = options.spec_file.spec.queries if options.spec_file else ()
            passages = find_passages(db, (query.model_dump() for query in queries))

    from ciagent.audit.extra_evidence import prepare

    prepared = prepare(store, options, judges, stored, list(texts.answers.values()))
    asked: dict[str, Asked] = {}
    spending = None
    if askable:
        from ciagent.audit.live_verdicts import ask_judges

        asked, counts = ask_judges(store, options, askable, stored, prepared)
        if not options.offline:
            spending = AuditSpending(counts.calls, counts.replayed, counts.cost_usd)
    found = []
    for judge in judges:
        live = asked.get(judge.title)
        verdicts = live.verdicts if live else stored.verdicts[judge.title]
        collected = collect(judge, verdicts, stored, prepared, options)
        found.append(_with_details(collected, stored, texts, prepared, live))
    is_sample = options.sample and sum(row < stored.size for row in prepared.rows) < stored.size
    source = f"a sample of {selection.source}" if is_sample else selection.source
    return LoadedAudit(found, source, selection.scope, prepared.files.summary, spending, passages)


def _with_details(
    found: JudgeEvidence,
    stored: StoredEvidence,
    texts: StoredTexts,
    prepared: Prepared,
    asked: Asked | None,
) -> JudgeEvidence:
    """Attach the texts and reasons, and the notes from each source of evidence."""
    judge, e = found.judge, found.evidence
    reasons = asked.reasons if asked else texts.judge_reasons.get(judge.title, {})
    any_reason = {row: reason for (row, _), reason in sorted(reasons.items(), key=lambda r: r[1])}
    label_reasons = texts.label_reasons.get((found.label_name or "", judge.criterion), {})
    # A sample is numbered anew, so its rows differ from those of the store.
    rows = dict(enumerate(prepared.rows)) or {row: row for row in texts.answers}
    verdicts = np.array([None, "fail", "pass"])[e.judged * (1 + e.passed)]
    details = {}
    for row, n in rows.items():
        answer = prepared.answers[n] if prepared.answers else texts.answers[n]
        failures = [outcome for outcome in answer.outcomes if outcome.status is Status.FAIL]
        known = {outcome.found for outcome in failures}  # the screen may have found the same fault
        failures += [o for o in texts.check_failures.get(n, ()) if o.found not in known]
        reason = reasons.get((n, verdicts[row]))
        details[row] = AnswerDetails(
            answer,
            failures if e.check_failed[row] else (),
            reason or (any_reason.get(n) if e.ratings.counts[row] else None),
            label_reasons.get(n, ()),
        )
    notes = [*prepared.notes, *(asked.notes if asked else ()), *_scope_notes(stored), *found.notes]
    found = replace(found, details=details, notes=notes)
    if asked and asked.stopped:
        step = "Fix that and run the same command again. The verdicts so far are saved."
        found = replace(found, failure=(f"The audit stopped early: {asked.stopped}", step))
    return replace(found, identities=asked.identities) if asked else found


def _scope_notes(stored: StoredEvidence) -> Iterator[str]:
    questions = np.asarray(stored.traits.get("unclustered_question", ()))
    questions = questions[questions != 0]
    answers = len(questions) / max(len(np.unique(questions)), 1)
    if answers >= _ANSWERS_PER_QUESTION_TO_WARN:
        yield (
            f"There are {answers:.1f} answers to each question, and they count as independent. If "
            "they are not, the intervals are too narrow: import with --column cluster=question."
        )
    if stored.without_time:
        yield f"--since left out {stored.without_time:,} answers that have no timestamp."


def _check_flags(options: AuditOptions, judges: Sequence[AuditedJudge]) -> None:
    if not all(rubric.strip() for rubric in options.rubrics):
        raise CiagentError("--rubric is blank", hint="Say what a passing answer must do.")
    recorded = [judge.name for judge in judges if judge.stored]
    flags = {"--plant": options.plant, "--answers": options.answers_file}
    flags |= {"--baseline-dir": options.baseline_dir, "--live": options.live}
    if len(recorded) == len(judges):
        flags |= {"--rubric": bool(options.rubrics), "--prompt-file": bool(options.prompt_files)}
    for flag in (flag for flag, given in flags.items() if given):
        if recorded or not judges:
            cause = f", and {recorded[0]} is only a record of verdicts" if recorded else ""
            raise CiagentError(
                f"{flag} needs a judge that can be asked{cause}",
                hint="Name one with --judge provider:model or python:module:function.",
            )


def _check_names(
    options: AuditOptions, judges: Sequence[AuditedJudge], stored: StoredEvidence
) -> None:
    """A misspelt name would otherwise be ignored."""
    labels, wanted = sorted({name for name, _ in stored.label_keys}), options.label_name
    if wanted and wanted not in labels:
        hint = did_you_mean(wanted, labels) or f"They have: {', '.join(labels) or 'none'}."
        raise CiagentError(f"these answers have no labels named {wanted!r}", hint=hint)
    if given := options.scales:
        known = {TABLE_LABELS, *labels, *(judge.criterion or TABLE_LABELS for judge in judges)}
        known |= {judge.score_name for judge in judges}
        for name in filter(None, {*given.scales, *given.cutoffs, *given.pass_values} - known):
            hint = did_you_mean(name, known) or f"The names are: {', '.join(sorted(known))}."
            raise CiagentError(f"no audited judge, criterion or label is named {name!r}", hint=hint)


def _check_sheet(options: AuditOptions, judges: Sequence[AuditedJudge]) -> None:
    if not options.to_label:
        return
    from ciagent.audit.sheet import check_sheet_path

    check_sheet_path(options.sheet)
    if len(judges) > 1:
        flag = "--judge" if len({judge.name for judge in judges}) > 1 else "--criterion"
        raise CiagentError(
            "--to-label draws answers by the verdicts of one judge",
            hint=f"Choose one of {', '.join(judge.title for judge in judges)} with {flag}.",
        )


def _no_judge(store: Store) -> NothingToAudit:
    if not store.exists():
        return NothingToAudit(f"there is no store at {store.path} yet")
    return NothingToAudit("the store holds no verdicts on its answers")


def _present(
    judges: list[AuditedJudge], options: AuditOptions, selection: AnswerSelection
) -> list[AuditedJudge]:
    """Drop the stored judges and criteria that nobody named and that are not in these datasets."""
    datasets = set(selection.scope.datasets)
    if not all(judge.part for judge in judges):
        return judges
    here = [judge for judge in judges if judge.part and datasets.intersection(judge.part.datasets)]
    if options.judges:
        return [j for j in judges if j in here or all(j.name != other.name for other in here)]
    if not here:
        raise NothingToAudit(f"there are no verdicts on the answers of {selection.source}")
    return here


def _unaudited(
    catalog: Sequence[StoredJudge], judges: Sequence[AuditedJudge], options: AuditOptions
) -> Iterator[str]:
    if options.judges or options.level or not all(judge.stored for judge in judges):
        return
    audited = [judge.stored for judge in judges]
    if inner := [j.name for j in catalog if j.parts and not j.datasets and j not in audited]:
        yield (
            f"Judges of steps or sessions that have no labels were left out: {', '.join(inner)}. "
            "Name one with --judge to audit it."
        )


def _shared_truth(found: Sequence[JudgeEvidence], options: AuditOptions) -> Iterator[str]:
    if len({one.judge.name for one in found}) < 2 or options.judges or not found[0].judge.stored:
        return
    if any(j.label_name not in (j.judge.name, None) or j.evidence.checked.any() for j in found):
        yield (
            "All these judges were compared with the same checks and labels. "
            "If one grades something else, name the others with --judge."
        )


def _explained(
    found: JudgeEvidence, notes: list[str], options: AuditOptions, catalog: Sequence[StoredJudge]
) -> JudgeEvidence:
    """Add the notes on what the judge did not cover, and say why if it covered nothing."""
    judge, e, failure = found.judge, found.evidence, found.failure
    if e.rated.any() or e.errors.any() or failure:
        return replace(found, notes=[*notes, *found.notes, *_coverage(found, options)])
    if options.since and not len(e):
        failure = (
            "No answer is as recent as --since.",
            "Give an earlier time, or import new traces.",
        )
    elif judge.stored:
        failure = f"{judge.name} has no current verdicts on these answers.", NAME_A_JUDGE
    elif not found.identities:
        failure = "None of these traces has an answer to judge.", "Export them with their outputs."
    else:
        failure = (
            f"No verdicts of {judge.name} with this rubric and these settings are stored.",
            f"Run it without --offline. {list_stored(catalog)}".strip(),
        )
    return replace(found, notes=[*notes, *found.notes], failure=failure)


def _coverage(found: JudgeEvidence, options: AuditOptions) -> Iterator[str]:
    judge, attempts = found.judge, found.evidence.readable + found.evidence.errors
    if not judge.members or options.offline:
        if unjudged := int(np.sum(attempts == 0)):
            total = f"{len(attempts):,} {judge.level}s"
            yield f"This judge has no verdict on {unjudged:,} of the {total}."
        if short := int(np.sum((attempts > 0) & (attempts < (options.repeats or 0)))):
            why = "--offline asks for none" if judge.members else "a recorded judge cannot be asked"
            yield f"Some answers have fewer than {options.repeats} repeats ({short:,}), and {why}."
    if judge.stored and judge.level is ScoreLevel.ANSWER and not options.level:
        for part in judge.stored.parts:
            if part.level is not judge.level and judge.stored.name not in part.label_names:
                yield f"It has {part.size:,} scores on {part.level}s: see --level {part.level}."
    if judge.stored and judge.stored.rubric:
        yield f"Its rubric: {judge.stored.rubric[:200]}"
    if found.contradictions:
        yield f"In {found.contradictions:,} replies, the score and the verdict disagree."
