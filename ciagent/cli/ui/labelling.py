"""The audit of stored verdicts, and the blind labelling that feeds it. No judge is ever asked."""

from dataclasses import dataclass, replace
from pathlib import Path

from starlette.responses import Response

from ciagent.audit.audit_judge import run_audit
from ciagent.audit.evidence import VerdictRule
from ciagent.audit.judges import versioned_name
from ciagent.audit.label_files import sheet_id
from ciagent.audit.options import TABLE_LABELS, AuditOptions
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields, go_to, key_of, one_of, pick, whole_number
from ciagent.core.errors import CiagentError
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.outcome import Status
from ciagent.judge.llm import full_name
from ciagent.judge.rubrics import judge_names_of
from ciagent.report.html.audit import audit_page
from ciagent.report.html.page import Page
from ciagent.store.audit import stored_judges
from ciagent.store.journal import fold_journals
from ciagent.store.labelling import drawn_ids, label_queue, set_label

_MAX_DRAW = 500
_TAKEN_BACK = "none"


@dataclass(frozen=True)
class JudgeOnDataset:
    """A judge, on the answers of one dataset."""

    judge: str
    dataset: str
    rubric: str | None
    options: AuditOptions

    @property
    def key(self) -> str:
        return key_of(self.options.judges, self.dataset)


def audit(project: UiProject, fields: Fields) -> Page:
    subject, picker = _chosen(project, fields)
    found = run_audit(project.store, replace(subject.options, keep_answers=True))
    page = audit_page(found)
    return Page(page.title, "audited.html", {**page.context, **picker})


def queue(project: UiProject, fields: Fields) -> Page:
    subject, picker = _chosen(project, fields)
    # New labels get the name of those that the audit uses, or it would ignore them.
    report = run_audit(project.store, subject.options).report
    name = report.label_name or TABLE_LABELS
    if report.criterion or report.measures.rule not in (VerdictRule.PASS_FAIL, VerdictRule.RANKING):
        raise CiagentError(
            f"this page labels pass or fail, which cannot be compared with {report.title}",
            hint="Label on a sheet: `ciagent judge-audit --to-label 50 -o sheet.csv`.",
        )
    with project.store.read() as db:
        rows = label_queue(db, subject.dataset, name, project.rater)
    context = {
        "answers": [row | {"id": sheet_id(row.pop("trace_id"))} for row in rows],
        "name": name,
        "rater": project.rater,
        "largest": _MAX_DRAW,
    }
    return Page("Label", "label.html", context | picker)


def draw(project: UiProject, fields: Fields) -> Response:
    """Draw answers as `judge-audit --to-label` does, so that their labels get the right weights."""
    subject, _ = _chosen(project, fields)
    size = whole_number(fields, "size", 30, _MAX_DRAW)
    with scratch_folder() as folder:
        options = replace(subject.options, to_label=size, sheet=Path(folder, "sheet.csv"))
        report = run_audit(project.store, options).report
    if report.sheet is None:
        raise CiagentError(" ".join(report.reasons), hint=report.next_step)
    return go_to("/label", of=subject.key)


def label(project: UiProject, fields: Fields) -> Response:
    given = one_of(fields, "label", (_TAKEN_BACK, Status.PASS, Status.FAIL))
    name = fields.get("name") or TABLE_LABELS
    with project.store.write() as db:
        trace_id = pick({sheet_id(key): key for key in drawn_ids(db)}, fields.get("id"), "answer")
        set_label(
            db, trace_id, name, project.rater, None if given == _TAKEN_BACK else Status(given)
        )
    return Response(status_code=204)


def result(project: UiProject, fields: Fields) -> Page:
    subject, picker = _chosen(project, fields)
    page = audit_page(run_audit(project.store, subject.options))
    return Page("Agreement", "agreement.html", {**page.context, **picker, "largest": _MAX_DRAW})


def _chosen(project: UiProject, fields: Fields) -> tuple[JudgeOnDataset, dict[str, object]]:
    """The chosen judge and dataset, and the context for the picker at the top of a page."""
    subjects = {subject.key: subject for subject in _subjects(project)}
    if not subjects:
        raise CiagentError(
            "the store holds no judge's verdicts yet",
            hint="Import some with `ciagent import`, or ask a judge with `ciagent judge-audit`.",
        )
    subject = pick(subjects, fields.get("of") or next(iter(subjects)), "judge")
    return subject, {"subjects": list(subjects.values()), "chosen": subject}


def _subjects(project: UiProject) -> list[JudgeOnDataset]:
    """The spec's judge with all its rubrics, followed by each recorded judge."""
    if not project.store.exists():
        return []
    fold_journals(project.store)
    with project.store.read() as db:
        judges = stored_judges(db)
    if spec_file := project.spec_file():
        project.confined(spec_file)

    def subject(title: str, dataset: str, rubric: str | None, *names: str) -> JudgeOnDataset:
        options = AuditOptions(
            names, datasets=[dataset], spec_file=spec_file, offline=True, save=False
        )
        return JudgeOnDataset(title, dataset, rubric, options)

    own = [full_name(name) or name for name in (judge_names_of(spec_file) if spec_file else ())]
    versions = [judge for judge in judges if judge.name in own and not judge.imported]
    rubrics = {judge.rubric for judge in versions}
    rubric = rubrics.pop() if len(rubrics) == 1 else None
    datasets = sorted({name for judge in versions for name in judge.datasets})
    subjects = [subject(f"{' + '.join(own)} (the spec's)", name, rubric) for name in datasets]
    for judge in judges:
        name = versioned_name(judge)
        subjects += [subject(name, each, judge.rubric, name) for each in sorted(judge.datasets)]
    return subjects
