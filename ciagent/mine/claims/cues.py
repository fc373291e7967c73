"""Phrases that show how a figure is meant: as an example, an estimate or a computed result."""

import re
from collections.abc import Sequence

_EXAMPLE = re.compile(
    r"\b(?:examples?|for instance|suppose|assum(?:e|ing)|imagine|let's say|scenario"
    r"|ejemplo|beispiel\w*|z\. ?b|exemple|exemplo)\b|(?:^|, |\()say\b",
    re.IGNORECASE,
)
_LIST_OF_EXAMPLES = re.compile(r"\b(?:e\.g|such as)\b", re.IGNORECASE)
_CONDITION = re.compile(
    r"\b(?:if|si|wenn|falls) (?!there)[\w']+(?: (?!you\b|we\b|it's|there)[\w']+){0,3} $",
    re.IGNORECASE,
)
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:within|than|over|under|above|below|least|most|up to|after|before|beyond|past|by"
    r"|exceeds?|first|until|reach(?:es)?|de|als|innerhalb(?: von)?|dans|sous|até|hasta)"
    r"(?: the| your| les| los| os)?|[<>≤≥]) ?$",
    re.IGNORECASE,
)
_BOUND_AFTER = re.compile(r"\+| or (?:more|less|fewer|older|longer|over|under|later|above|below)\b")
_APPROXIMATE = re.compile(
    r"(?:\b(?:roughly|about|around|approx\w*\.?|nearly|almost|close to|just (?:over|under)"
    r"|a (?:bit|little) (?:over|under|more than|less than)|unos|aprox\w*\.?|cerca de|alrededor de"
    r"|etwa|rund|ca\.|ungefähr|knapp|environ|près de)(?: an?)?|[~≈]) ?$",
    re.IGNORECASE,
)
_OPEN_ENDED = re.compile(r"\b(?:(?P<low>over|more than|at least)|under|less than) $", re.IGNORECASE)
_COMPUTED = re.compile(
    r"[=×≈→]|\d [x*+] |\b(?:\w*totale?s?|comes? (?:out )?to|works? out|adds? up|altogether|in all"
    r"|overall|combined|difference|so|would|all in|estimated?|equivalent|effectively"
    r"|insgesamt|gesamt\w*|soit|donc|es decir|ou seja)\b|'d\b"
    # These show a result only directly before it.
    r"|\b(?:sav(?:e|es|ings?)|remaining|leav(?:es|ing)|that's|that is|which is|giving|making"
    r"|brings?)(?: \S+){0,2} $",
    re.IGNORECASE,
)
_TOTAL_AFTER = re.compile(
    r" (?:\w+ ){0,2}(?:total|all in|altogether|overall|combined)\b|:.*(?: plus |\d.* and )"
)
_COMPARED_AFTER = re.compile(
    r"(?: (?!or |per |an? |for |each |in |to |of |on )\w+)?"
    r" (?:more|less|extra|over|under|ahead|spare|left|short"
    r"|\w{3,}er)(?= than|(?<=short) of|[.,;)]|$)"
)
_MORE_AFTER = re.compile(r" (?:more|less|cheaper)\b")
_CHANGE_BEFORE = re.compile(
    r"(?:\b(?:add|adds|extra|additional|plus|by|save|minus)|\+) ?(?:an? )?$", re.I
)
_CHANGE_AFTER = re.compile(r" (?:off|more|less|extra|discount|surcharge)\b")
_TOTAL = re.compile(r"total|altogether|all in\b|=", re.IGNORECASE)
_ASKS_DIFFERENCE = re.compile(r"\bmuch (?:more|less|\w{3,}er)\b|difference|\bsav(?:e|ing)", re.I)
_UNNAMED_SUBJECT = re.compile(
    r"\bthe (?:(?!same )[a-z-]+ (?:one|version)\b|next \w+ (?:up|down))", re.I
)
_MEASURE_BEFORE = re.compile(r"\d(?: ?(?:h|ft|lb|st) |' ?)$")
_REST_OF_MEASURE = re.compile(r" \d\d?(?:[.,]?$|[.,]? )")
_ADVICE = re.compile(r"(?:^|then |please )\s*(?:wait|give it|try again)\b", re.IGNORECASE)
_PERSONAL = re.compile(
    r"\b(?:total|your (?:\w+ )?(?:order|balance|total|bill|invoice|account|booking|refund|usage)"
    r"(?: \w+)? (?:is|was|of|came|comes|has)|you(?:'ve| have)? (?:used|paid|spent|were|ordered))\b",
    re.IGNORECASE,
)
_REFERENCE = re.compile(
    r"\b(?:passage|document|source|step|section|option)s? #?(?:\d+(?:,|,? and|,? or| &) )*$", re.I
)
_SOURCES = re.compile(
    r"\b(?:passage|context|source|document|information|question|answer)s?\b", re.I
)
_LACK = re.compile(r"n't\b|\b(?:no|not|none|unable|cannot)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\s*(?:It|Its|They|Their|This|That|These|it|its|they)\b")
_CONTRAST = re.compile(
    r"\b(?:than the|rather than|instead of|compared \w+"
    r"|against|versus|vs\.?|(?:up|down) from) (?:\S+ ){0,3}$"
)
_COMPARISON = re.compile(
    r"\b(?:than|unlike|instead of|compared|against|versus|vs"
    r"|same as|like the|everything in|similar to|up from)\b",
    re.I,
)


