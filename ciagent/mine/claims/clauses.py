"""Cuts a sentence into clauses, so that each figure is read with its own words."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ciagent.mine.claims.weekdays import weekday_lists

TextSpan = tuple[int, int]
_MAX_CLAUSE_CHARS = 300
_BREAK = re.compile(
    r"[;,](?=\s)(?: (?:and|or|but)\b)?|[—|→•·。、]| - |\n(?=[^a-z])|[()]| / (?=[A-Z][a-z])"
    r"| (?:and|or|but|while|whereas|versus|vs|compared|because|so|plus|although|though"
    r"|y|e|pero|mientras|und|oder|aber|et|ou|mais|mas)(?= )"
)
_LIST_LINK = re.compile(r",|,? (?:and|or|y|e|und|oder|et|ou)")
_ENDS_IN_NAME = re.compile(r"\b[A-Z][\w+]*(?: \w+)?$")
_STARTS_WITH_NAME = re.compile(r" (?:\w{2,3} )?[A-Z]")
_PARENTHESIS = re.compile(r"\([^()]{0,200}\)")


def clauses_of(text: str, values: Sequence[TextSpan], line_starts: Sequence[int]) -> list[TextSpan]:
    """Cut a sentence into clauses. A value, a list of names and a short aside stay whole."""
    if not line_starts and not _BREAK.search(text):  # as in most table cells
        return [(0, len(text))]
    in_value = bytearray(len(text) + 1)
    for start, end in values:
        in_value[start:end] = b"\1" * (end - start)
    whole = bytearray(in_value)
    asides = (found.span() for found in _PARENTHESIS.finditer(text))
    for start, end in (
        *weekday_lists(text),
        *(s for s in asides if 1 not in in_value[s[0] : s[1]]),
    ):
        whole[start:end] = b"\1" * (end - start)
    breaks = [found.span() for found in _BREAK.finditer(text) if not whole[found.start()]]
    breaks = sorted(breaks + [(start, start) for start in line_starts if not whole[start - 1]])
    edges = [(0, 0), *breaks, (len(text), len(text))]
    clauses: list[TextSpan] = []
    for (link_start, start), (end, _) in pairwise(edges):
        if clauses and _LIST_LINK.fullmatch(text, link_start, start):
            left = max(clauses[-1][0], link_start - _MAX_CLAUSE_CHARS)
            if (
                not (1 in in_value[left:link_start] and 1 in in_value[start:end])
                and not in_value[link_start - 1]
                and _STARTS_WITH_NAME.match(text, start)
                and _ENDS_IN_NAME.search(text, max(left, link_start - 40), link_start)
            ):
                clauses[-1] = (clauses[-1][0], end)
                continue
        clauses.append((start, max(start, end)))
    return clauses


def clause_numbers(clauses: Sequence[TextSpan], values: Sequence[TextSpan]) -> list[int]:
    """Return the number of the clause that holds each value."""
    numbers, number = [], 0
    for start, _ in values:
        while number + 1 < len(clauses) and clauses[number + 1][0] <= start:
            number += 1
        numbers.append(number)
    return numbers
