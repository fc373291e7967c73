"""Turns the decision on a claim into an outcome, with a reason that quotes the evidence."""

from collections.abc import Sequence

from ciagent.checks.facts import Value
from ciagent.core.outcome import Outcome, Status
from ciagent.mine.claims.figures import Figure

CHECK = "facts"
RETRIEVED = "what was retrieved"
_QUOTE_CHARS = 50


def supported(claim: Figure, fact: Figure) -> Outcome:
    reason = f'"{claim.value.text}" is in {fact.source or RETRIEVED}'
    return Outcome(CHECK, Status.PASS, reason, found=claim.value.text, source=fact.source)


def calculated(claim: Figure, operands: Sequence[Value]) -> Outcome:
    inputs = ", ".join(dict.fromkeys(f'"{operand.text}"' for operand in operands))
    reason = f'"{claim.value.text}" follows from {inputs}'
    return Outcome(CHECK, Status.PASS, reason, found=claim.value.text)


def contradicted(claim: Figure, fact: Figure) -> Outcome:
    said, known = claim.value.text, fact.value.text
    label = f" for {label}" if (label := fact.label) else ""
    reason = (
        f'says "{said}" where {fact.source or RETRIEVED} says "{known}"{label}: {_quote(claim)}'
    )
    return Outcome(CHECK, Status.FAIL, reason, "contradicted", known, said, fact.source)


def unsupported(claim: Figure, sources: str) -> Outcome:
    said = claim.value.text
    cause = "does not follow from the figures given, and is" if claim.is_result else "is"
    reason = f'"{said}" {cause} not in {sources}: {_quote(claim)}'
    return Outcome(CHECK, Status.FAIL, reason, "unsupported", found=said)


def _quote(claim: Figure) -> str:
    before, after = claim.before, claim.after
    if len(before) > _QUOTE_CHARS:
        before = "…" + before[-_QUOTE_CHARS:].partition(" ")[2]
    if len(after) > _QUOTE_CHARS:
        after = after[:_QUOTE_CHARS].rpartition(" ")[0] + "…"
    words = " ".join(f"{before}{claim.sentence[slice(*claim.span)]}{after}".split())
    return f'"{claim.label}: {words}"' if claim.label else f'"{words}"'
