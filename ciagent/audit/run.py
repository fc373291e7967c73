"""An audit from start to end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from ciagent.audit.advice import ONE_WAY_CLAIM
from ciagent.audit.assess import assess
from ciagent.audit.collect import Collected, Collector, check_label_name
from ciagent.audit.compare import compare
from ciagent.audit.evidence import Evidence, Votes
from ciagent.audit.judges import (
    NAME_A_JUDGE,
    AuditedJudge,
    NothingToAudit,
    find_contenders,
    list_stored,
)
from ciagent.audit.options import AuditOptions
from ciagent.audit.plan import AuditPlan
from ciagent.audit.result import Audit, AuditReport, Comparison, JudgeAudit, Sheet
from ciagent.audit.selection import select
from ciagent.audit.verdict import Verdict
from ciagent.core.errors import CiagentError
from ciagent.store import Store
from ciagent.store.audit import Audited, AuditScope, StoredJudge, stored_datasets, stored_judges
from ciagent.store.journal import add_new_rows, fold_journals

_ANSWERS_PER_QUESTION_TO_WARN = 1.5


def run_audit(store: Store, options: AuditOptions) -> Audit:
    """Audit the judges. Bad input raises `CiagentError`; a lack of evidence is a verdict."""
    try:
        return _run(store, options)
    except NothingToAudit as nothing:
        why = f"{nothing.file} {nothing.cause}" if nothing.file else nothing.cause
        failure = (f"Nothing to audit: {why}.", nothing.hint or NAME_A_JUDGE)
        audit = assess("", Collected(Evidence.of(Votes.none(0)), None), failure=failure)
        return Audit(_report([audit], AuditPlan(AuditScope(), ""), [], None))


def _run(store: Store, options: AuditOptions) -> Audit:
    fold_journals(store)
    stored: list[StoredJudge] = []
    datasets: dict[str, bool] = {}
    if store.exists():
        with store.read() as db:
            stored, datasets = stored_judges(db), stored_datasets(db)
    contenders = find_contenders(options, stored)
    _refuse_what_needs_calls(options, contenders)
    if not contenders:
        raise _no_judge(store, stored)
    selection = select(store, options, contenders, datasets)
    plan = AuditPlan(selection.scope, selection.source, list(selection.notes))
    if not options.judges and all(contender.stored for contender in contenders):
        contenders = _present(contenders, stored, plan)
    imported = all(contender.stored and contender.stored.imported for contender in contenders)
    plan.scope = replace(plan.scope, twins_share_verdicts=not imported)
    _check_before_paying(store, options, contenders, plan)

    can_ask = any(contender.members for contender in contenders)
    if can_ask or options.spec_file or options.label_files or options.sample:
        from ciagent.audit.prepare import prepare

        prepare(store, options, contenders, plan)
    if not store.exists():
        raise _no_judge(store, stored)
    return _conclude(store, options, contenders, stored, plan)


def _refuse_what_needs_calls(options: AuditOptions, contenders: Sequence[AuditedJudge]) -> None:
    if not all(rubric.strip() for rubric in options.rubrics):
        raise CiagentError("--rubric is blank", hint="Say what a passing answer must do.")
    recorded = [contender.name for contender in contenders if contender.stored]
    flags = {"--plant": options.plant, "--answers": options.answers_file}
    flags |= {"--baseline-dir": options.baseline_dir, "--live": bool(options.live_ids)}
    if len(recorded) == len(contenders):
        flags |= {"--rubric": bool(options.rubrics)}
    for flag in (flag for flag, given in flags.items() if given):
        if recorded or not contenders:
            cause = f", and {recorded[0]} is only a record of verdicts" if recorded else ""
            raise CiagentError(
                f"{flag} needs a judge that can be asked{cause}",
                hint="Name one with --judge provider:model or python:module:function.",
            )


def _no_judge(store: Store, stored: Sequence[StoredJudge]) -> NothingToAudit:
    if not store.exists():
        return NothingToAudit(f"there is no store at {store.path} yet")
    if inner := sum(judge.inner_scores for judge in stored):
        return NothingToAudit(
            f"the store's {inner:,} scores are all on inner steps, not on answers"
        )
    return NothingToAudit("the store holds no verdicts on its answers")


def _present(
    contenders: list[AuditedJudge], stored: Sequence[StoredJudge], plan: AuditPlan
) -> list[AuditedJudge]:
    """Of the judges that nobody named, those that have judged these answers."""
    here = [c for c in contenders if c.stored and set(c.stored.datasets) & set(plan.scope.datasets)]
    if not here:
        raise NothingToAudit(f"there are no verdicts on the answers of {plan.source}")
    if inner := [judge.name for judge in stored if judge.inner_scores and not judge.datasets]:
        plan.notes.append(f"Judges of inner steps only were left out: {', '.join(inner)}.")
    return here


def _check_before_paying(
    store: Store, options: AuditOptions, contenders: Sequence[AuditedJudge], plan: AuditPlan
) -> None:
    if options.to_label:
        from ciagent.audit.sheet import check_sheet_path

        check_sheet_path(options.sheet)
        if len(contenders) > 1:
            names = ", ".join(contender.name for contender in contenders)
            hint = f"Choose one of {names} with --judge; the labels will serve for all."
            raise CiagentError("--to-label draws by the verdicts of one judge", hint=hint)
    if options.label_name and store.exists():
        with store.read() as db:
            check_label_name(options.label_name, Audited(db, plan.scope).label_names())


def _conclude(
    store: Store,
    options: AuditOptions,
    contenders: Sequence[AuditedJudge],
    stored: Sequence[StoredJudge],
    plan: AuditPlan,
) -> Audit:
    sheet = None
    draw: list[dict[str, object]] = []
    with store.read() as db:
        audited = Audited(db, plan.scope)
        collector = Collector(audited, plan, options)
        collected = {contender.name: collector.collect(contender) for contender in contenders}
        evidence = {name: found.evidence for name, found in collected.items()}
        groups = audited.groups(options.by, plan.tags) if options.by else None
        if (answers := audited.answers_per_question()) >= _ANSWERS_PER_QUESTION_TO_WARN:
            plan.notes.append(
                f"There are {answers:.1f} answers to a question, taken as independent. If they are "
                "not, the intervals are too narrow. A table can say so: --column cluster=question."
            )
        texts = audited.texts(("trace_id", "question", "answer")) if options.keep_answers else {}
        first = evidence[contenders[0].name]
        if options.to_label and options.sheet and first.judged.any() and not plan.stopped:
            from ciagent.audit.sheet import write_sheet

            sheet, draw = write_sheet(options.sheet, options.to_label, audited, first)
    if draw:
        with store.write() as db:
            add_new_rows(db, "draws", draw)

    if len(contenders) > 1 and not options.judges and not options.rubrics:
        plan.notes += _shared_truth(collected)
    audits = []
    for contender in contenders:
        found = collected[contender.name]
        found.notes[:0] = [*dict.fromkeys(plan.notes), *_coverage(contender, found, options)]
        failure = _failure(contender, found.evidence, stored, plan)
        can_ask = bool(contender.members)
        audits.append(
            assess(contender.name, found, can_ask=can_ask, groups=groups, failure=failure)
        )
    # Judges that nobody named together may grade different things.
    pairs = list(combinations(evidence.items(), 2)) if options.judges or options.rubrics else []
    comparisons = [compare(*a, *b, pairs=len(pairs)) for a, b in pairs]
    return Audit(_report(audits, plan, comparisons, sheet), evidence, list(texts.values()))


def _shared_truth(collected: dict[str, Collected]) -> list[str]:
    if all(
        c.label_name in (name, None) and not c.evidence.checked.any()
        for name, c in collected.items()
    ):
        return []
    return [
        "All these judges were held against the same checks and labels. "
        "If one grades something else, leave it out with --judge."
    ]


def _coverage(
    contender: AuditedJudge, collected: Collected, options: AuditOptions
) -> Iterator[str]:
    e = collected.evidence
    attempts = e.verdicts.total + e.errors
    if not attempts.any():
        return
    asked_all = contender.members and not options.offline
    if not asked_all and (unjudged := int((attempts == 0).sum())):
        yield f"This judge has no verdict on {unjudged:,} of the {len(attempts):,} answers."
    wanted = options.repeats or 0
    if not asked_all and (short := int(((attempts > 0) & (attempts < wanted)).sum())):
        why = "--offline asks for none" if contender.members else "a recorded judge cannot be asked"
        yield f"Some answers have fewer than {wanted} repeats ({short:,}), and {why}."
    if contender.stored and contender.stored.inner_scores:
        yield f"Its scores on inner steps were left out ({contender.stored.inner_scores:,})."
    if contender.stored and contender.stored.rubric:
        yield f"Its rubric: {contender.stored.rubric[:200]}"
    if collected.contradictions:
        yield f"In {collected.contradictions:,} replies, score and verdict contradict."


def _failure(
    contender: AuditedJudge, e: Evidence, stored: Sequence[StoredJudge], plan: AuditPlan
) -> tuple[str, str] | None:
    if why := plan.stopped.get(contender.name):
        saved = "Mend that and run the same command: the verdicts so far are saved."
        return f"The audit stopped early: {why}", saved
    if e.judged.any() or e.errors.any():
        return None
    if not contender.members:
        return f"{contender.name} has no verdicts on these answers.", NAME_A_JUDGE
    if not plan.seats[contender.name]:
        return "None of these traces has an answer to judge.", "Export them with their outputs."
    return (
        f"No verdicts of {contender.name} with this rubric and these settings are stored.",
        f"Run it without --offline. {list_stored(stored)}".strip(),
    )


def _report(
    audits: list[JudgeAudit], plan: AuditPlan, comparisons: list[Comparison], sheet: Sheet | None
) -> AuditReport:
    worst = min(audits, key=lambda a: (list(Verdict).index(a.verdict), -(a.false_pass_rate or 0)))
    return AuditReport(
        **vars(worst),
        claim=ONE_WAY_CLAIM,
        source=plan.source,
        judges=audits if len(audits) > 1 else [],
        comparisons=comparisons,
        label_files=plan.label_files,
        spending=plan.spending,
        sheet=sheet,
    )
