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

_MAX_SOURCES = 5


def run_audit(store: Store, options: AuditOptions) -> Audit:
    """Audit the judges. Bad input raises `CiagentError`, and a lack of evidence is a verdict."""
    try:
        loaded = _with_kb_changes(store, load_evidence(store, options), options)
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


def load_evidence(store: Store, options: AuditOptions) -> LoadedAudit:
    """Like `load_audit`, also for a judge that `judge-align` wrote to a file."""
    if not names_aligned_judge(options):
        return load_audit(store, options)
    from ciagent.audit.align.aligned_evidence import load_aligned_audit

    return load_aligned_audit(store, options)


def _with_kb_changes(store: Store, loaded: LoadedAudit, options: AuditOptions) -> LoadedAudit:
    """Say if checks rest on lines of the knowledge base that have been edited since."""
    spec_file = options.spec_file
    failures = [o for j in loaded.judges for d in j.details.values() for o in d.check_failures]
    is_checked = any(found.evidence.checked.any() for found in loaded.judges)
    if not (is_checked and spec_file) and not any(outcome.source for outcome in failures):
        return loaded
    from ciagent.audit import kb_changes
    from ciagent.mine.kb import read_kb
    from ciagent.mine.mine_or_screen import default_kb

    is_mined = spec_file and kb_changes.has_mined_checks(spec_file)
    if not is_mined and not any(outcome.source for outcome in failures):
        return loaded
    try:
        path = options.find_kb() if options.find_kb else default_kb(spec_file)
        if path is None:
            return loaded
        staleness = kb_changes.stale_checks(spec_file, read_kb(path))
    except CiagentError as error:
        changed, note = {}, f"The checks were not compared with the knowledge base: {error}"
    else:
        if not (changed := kb_changes.changed_lines(store, staleness, failures)):
            return loaded
        note = (
            "The knowledge base has changed since some checks were made, so they may fail right "
            f"answers ({', '.join(sorted({source for source, _ in changed})[:_MAX_SOURCES])}). "
            f"Run `ciagent mine-checks {'--check' if staleness.stale else '--traces'}`."
        )
    judges = [replace(found, notes=[note, *found.notes]) for found in loaded.judges]
    return replace(loaded, judges=judges, changed_lines=changed)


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
