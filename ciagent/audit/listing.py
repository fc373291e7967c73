"""The answers behind an audit's counts, for a report that lets one look at them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ciagent.audit.answers import Answer
from ciagent.audit.kinds import HARMLESS_PLANTS, WRONG_PLANTS, AnswerKind
from ciagent.audit.result import Audit
from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.schema import Spec, question_key
from ciagent.core.stats.rates import Flags
from ciagent.store import Store
from ciagent.store.browse import judge_reasons, screen_failures
from ciagent.store.passages import Passages, find_passages

if TYPE_CHECKING:
    import pandas

ALL_LISTED_UP_TO = 20_000
ELSE_OF_EACH_LIST = 2_000


@dataclass(frozen=True, slots=True)
class ListedAnswer:
    trace_id: str
    kind: AnswerKind
    question: str | None
    answer: str | None
    passes: int
    fails: int
    errors: int
    label: str | None
    failures: list[Outcome]
    judge_reason: str | None
    lists: list[str]

    @property
    def planted(self) -> bool:
        return self.kind in (*WRONG_PLANTS, *HARMLESS_PLANTS)

    @property
    def stored(self) -> bool:
        """As a trace."""
        return self.kind in (AnswerKind.ANSWER, AnswerKind.GOLDEN)


@dataclass(frozen=True)
class AnswerListing:
    sizes: dict[str, int] = field(default_factory=dict)
    """Of each list: a cell such as `checks-false_pass`, or `planted`, `flips` or `unreadable`."""
    answers: list[ListedAnswer] = field(default_factory=list)
    passages: Passages = field(default_factory=dict)


def list_answers(store: Store, audit: Audit, spec: Spec | None) -> AnswerListing:
    """For the judge that the report is about. The audit must have kept its answers."""
    report = audit.report
    if not report.measures.verdicts_attempted:
        return AnswerListing()
    frame = audit.answers()
    frame = frame[frame["judge"] == report.judge]
    # A judge that was sure of a wrong verdict comes first.
    frame = frame.assign(doubt=-(frame["passes"] - frame["fails"]).abs())
    frame = frame.sort_values(["doubt", "id"])
    lists = _lists(frame)
    listed = np.logical_or.reduce(list(lists.values()))
    if listed.sum() > ALL_LISTED_UP_TO:
        listed[:] = False
        for members in lists.values():
            listed[np.flatnonzero(members)[:ELSE_OF_EACH_LIST]] = True
    frame = frame[listed].astype(object)
    rows = frame.where(frame.notna(), None).to_dict("records")
    queries = {question_key(query.query): query for query in reversed(spec.queries if spec else ())}
    with store.read() as db:
        screened = screen_failures(db, [row["id"] for row in rows if row["check"] == Status.FAIL])
        reasons = judge_reasons(db, report.judge, [row["id"] for row in rows])
        passages = find_passages(db, (query.model_dump() for query in queries.values()))
    quoted = {example.trace_id: example.judge_reason for example in report.examples}

    answers = []
    for row, place in zip(rows, np.flatnonzero(listed), strict=True):
        trace_id, kind, question, text = (
            row["id"],
            AnswerKind(row["kind"]),
            row["question"],
            row["answer"],
        )
        failed = []
        if row["check"] == Status.FAIL:
            query = queries.get(question_key(question or ""))
            outcomes = Answer(trace_id, kind, question, text, query=query).checked().outcomes
            failed = [outcome for outcome in outcomes if outcome.status is Status.FAIL]
            # The screen may have found the same fault as a check.
            known = {outcome.found for outcome in failed}
            failed += [o for o in screened.get(trace_id, ()) if o.found not in known]
        answers.append(
            ListedAnswer(
                trace_id=trace_id,
                kind=kind,
                question=question,
                answer=text,
                passes=row["passes"],
                fails=row["fails"],
                errors=row["errors"],
                label=row["label"],
                failures=failed,
                judge_reason=quoted.get(trace_id) or reasons.get((trace_id, row["verdict"])),
                lists=[name for name, members in lists.items() if members[place]],
            )
        )
    return AnswerListing(
        {name: int(members.sum()) for name, members in lists.items()}, answers, passages
    )


def _lists(frame: "pandas.DataFrame") -> dict[str, Flags]:
    def having(column: str, *values: str) -> Flags:
        return frame[column].isin([str(value) for value in values]).to_numpy()

    passed, failed = having("verdict", Status.PASS), having("verdict", Status.FAIL)
    lists: dict[str, Flags] = {}
    for against, column in (("checks", "check"), ("labels", "label")):
        right, wrong = having(column, Status.PASS), having(column, Status.FAIL)
        lists |= {
            f"{against}-both_pass": passed & right,
            f"{against}-false_pass": passed & wrong,
            f"{against}-false_fail": failed & right,
            f"{against}-both_fail": failed & wrong,
        }
    harmful, harmless = having("kind", *WRONG_PLANTS), having("kind", *HARMLESS_PLANTS)
    return lists | {
        "planted": (passed & harmful) | (failed & harmless),
        "flips": ((frame["passes"] > 0) & (frame["fails"] > 0)).to_numpy(),
        "unreadable": (frame["errors"] > 0).to_numpy(),
    }
