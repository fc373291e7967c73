"""What an audit found. `AuditReport` has the same fields as the JSON document."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from ciagent.audit.category_measures import ConfusionMatrix
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.compare import Comparison
from ciagent.audit.examples import Example
from ciagent.audit.groups import Group
from ciagent.audit.judges import title_of
from ciagent.audit.label_matching import LabelFiles
from ciagent.audit.load import AuditSpending, LoadedAudit
from ciagent.audit.measures import NOT_ON_SCALE, Measures
from ciagent.audit.ratings import Ratings
from ciagent.audit.sheet import Sheet
from ciagent.audit.verdict import Verdict
from ciagent.core.outcome import Status
from ciagent.core.scale import Scale, ScaleKind
from ciagent.core.stats.agreement import Matrix
from ciagent.core.stats.rates import Estimate, Flags
from ciagent.store.audit import ScoreLevel

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class JudgeAudit:
    judge: str
    criterion: str | None
    level: ScoreLevel
    scale: ScaleKind
    judge_scale: Scale
    """The range and the cut-off in use."""
    label_scale: Scale | None
    verdict: Verdict
    reasons: list[str]
    warnings: list[str]
    """The groups in which the judge is worse than its verdict. They are also among the notes."""
    next_step: str
    needs_labels: bool
    """Whether the next step is to label answers."""
    not_measured: list[str]
    notes: list[str]
    answers: dict[str, int]
    """The number of audited answers of each kind."""
    answers_judged: int
    judge_errors: int
    error_causes: dict[str, int]
    contradictions: int
    false_pass_rate: float | None
    false_fail_rate: float | None
    flip_rate: float | None
    label_agreement: float | None
    cohens_kappa: float | None
    agreement_rate: float | None
    """The judge's agreement with the checks."""
    judged_against_empty_retrieval: int
    intervals: dict[str, tuple[float, float] | None]
    checks: Matrix
    labels: Matrix
    confusion: ConfusionMatrix | None
    """The full matrix of a judge that gives more than pass or fail."""
    label_name: str | None
    """The name of the stored labels that were used."""
    measures: Measures
    examples: list[Example]
    groups: list[Group]

    @property
    def title(self) -> str:
        return title_of(self.judge, self.criterion, self.level)


@dataclass(frozen=True)
class AuditReport(JudgeAudit):
    """The audit of the judge that came out worst, and what all the judges share."""

    claim: str
    source: str
    by: str | None
    judges: list[JudgeAudit]
    """The audit of each judge and criterion, if there are several."""
    comparisons: list[Comparison]
    label_files: LabelFiles
    spending: AuditSpending | None
    """None if no judge could be asked."""
    sheet: Sheet | None


@dataclass(frozen=True)
class Audit:
    report: AuditReport
    loaded: LoadedAudit = field(default_factory=lambda: LoadedAudit([]), repr=False)
    require_trustworthy: bool = False

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    @property
    def audits(self) -> list[JudgeAudit]:
        return self.report.judges or [self.report]

    def gate_of(self, audit: JudgeAudit) -> Status:
        """`FAIL` or `ERROR` if this audit fails a CI job, and `WARN` if it only lacks trust."""
        lesser = Status.FAIL if self.require_trustworthy else Status.WARN
        return {
            Verdict.UNRELIABLE: Status.FAIL,
            Verdict.ERROR: Status.ERROR,
            Verdict.TRUSTWORTHY: Status.PASS,
        }.get(audit.verdict, lesser)

    @property
    def exit_code(self) -> int:
        """The command's exit code: 1 if a gate failed, 2 if a judge was not measured, else 0."""
        gates = set(map(self.gate_of, self.audits))
        return 1 if Status.FAIL in gates else 2 if Status.ERROR in gates else 0

    def __repr__(self) -> str:
        return f"<Audit of {self.report.title}: {self.verdict}. {' '.join(self.report.reasons)}>"

    def to_json(self) -> dict[str, Any]:
        """Return what `ciagent judge-audit --format json` prints."""
        document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self.report))
        return document

    def measures(self) -> "pandas.DataFrame":
        """Return one row for each judge, criterion and measure that suits the scale."""
        import pandas

        rows = [
            (
                audit.judge,
                name,
                found.value,
                *(found.interval or (None, None)),
                getattr(found, "count", None),
                getattr(found, "total", None),
                found.why_undefined,
                audit.criterion,
                audit.level.value,
            )
            for audit in self.audits
            for name, found in _estimates(audit.measures).items()
        ]
        columns = ["judge", "measure", "value", "low", "high", "count", "total", "why_undefined"]
        types = dict.fromkeys(columns[2:5], "Float64") | dict.fromkeys(columns[5:7], "Int64")
        return pandas.DataFrame(rows, columns=[*columns, "criterion", "level"]).astype(types)

    def answers(self) -> "pandas.DataFrame":
        """Return one row for each judge, criterion and answer.

        `verdict`, `label` and `check` are pass, fail or NA. On other scales, `rating` and
        `label_rating` hold the mean score or the most frequent category.
        """
        import pandas

        frames = [pandas.DataFrame(_answer_columns(found)) for found in self.loaded.judges]
        return pandas.concat(frames or [pandas.DataFrame()], ignore_index=True)


def _estimates(measures: Measures) -> dict[str, Estimate]:
    recalls = {f"recall of {name}": found for name, found in measures.recall.items()}
    return {
        name: found
        for name, found in (vars(measures) | measures.planted | recalls).items()
        if isinstance(found, Estimate) and found.why_undefined != NOT_ON_SCALE
    }


def _answer_columns(found: JudgeEvidence) -> dict[str, Any]:
    e = found.evidence[np.array(list(found.details), np.int64)]
    answers = [details.answer for details in found.details.values()]
    return {
        "id": [answer.trace_id for answer in answers],
        "question": [answer.question for answer in answers],
        "answer": [answer.text for answer in answers],
        "judge": found.judge.name,
        "kind": [answer.kind.value for answer in answers],
        "verdict": _words(e.judged, e.passed),
        "passes": e.verdicts.passes,
        "fails": e.verdicts.fails,
        "errors": e.errors,
        "label": _words(e.labelled, e.labelled_right),
        "check": _words(e.checked, ~e.check_failed),
        "criterion": found.judge.criterion,
        "rating": _values(e.ratings),
        "label_rating": _values(e.label_ratings),
        "reason": [details.judge_reason for details in found.details.values()],
    }


def _words(known: Flags, passed: Flags) -> Any:
    return np.array([None, "fail", "pass"], object)[known * (1 + passed)]


def _values(ratings: Ratings) -> Any:
    if ratings.scale.kind is ScaleKind.BINARY:
        return None
    return (
        ratings.mean
        if ratings.is_graded
        else np.array([*ratings.categories, None])[ratings.plurality]
    )
