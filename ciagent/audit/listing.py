"""The answers behind an audit's counts, for a report in which one can browse them."""

from dataclasses import dataclass, field

import numpy as np

from ciagent.audit.answer_kinds import HARMLESS_PLANTS, WRONG_PLANTS, AnswerKind
from ciagent.audit.collect import AnswerDetails, JudgeEvidence
from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.audit.examples import label_text, problems, severity
from ciagent.core.stats.rates import Flags

ALL_LISTED_UP_TO = 20_000
ELSE_OF_EACH_LIST = 2_000


@dataclass(frozen=True, slots=True)
class ListedAnswer:
    details: AnswerDetails
    passes: int
    fails: int
    errors: int
    rating: str | None
    label: str | None
    lists: list[str]

    @property
    def planted(self) -> bool:
        return self.details.answer.kind in (*WRONG_PLANTS, *HARMLESS_PLANTS)

    @property
    def stored(self) -> bool:
        """Whether the store has it as a trace."""
        return self.details.answer.kind in (AnswerKind.ANSWER, AnswerKind.GOLDEN)


@dataclass(frozen=True)
class AnswerListing:
    sizes: dict[str, int] = field(default_factory=dict)
    """The size of each list, such as `checks-false_pass`, `planted` or `flips`."""
    answers: list[ListedAnswer] = field(default_factory=list)


def list_answers(found: JudgeEvidence) -> AnswerListing:
    """List the answers, the most severe first. The listing is empty without `keep_answers`."""
    e = found.evidence
    if not len(e) or len(found.details) < len(e):
        return AnswerListing()
    how_bad = severity(e).tolist()
    order = np.array(
        sorted(range(len(e)), key=lambda n: (-how_bad[n], found.details[n].answer.trace_id))
    )
    lists = _lists(e)
    listed = np.logical_or.reduce(list(lists.values()))
    if listed.sum() > ALL_LISTED_UP_TO:
        listed[:] = False
        for members in lists.values():
            listed[order[members[order]][:ELSE_OF_EACH_LIST]] = True
    answers = [
        ListedAnswer(
            details=found.details[row],
            passes=int(e.verdicts.passes[row]),
            fails=int(e.verdicts.fails[row]),
            errors=int(e.errors[row]),
            rating=e.ratings.describe(row),
            label=label_text(e, row),
            lists=[name for name, members in lists.items() if members[row]],
        )
        for row in order[listed[order]].tolist()
    ]
    return AnswerListing({name: int(members.sum()) for name, members in lists.items()}, answers)


def _lists(e: Evidence) -> dict[str, Flags]:
    lists = {"flips": e.flipped, "unreadable": e.errors > 0}
    if e.rule is not VerdictRule.PASS_FAIL:
        found = problems(e)
        del found["repeats disagree"]
        lists |= {problem.replace(" ", "_"): members for problem, members in found.items()}
        return lists | {"others": e.rated & ~np.logical_or.reduce(list(found.values()))}
    passed, failed = e.passed, e.judged & ~e.passed
    truths = {
        "checks": (e.checked & ~e.check_failed, e.check_failed),
        "labels": (e.labelled_right, e.labelled & ~e.labelled_right),
    }
    for against, (right, wrong) in truths.items():
        lists |= {
            f"{against}-both_pass": passed & right,
            f"{against}-false_pass": passed & wrong,
            f"{against}-false_fail": failed & right,
            f"{against}-both_fail": failed & wrong,
        }
    misjudged = (passed & e.of_kind(*WRONG_PLANTS)) | (failed & e.of_kind(*HARMLESS_PLANTS))
    return lists | {"planted": misjudged}
