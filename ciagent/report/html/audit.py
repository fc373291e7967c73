"""A judge audit as a page."""

from collections.abc import Iterator
from dataclasses import dataclass

from ciagent.audit.listing import AnswerListing
from ciagent.audit.measures import Deciding
from ciagent.audit.result import Audit
from ciagent.audit.verdict import KAPPA, LINES, Line, Reading, Verdict, kappa_decides
from ciagent.core.stats.rates import Estimate, Rate
from ciagent.report import audit as wording
from ciagent.report.html.page import Page

TONES = {
    Verdict.UNRELIABLE: "fail",
    Verdict.ERROR: "error",
    Verdict.NEEDS_CALIBRATION: "warn",
    Verdict.INCONCLUSIVE: "skip",
    Verdict.TRUSTWORTHY: "pass",
}
# The most telling first: the page opens on the first that has any answer.
_LISTS = {
    "checks-false_pass": "Judge passed, check failed",
    "labels-false_pass": "Judge passed, labelled wrong",
    "planted": "Planted, and misjudged",
    "labels-false_fail": "Judge failed, labelled right",
    "checks-false_fail": "Judge failed, check passed",
    "flips": "Repeats disagree",
    "unreadable": "With an unreadable verdict",
    "checks-both_fail": "Judge and check failed",
    "labels-both_fail": "Judge failed, labelled wrong",
    "checks-both_pass": "Judge and check passed",
    "labels-both_pass": "Judge passed, labelled right",
}


@dataclass(frozen=True)
class Plot:
    """One measure against its lines."""

    line: Line
    estimate: Estimate
    tone: str
    word: str

    @property
    def rises(self) -> bool:
        """More is better."""
        return self.line.good > self.line.bad

    @property
    def counts(self) -> str:
        rate = self.estimate
        return f"{rate.count:,} of {rate.total:,}" if isinstance(rate, Rate) else ""

    @property
    def lowest(self) -> int:
        return -1 if self.estimate.interval and self.estimate.interval[0] < 0 else 0

    def at(self, value: float) -> float:
        """In per cent of the plot's width."""
        return round(100 * (value - self.lowest) / (1 - self.lowest), 2)


def audit_page(audit: Audit, listing: AnswerListing) -> Page:
    report, sizes = audit.report, listing.sizes
    context = {
        "report": report,
        "tones": TONES,
        "subject": wording.subject(report),
        "next_step": wording.next_step(report),
        "findings": list(wording.findings(report)),
        "notes": [*wording.label_notes(report), *report.notes],
        "comparisons": list(map(wording.comparison, report.comparisons)),
        "plots": _plots,
        "lists": _LISTS,
        "sizes": sizes,
        "first_list": next((key for key in _LISTS if sizes.get(key)), None),
        "answers": listing.answers,
        "passages": listing.passages,
    }
    return Page(f"{report.verdict} · {report.judge or 'judge audit'}", "audit.html", context)


def _plots(measures: Deciding) -> Iterator[Plot]:
    for line in LINES:
        estimate = getattr(measures, line.key)
        reading = Reading.of(line, estimate)
        decides = line is not KAPPA or kappa_decides(measures)
        yield Plot(line, estimate, *_in_words(reading if decides else None))


def _in_words(reading: Reading | None) -> tuple[str, str]:
    if reading is None:
        return "skip", "not used"
    if reading.unreliable or reading.trustworthy:
        return ("fail", "bad") if reading.unreliable else ("pass", "good")
    return "warn", "not good" if reading.surely_not_good else "in doubt"
