"""Two versions side by side."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from markupsafe import Markup

from ciagent.core.outcome import Status
from ciagent.report.goldens import error_note
from ciagent.report.html.page import Page
from ciagent.report.html.text import clipped, dollars, duration, plain
from ciagent.report.run.sentences import percent
from ciagent.workflows.regressions.diff import Diff, Shift

_WORDS = {
    Status.FAIL: "REGRESSED",
    Status.ERROR: "NOT MEASURED",
    Status.PASS: "NO REGRESSION",
}
_TONES = {
    **dict.fromkeys((Shift.SAME, Shift.NOT_COMPARED), "plain"),
    **dict.fromkeys((Shift.BETTER, Shift.FIXED), "pass"),
    Shift.BROKE: "fail",
    Shift.WORSE: "warn",
    Shift.NOT_MEASURED: "error",
}
_MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "pass_rate": ("Pass rate", percent),
    "cost_usd": ("Cost", dollars),
    "total_tokens": ("Tokens", "{:,.0f}".format),
    "llm_calls": ("Model calls", "{:.3g}".format),
    "latency_ms": ("Latency", duration),
}


def diff_page(diff: Diff) -> Page:
    measured = {"pass_rate": diff.pass_rate, **diff.measures}
    context = {
        "diff": diff,
        "word": _WORDS[diff.status],
        "tones": _TONES,
        "shifts": Counter(query.correctness for query in diff.queries),
        "means": [(*_MEASURES[name], paired) for name, paired in measured.items() if paired],
        "changes": changes,
        "error_note": error_note(diff),
    }
    return Page(f"{_WORDS[diff.status]} · {diff.baseline} → {diff.compare}", "diff.html", context)


def changes(old: str, new: str) -> tuple[Markup, Markup]:
    """Both texts, with the words that only one of them has struck out or underlined."""
    before, after = (re.findall(r"\S+\s*|\s+", clipped(text)) for text in (old, new))
    matcher = SequenceMatcher(None, list(map(str.strip, before)), list(map(str.strip, after)))
    steps = matcher.get_opcodes()
    return (
        Markup().join(_piece(before[a:b], "del", kind) for kind, a, b, _, _ in steps),
        Markup().join(_piece(after[a:b], "ins", kind) for kind, _, _, a, b in steps),
    )


def _piece(words: Sequence[str], element: str, kind: str) -> Markup:
    text = "".join(words)
    if kind == "equal" or not text.strip():
        return plain(text)
    kept = text.rstrip()
    return Markup("<{0}>{1}</{0}>{2}").format(element, plain(kept), plain(text[len(kept) :]))