def is_example(before: str, clause_before: str, after: str, introduction: Sequence[str]) -> bool:
    """Return whether a figure is supposed. "If you use $3" is, but "if within 3 days" is a rule."""
    same_sentence = (before, *(text for text in introduction if not text.endswith(".")))
    if any(map(_EXAMPLE.search, (before, *introduction))):
        return True
    if any(map(_LIST_OF_EXAMPLES.search, same_sentence)):
        return True
    return bool(_CONDITION.search(clause_before)) and not is_bound(clause_before, after)


def is_bound(before: str, after: str) -> bool:
    return bool(_BOUND_BEFORE.search(before[-30:]) or _BOUND_AFTER.match(after))


def is_approximate(before: str, after: str) -> bool:
    return bool(_APPROXIMATE.search(before[-30:])) or after.startswith(" or so")


def open_side(before: str) -> int:
    """Return 1 if the true value is above the figure ("over 40"), -1 if it is below, else 0."""
    found = _OPEN_ENDED.search(before[-20:])
    return 0 if found is None else 1 if found["low"] else -1


def is_computed(before: str, after: str) -> bool:
    return bool(_COMPUTED.search(before) or is_compared(after) or _TOTAL_AFTER.match(after))


def is_compared(after: str) -> bool:
    """Return whether a figure is a difference, as in "2 cm taller"."""
    return bool(_MORE_AFTER.match(after) or _COMPARED_AFTER.match(after))


def is_change(before: str, after: str) -> bool:
    """Return whether a figure changes another, as in "add $6" or "10% off"."""
    return bool(_CHANGE_BEFORE.search(before[-30:]) or _CHANGE_AFTER.match(after))


def is_total(sentence: str) -> bool:
    return bool(_TOTAL.search(sentence))


def asks_for_calculation(question: str) -> bool:
    return is_total(question) or bool(_ASKS_DIFFERENCE.search(question))


def is_half_read(before: str, after: str) -> bool:
    """Return whether a figure is one half of a measure such as "6 ft 4" or "2 h 20"."""
    return bool(_MEASURE_BEFORE.search(before[-20:]) or _REST_OF_MEASURE.match(after))


def is_advice(clause_before: str, after: str) -> bool:
    return bool(_ADVICE.search(clause_before)) or after.startswith(" or so")


def is_personal(before: str) -> bool:
    """Return whether a figure is about the user's own case, such as their bill."""
    return bool(_PERSONAL.search(before))


def is_reference(before: str) -> bool:
    """Return whether a number only points to a part of a text, as in "passages 1 and 2"."""
    return bool(_REFERENCE.search(before[-40:]))


def is_top_of_scale(before: str) -> bool:
    """Return whether a number only gives the scale of a rating, as 5 does in "4 out of 5"."""
    return before.endswith(" out of ")


def admits_no_answer(sentence: str) -> bool:
    """Return whether a sentence says that the sources lack something, and so asserts nothing."""
    return bool(_LACK.search(sentence) and _SOURCES.search(sentence))


def starts_with_pronoun(sentence: str) -> bool:
    return bool(_PRONOUN.match(sentence))


def is_contrast(before: str) -> bool:
    """Return whether a figure is for another subject: "the larger one", "instead of $7"."""
    return bool(_CONTRAST.search(before[-50:]) or _UNNAMED_SUBJECT.search(before))


def is_comparison(text: str) -> bool:
    """Return whether the names in a text may be there for comparison, and not as its subject."""
    return bool(_COMPARISON.search(text))
