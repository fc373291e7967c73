"""An audit from start to end: load the evidence, compute the report, and save it."""

from dataclasses import replace

from ciagent.audit.advice import ONE_WAY_CLAIM
from ciagent.audit.align.options import names_aligned_judge
from ciagent.audit.assess import assess
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.compare import compare_all
from ciagent.audit.evidence import Evidence
from ciagent.audit.history import save_audit
from ciagent.audit.judges import NAME_A_JUDGE, AuditedJudge, NothingToAudit
from ciagent.audit.load import LoadedAudit, load_audit
from ciagent.audit.options import AuditOptions
from ciagent.audit.ratings import Votes
from ciagent.audit.result import Audit, AuditReport, JudgeAudit
from ciagent.audit.sheet import Sheet, how_to_fill, write_sheet
from ciagent.audit.verdict import Verdict
from ciagent.core.errors import CiagentError
from ciagent.store import Store


def run_audit(store: Store, options: AuditOptions) -> Audit:
    """Audit the judges. Bad input raises `CiagentError`, and a lack of evidence is a verdict."""
    load = load_audit
    if names_aligned_judge(options):
        from ciagent.audit.align.aligned_evidence import load_aligned_audit as load
    try:
        loaded = load(store, options)
    except NothingToAudit as nothing:
        why = f"{nothing.file} {nothing.cause}" if nothing.file else nothing.cause
        failure = (f"Nothing to audit: {why}.", nothing.hint or NAME_A_JUDGE)
        loaded = LoadedAudit(
            [JudgeEvidence(AuditedJudge(""), Evidence.of(Votes.none(0)), failure=failure)]
        )
    first, sheet = loaded.judges[0], None
    if options.to_label and options.sheet and first.evidence.rated.any() and not first.failure:
        sheet = write_sheet(store, options.sheet, options.to_label, first)
    report = build_report(loaded, options, sheet)
    if options.save and report.judge and not store.is_export:
        try:
            save_audit(store, report, loaded, options)
        except CiagentError as error:
            report = replace(report, notes=[*report.notes, f"This audit was not saved: {error}"])
    return Audit(report, loaded, options.require_trustworthy)


def build_report(
    loaded: LoadedAudit, options: AuditOptions, sheet: Sheet | None = None
) -> AuditReport:
    audits = [assess(found, options) for found in loaded.judges]
    worst = min(audits, key=_rank)
    if sheet:
        worst = replace(worst, next_step=how_to_fill(sheet, worst.judge_scale), needs_labels=False)
    elif worst.needs_labels and len(audits) > 1:
        flag = "--judge" if len({audit.judge for audit in audits}) > 1 else "--criterion"
        worst = replace(worst, next_step=f"{worst.next_step} A sheet is drawn for one {flag}.")
    # Judges that nobody named together may grade different things.
    named = options.judges or options.rubrics or options.prompt_files
    return AuditReport(
        **vars(worst),
        claim=ONE_WAY_CLAIM,
        source=loaded.source,
        by=options.by,
        judges=audits if len(audits) > 1 else [],
        comparisons=compare_all(loaded.judges) if named else [],
        label_files=loaded.label_files,
        spending=loaded.spending,
        sheet=sheet,
    )


def _rank(audit: JudgeAudit) -> tuple[int, float, float]:
    """Sorts the worst audit first."""
    agreement = audit.measures.weighted_kappa.value or audit.label_agreement or 0
    return list(Verdict).index(audit.verdict), -(audit.false_pass_rate or 0), agreement
