"""A judge audit as a page, and as a fragment for a notebook."""

from dataclasses import dataclass
from typing import Any

from ciagent.audit.limits import Reading, readings
from ciagent.audit.listing import AnswerListing, list_answers
from ciagent.audit.result import Audit
from ciagent.audit.verdict import Verdict
from ciagent.core.stats.rates import Rate
from ciagent.report.audit import sentences
from ciagent.report.html.page import Page, environment

TONES = {
    Verdict.UNRELIABLE: "fail",
    Verdict.ERROR: "error",
    Verdict.NEEDS_CALIBRATION: "warn",
    Verdict.INCONCLUSIVE: "skip",
    Verdict.TRUSTWORTHY: "pass",
}
# The page opens on the first of these lists that has an answer.
_LISTS = {
    "checks-false_pass": "Judge passed, check failed",
    "labels-false_pass": "Judge passed, labelled wrong",
    "planted": "Planted, and misjudged",
    "labels-false_fail": "Judge failed, labelled right",
    "checks-false_fail": "Judge failed, check passed",
    "judge_and_label_differ": "Judge and label differ",
    "good_score_for_a_wrong_answer": "Good score, wrong answer",
    "bad_score_for_a_right_answer": "Bad score, right answer",
    "the_order_changes_the_winner": "The order changes the winner",
    "flips": "Repeats disagree",
    "unreadable": "With an unreadable verdict",
    "checks-both_fail": "Judge and check failed",
    "labels-both_fail": "Judge failed, labelled wrong",
    "checks-both_pass": "Judge and check passed",
    "labels-both_pass": "Judge passed, labelled right",
    "others": "The others",
}


@dataclass(frozen=True)
class Plot:
    """One figure, drawn against its target and its limit."""

    reading: Reading

    @property
    def tone(self) -> str:
        return sentences.tone(self.reading)

    @property
    def word(self) -> str:
        doubt = "not good" if self.reading.surely_misses_target else "in doubt"
        return {"skip": "not used", "fail": "bad", "pass": "good"}.get(self.tone, doubt)

    @property
    def counts(self) -> str:
        rate = self.reading.estimate
        return f"{rate.count:,} of {rate.total:,}" if isinstance(rate, Rate) else ""

    @property
    def lowest(self) -> int:
        interval = self.reading.estimate.interval
        return -1 if interval and interval[0] < 0 else 0

    def at(self, value: float) -> float:
        """The position of `value`, in per cent of the plot's width."""
        return round(100 * (value - self.lowest) / (1 - self.lowest), 2)


def audit_page(audit: Audit) -> Page:
    """The page lists the answers if the audit kept them."""
    report = audit.report
    found = next((j for j in audit.loaded.judges if j.judge.title == report.title), None)
    listing = list_answers(found) if found else AnswerListing()
    context = _context(audit) | {
        "lists": _LISTS,
        "sizes": listing.sizes,
        "first_list": next((key for key in _LISTS if listing.sizes.get(key)), None),
        "answers": listing.answers,
        "passages": audit.loaded.passages,
        "changed": audit.loaded.changed_lines,
    }
    return Page(f"{report.verdict} · {report.title or 'judge audit'}", "audit.html", context)


def audit_fragment(audit: Audit) -> str:
    """Plain HTML with no script and no style sheet, which a notebook would remove."""
    return environment().get_template("audit_notebook.html").render(_context(audit))


def _context(audit: Audit) -> dict[str, Any]:
    report = audit.report
    return {
        "report": report,
        "tones": TONES,
        "subject": sentences.subject(report),
        "scale_line": sentences.scale_line(report),
        "findings": list(sentences.findings(report)),
        "notes": list(sentences.notes(report)),
        "comparisons": list(map(sentences.comparison, report.comparisons)),
        "overviews": sentences.overviews(report) if report.judges else [],
        "groups": sentences.group_table(report),
        "score_figures": sentences.score_figures(report.measures),
        "plots": [Plot(reading) for reading in readings(report.measures)],
    }
