"""Finds values that are negated or superseded, as in "no longer $9.95"."""

import re
from collections.abc import Iterable

from ciagent.checks.facts.words import word_set

_CONTEXT_CHARS = 90
# Every pattern below needs one of these words, so a text without them denies nothing.
_CUE_WORDS = word_set(
    """t no not never neither nor cannot unable instead rather opposed used was were previous old
    formerly former originally from previously replaces replacing supersedes incorrect wrong
    outdated date obsolete expired been"""
)
# Only these may stand between a negation and its value. "can't exceed 1 GB", "no less than
# 30 days" and "not refundable after 30 days" all state their value.
_FILLER = (
    r"(?:(?:be|is|are|been|costs?|charged?|charges|offers?|offered|takes?|ha(?:ve|s)|gets?"
    r"|includes?|gives?|provides?|supports?|accepts?|uses?|requires?|needs?|pay|lasts?|priced"
    r"|comes? with|allows?|call|email|contact|opens?|closes?|starts?|ends?|a|an|the|our|any|you|us"
    r"|limited|restricted|capped"
    r"|it|its|actually|really|currently|exactly|quite|flat|at|on|code|version|sku|form|to) ){0,5}"
)
_BEFORE = re.compile(
    rf"""(?:
        (?P<negation>n't|\b(?:not|never|cannot|no\ longer|neither|nor|(?:is|are|'s)\ no))
      | \b(?:instead\ of|rather\ than|as\ opposed\ to|(?:up|down)\ from|replac(?:es|ing)
          |supersedes)
      | (?<!\bis\ )(?<!\bbe\ )(?<!\bare\ )\bused\ to
      | \b(?:previously|formerly),?(?:\ (?:it|we|was|were))*
      | \b(?:old|previous|former)(?:\ (?!is\b|are\b)\w+){{0,2}}?(?:\ (?:was|were|of))?
    )\ {_FILLER.replace(" ", "[ ]")}["(]?$""",
    re.VERBOSE,
)
_CONDITION = re.compile(r"\b(?:if|unless|when|why)\b[^,.;:]*$")
_DOUBT = re.compile(
    r"(?:n't|\bnot|cannot|unable to) (?:\w+ )?(?:sure|certain|know|confirm|say|tell|verify|true)"
    r"(?: you| for sure)? (?:whether|if|that)\b(?:(?! but )[^,.;:\n])*$"
)
_PAST = re.compile(r"\b(?:was|were|originally)\b(?: [a-z]+){0,2}:? $")
_PRESENT = re.compile(r"[^.\n]{0,60}(?:\. [^.\n]{0,30})?\b(?:now|currently|nowadays|today)\b")
_AFTER = re.compile(
    r"(?: [a-z]+){0,3}? (?:(?:is |are )?no longer (?:appl|valid|availab|offer|correct|accura|the"
    r"|support|work|exist|in |active|accept)|(?:is|was) (?:the|our|an) (?:old|previous|former)"
    r"|is(?:n't| not) (?:correct|right|accurate|valid|the (?:price|fee|cost|limit))"
    r"|is (?:incorrect|wrong|outdated|out of date|obsolete)"
    r"|has expired|(?:has been|was) (?:discontinued|retired|superseded|replaced|dropped|withdrawn))"
)
_ENDS_SUBJECT = re.compile(r"\b(?:and|but|or|that|which|if|after|it|you|they)\b")
_LIMIT = re.compile(r"\b(?:after|than|over|beyond|within|past|under|before|until|above) $")
_CHANGE = re.compile(
    r"\b(?:chang|increas|decreas|rais|ris[ei]|rose|reduc|lower|drop|fell|cut|extend|shorten|mov"
    r"|updat|grew|jump|bump|doubl|switch|went|gone|upgrad)\w*(?: [\w']+){0,5} from (?:the )?$"
)


def tells_of_change(text: str, start: int) -> bool:
    """Return whether "from X to Y", with X at `start`, is a change and not a range."""
    return bool(_CHANGE.search(text[max(0, start - _CONTEXT_CHARS) : start].lower()))


def may_deny(text: str, words: Iterable[str]) -> bool:
    """Return False if a text, given with its lower-case words, cannot deny any value."""
    return "~~" in text or not _CUE_WORDS.isdisjoint(words)


def is_denied(text: str, start: int, end: int, *, is_date: bool = False) -> bool:
    before = text[max(0, start - _CONTEXT_CHARS) : start].lower()
    after = text[end : end + _CONTEXT_CHARS].lower()
    retracted = _AFTER.match(after)
    if retracted and not _ENDS_SUBJECT.search(retracted[0]) and not _LIMIT.search(before):
        return True
    if not may_deny(before, re.findall("[a-z]+", before)):
        return False
    if before.rpartition("\n")[2].count("~~") % 2 and "~~" in after:
        return True
    if cue := _BEFORE.search(before):
        return not (cue["negation"] and _CONDITION.search(before, 0, cue.start()))
    if _CHANGE.search(before) and re.match(r"(?: \w+){0,2} to ", after):
        return True
    if not is_date and _PAST.search(before) and _PRESENT.match(after):
        return True
    return bool(_DOUBT.search(before))
