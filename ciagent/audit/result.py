"""What an audit found. `AuditReport` is, field for field, the JSON document."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from ciagent.audit.evidence import Evidence
from ciagent.audit.kinds import KINDS
from ciagent.audit.measures import Deciding, Measures
from ciagent.audit.verdict import Verdict
from ciagent.core.stats.agreement import Matrix
from ciagent.core.stats.paired import PairedTest
from ciagent.core.stats.rates import Estimate, Flags

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Example:
    """An answer on which the judge disagrees with what is known, or with itself."""

    trace_id: str
    kind: str
    problem: str
    question: str | None
    answer: str | None
    passes: int
    fails: int
    label: str | None
    failed_check: str | None
    judge_reason: str | None


@dataclass(frozen=True)
class Group:
    name: str | None
    answers: int
    verdict: Verdict
    measures: Deciding


@dataclass(frozen=True)
class JudgeAudit:
    judge: str
    verdict: Verdict
    reasons: list[str]
    next_step: str
    not_measured: list[str]
    notes: list[str]
    answers: dict[str, int]
    """How many were in the audit, by kind."""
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
    """With the checks."""
    judged_against_empty_retrieval: int
    intervals: dict[str, tuple[float, float] | None]
    checks: Matrix
    labels: Matrix
    label_name: str | None
    """The name of the stored labels that were used."""
    measures: Measures
    examples: list[Example]
    groups: list[Group]


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    answers: int
    """Judged by both."""
    disagreements: int
    known_answers: int
    """Those of them that are known to be right or wrong."""
    accuracy: PairedTest
    better: str | None


@dataclass(frozen=True)
class UnmatchedLabel:
    file: str
    line: int | None
    key: str
    cause: str
    nearest: str | None


@dataclass
class LabelFiles:
    matched: int = 0
    blank: int = 0
    unmatched: int = 0
    first_unmatched: list[UnmatchedLabel] = field(default_factory=list)


@dataclass(frozen=True)
class AuditSpending:
    calls: int = 0
    replayed: int = 0
    cost_usd: float | None = 0.0


@dataclass(frozen=True)
class Sheet:
    file: str
    strata: dict[str, tuple[int, int]]
    """How many were drawn from each, and out of how many."""


@dataclass(frozen=True)
class AuditReport(JudgeAudit):
    """The audit of the judge that came out worst, and what all the judges share."""

    claim: str
    source: str
    judges: list[JudgeAudit]
    """Every judge's audit, if there are several."""
    comparisons: list[Comparison]
    label_files: LabelFiles
    spending: AuditSpending | None
    """None if no judge could be asked."""
    sheet: Sheet | None


@dataclass(frozen=True)
class Audit:
    report: AuditReport
    _evidence: dict[str, Evidence] = field(default_factory=dict, repr=False)
    _texts: list[tuple[str, str | None, str | None]] = field(default_factory=list, repr=False)

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    def __repr__(self) -> str:
        return f"<Audit of {self.report.judge}: {self.verdict}. {' '.join(self.report.reasons)}>"

    def to_json(self) -> dict[str, Any]:
        """What `ciagent judge-audit --format json` prints."""
        document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self.report))
        return document

    def measures(self) -> "pandas.DataFrame":
        """One row for each judge and measure."""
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
            )
            for audit in self.report.judges or [self.report]
            for name, found in (vars(audit.measures) | audit.measures.planted).items()
            if isinstance(found, Estimate)
        ]
        columns = ["judge", "measure", "value", "low", "high", "count", "total", "why_undefined"]
        types = dict.fromkeys(columns[2:5], "Float64") | dict.fromkeys(columns[5:7], "Int64")
        return pandas.DataFrame(rows, columns=columns).astype(types)

    def answers(self) -> "pandas.DataFrame":
        """One row per judge and answer. `verdict`, `label` and `check` are pass, fail or NA."""
        import pandas

        texts = pandas.DataFrame(self._texts, columns=["id", "question", "answer"])
        frames = [
            texts.assign(
                judge=judge,
                kind=np.array([kind.value for kind in KINDS])[e.kinds],
                verdict=_words(e.judged, e.passed),
                passes=e.verdicts.passes,
                fails=e.verdicts.fails,
                errors=e.errors,
                label=_words(e.labelled, e.labelled_right),
                check=_words(e.checked, ~e.check_failed),
            )
            for judge, e in self._evidence.items()
        ]
        return pandas.concat(frames or [texts], ignore_index=True)


def _words(known: Flags, passed: Flags) -> Any:
    return np.array([None, "fail", "pass"], object)[known * (1 + passed)]
