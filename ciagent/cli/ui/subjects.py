"""The judge and the dataset that a page is about. The fields `of` and `dataset` choose them."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ciagent.audit.audit_judge import load_evidence
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.labelling import LabelTask, task_of_judge, task_without_judge
from ciagent.audit.options import AuditOptions
from ciagent.audit.subjects import AuditSubject, list_subjects
from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.web import Fields, pick
from ciagent.core.errors import CiagentError
from ciagent.core.spec.named_files import named_files
from ciagent.judge.aligned_file import is_aligned_file


class SubjectChoice:
    """With `one_criterion`, a judge of several criteria is offered only for each of them."""

    def __init__(self, project: UiProject, fields: Fields, *, one_criterion: bool = True) -> None:
        self._project, self._fields = project, fields
        spec_file = project.spec_file()
        self._all = list_subjects(project.store, spec_file and project.confined(spec_file))
        self.offered = [each for each in self._all if not (one_criterion and each.has_criteria)]
        self._tasks: dict[str, LabelTask] = {}

    @cached_property
    def named(self) -> AuditSubject | None:
        """The subject that the address names, if it names one."""
        key = self._fields.get("of")
        return pick({each.key: each for each in self._all}, key, "judge") if key else None

    def on(self, dataset: str | None) -> AuditSubject | None:
        """The subject on this dataset that is closest to the named one. None allows any dataset."""
        named = self.named

        def distance(subject: AuditSubject) -> tuple[bool, ...]:
            if named is None:
                return ()
            is_same = (subject.judges == named.judges, subject.title == named.title)
            return not is_same[0], subject.dataset != named.dataset, not is_same[1]

        here = [each for each in self.offered if dataset in (None, each.dataset)]
        return min(here, key=distance, default=None)

    @cached_property
    def chosen(self) -> AuditSubject:
        if subject := self.on(self._fields.get("dataset") or None) or self.on(None):
            return subject
        raise CiagentError(
            "the store holds no judge's verdicts yet",
            hint="Import some with `ciagent import PATH`, or ask a judge with "
            "`ciagent judge-audit --judge provider:model --rubric TEXT`.",
        )

    @property
    def context(self) -> dict[str, object]:
        """What the picker needs, and the fields that the page's links pass on."""
        carried = {"of": self.chosen.key, "dataset": self.chosen.dataset}
        return {"subjects": self.offered, "chosen": self.chosen, "carried": carried}

    def options(self, subject: AuditSubject) -> AuditOptions:
        """The subject's options, checked to read no file outside the project."""
        project, options, spec_file = self._project, subject.options, subject.spec_file
        code = [*named_files(subject.judges), *filter(is_aligned_file, subject.judges)]
        paths = [*map(Path, code), *options.prompt_files, options.answers_file]
        if not options.datasets:
            usual = spec_file.resolve(spec_file.spec.baseline_dir) if spec_file else None
            paths.append(options.baseline_dir or usual)
        if options.plant and spec_file and spec_file.spec.kb:
            paths.append(spec_file.resolve(spec_file.spec.kb))
        for path in filter(None, paths):
            project.inside(path)
        return replace(options, find_kb=project.find_kb)

    def task(self, subject: AuditSubject, found: JudgeEvidence | None = None) -> LabelTask:
        """What to ask of a rater. The field `name` may choose the name of the labels."""
        if found is None:
            options = self.options(subject)
            if subject.is_recorded:  # the spec's checks would need the text of every answer
                options = replace(options, spec_file=None)
            found = subject.own_evidence(load_evidence(self._project.store, options).judges)
        beside = (each for each in self._all if each.dataset == subject.dataset)
        is_alone = len({tuple(each.judges) for each in beside if not each.is_version}) <= 1
        return task_of_judge(found, is_alone=is_alone, name=self._fields.get("name"))

    def task_on(self, dataset: str) -> LabelTask:
        """What to ask about an answer of this dataset, which may have no judge."""
        if dataset not in self._tasks:
            subject, store = self.on(dataset), self._project.store
            task = self.task(subject) if subject else task_without_judge(store, dataset)
            self._tasks[dataset] = task
        return self._tasks[dataset]
