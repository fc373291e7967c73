"""Whether a value is said of a given subject, or of another."""

import re

from ciagent.facts.clauses import Setting
from ciagent.facts.words import subject_terms, terms, words_of

_SET_ASIDE = re.compile(r"\b(?:unlike|not|than|instead of|except)(?: (?:on|for|the))* \w+", re.I)
_PLAN = re.compile(r"\b([A-Z][\w+]*) (?:[Pp]lan|[Tt]ier|[Ee]dition|[Pp]ackage)\b")
_NAMED_SUBJECT = re.compile(r"(?:^|\s)([A-Z][a-z]+)(?::| is| costs) +(?:only |just )?$")
_NAME_AFTER = re.compile(r"^ (?:for|on) (?:the )?([A-Z][a-z]+)\s*$")


def closeness(about: str, setting: Setting) -> float:
    """How much of `about` stands with the value; its own clause counts for most."""
    wanted = set(subject_terms(about) or terms(about))
    score = 0.0
    for weight, words in ((1.0, setting.clause), (0.75, setting.lead), (0.5, setting.tail)):
        present = wanted.intersection(terms(_SET_ASIDE.sub(" ", words)))
        score += weight * len(present)
        wanted -= present
    return score


def has_subject(setting: Setting) -> bool:
    """False for "It is $20 a month", which can only be about what was asked."""
    return bool(subject_terms(f"{setting.lead} {setting.clause}"))


def names_another(about: str, setting: Setting) -> bool:
    """Whether the value's own clause plainly gives it to a subject that is not `about`."""
    wanted = set(subject_terms(about) or terms(about))
    words = words_of(about)
    if len(words) == 2 and _has_other_modifier(words, setting):
        return True
    if wanted.intersection(terms(_SET_ASIDE.sub(" ", setting.clause))):
        return False
    if not any(word.istitle() for word in words):
        return False
    names = _PLAN.findall(setting.clause) + _NAME_AFTER.findall(setting.after)
    if not wanted.intersection(terms(setting.lead)):
        names += _NAMED_SUBJECT.findall(setting.before)
    return any(map(subject_terms, names))


def _has_other_modifier(words: list[str], setting: Setting) -> bool:
    """ "Standard shipping is $5" is not about "express shipping"."""
    modifier, noun = words
    everything = terms(f"{setting.lead} {setting.clause} {setting.tail}")
    if not subject_terms(modifier) or set(terms(modifier)) <= set(everything):
        return False
    other = re.search(rf"(\w+) {re.escape(noun)}(?::| is| costs| takes) ", setting.before, re.I)
    return bool(other and subject_terms(other[1]))
