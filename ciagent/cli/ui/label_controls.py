"""The buttons that give, change or clear a label, which several pages show beside an answer."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from ciagent.audit.label_files import sheet_id
from ciagent.audit.labelling import LabelTask
from ciagent.cli.ui.project import UiProject
from ciagent.store.labelling import GivenLabel, labels_on


@dataclass(frozen=True)
class LabelControl:
    task: LabelTask
    answer_id: str
    """The id on a sheet, which tells nothing about the answer."""
    own: GivenLabel | None
    others: list[GivenLabel]
    """The labels of other raters on the same question."""

    @property
    def target(self) -> str:
        """As ASCII, because a page does not show every character of a name as it is."""
        return json.dumps(msgspec.to_builtins(self.task.target))

    @property
    def value(self) -> str:
        return self.own.value if self.own else ""


class LabelControls:
    """Makes the controls for these answers."""

    def __init__(self, project: UiProject, trace_ids: Iterable[str]) -> None:
        self._rater = project.rater
        self._labels: dict[str, list[GivenLabel]] = defaultdict(list)
        with project.store.read() as db:
            for label in labels_on(db, trace_ids):
                self._labels[label.trace_id].append(label)

    def own_labels(self, trace_id: str) -> list[GivenLabel]:
        return [label for label in self._labels[trace_id] if label.rater == self._rater]

    def of(self, trace_id: str, task: LabelTask) -> LabelControl:
        key = task.target.name, task.target.criterion
        labels = [each for each in self._labels[trace_id] if (each.name, each.criterion) == key]
        own = next((label for label in labels if label.rater == self._rater), None)
        others = [label for label in labels if label.rater != self._rater]
        return LabelControl(task, sheet_id(trace_id), own, others)
