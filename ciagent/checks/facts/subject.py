"""Decides whether a value is said of a given subject, or of another one."""

import re
from collections.abc import Sequence

from ciagent.checks.facts.clauses import Surroundings
from ciagent.checks.facts.names import Mention, mention_of, name_in
from ciagent.checks.facts.words import stem, subject_terms, terms, word_set, words_of

_SET_ASIDE = re.compile(
    r"\b(?:unlike|not|than|instead of|except|compared (?:to|with))(?: (?:on|for|the))* \w+"
    r"(?-i:(?: [A-Z\d]\w*){0,3})",
    re.IGNORECASE,
)
_PLAN = re.compile(r"\b([A-Z][\w+]*) (?:[Pp]lan|[Tt]ier|[Ee]dition|[Pp]ackage)\b")
# A check runs without its knowledge base, so it knows only these common names of rival plans.
_USUAL_PLANS = word_set(
    """Free Trial Hobby Starter Basic Lite Essential Essentials Personal Individual Family Standard
    Plus Pro Professional Premium Advanced Growth Team Business Enterprise Ultimate Bronze Silver
    Gold Platinum"""
)
_INNER_CAPITAL = re.compile(r"\b[Tt]he [A-Z][a-z]")
_OPPOSED = [
    word_set("standard express overnight priority economy expedited"),
    word_set("domestic international"),
    word_set("monthly annual weekly"),
    word_set("adult child senior student"),
]
# "Zephyr is $20" prices a product; by its ending, "Shipping is $20" does not.
_PRICED = re.compile(
    r"^\s*(?:[Tt]he )?([A-Z][a-z]+)"
    r"(?<!ing)(?<!ship)(?<!age)(?<!ion)(?<!ent)(?<![sy]) (?:is|costs) $"
)


def closeness(about: str, setting: Surroundings) -> float:
    """Return a score for how much of `about` is near the value. Its own clause counts most."""
    telling = set(subject_terms(about))
    wanted = (set(terms(about)) - {stem("plan"), stem("tier")}) or set(terms(about))
    if _name_in(about):
        wanted = telling or wanted  # in "Pro price", "price" is said of every plan
    model = name_in(about)
    if (
        any(map(str.isdigit, model))
        and mention_of(model, f"{setting.lead}, {setting.clause}") is not Mention.OWN
    ):
        wanted -= set(terms(" ".join(model)))  # part of "2 Year Fixed" says nothing
    score = 0.0
    for weight, words in ((1.0, setting.clause), (0.75, setting.lead), (0.5, setting.tail)):
        present = wanted.intersection(_affirmed_terms(words))
        score += weight * sum(1 if term in telling else 0.4 for term in present)
        wanted -= present
    name = set(terms(_name_in(about)))
    is_of_another = name and name <= wanted and _INNER_CAPITAL.search(setting.before)
    return score / 2 if is_of_another else score


def has_subject(setting: Surroundings) -> bool:
    """Return False for "It is $20 a month", which can only be about what was asked."""
    return bool(subject_terms(f"{setting.lead} {setting.clause}"))


def names_another(
    about: str, setting: Surroundings, rivals: Sequence[str], *, priced: bool
) -> bool:
    """Return whether the value clearly belongs to another subject, such as one of `rivals`."""
    name = _name_in(about)
    wanted = set(subject_terms(name) or subject_terms(about) or terms(about))
    for words in (setting.clause, setting.lead):
        words = _SET_ASIDE.sub(" ", words)
        present = set(terms(words))
        if _has_opposite(about, words) or mention_of(name_in(about), words) is Mention.NEIGHBOUR:
            return True
        if wanted <= present:
            return False
        others = [set(subject_terms(rival)) for rival in rivals if rival != about]
        if any(other - wanted and other <= present for other in others):
            return True
        if wanted & present:
            return False
        other_plans = _USUAL_PLANS.intersection(words_of(words)).difference(words_of(about))
        if name and (other_plans or _names_a_plan(words)):
            return True
    subject = _PRICED.match(setting.before) if name and priced else None
    return bool(subject and subject_terms(subject[1]))


def _name_in(about: str) -> str:
    return " ".join(word for word in words_of(about) if word.istitle())


def _affirmed_terms(words: str) -> list[str]:
    return terms(_SET_ASIDE.sub(" ", words))


def _names_a_plan(words: str) -> bool:
    return any(map(subject_terms, _PLAN.findall(words)))


def _has_opposite(about: str, words: str) -> bool:
    wanted, present = set(words_of(about.lower())), set(words_of(words.lower()))
    return not wanted <= present and any(
        wanted & group and present & group and not wanted & group & present for group in _OPPOSED
    )
