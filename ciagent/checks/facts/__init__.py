"""Finds prices, durations, dates and other values in text, and compares them.

`find_values(text)` lists the values; `Statement(text).find("$20", about="Pro")` says whether the
text states one. `variants` makes wrong and harmless copies of an answer.
"""

from ciagent.checks.facts.compare import family, likeness, states
from ciagent.checks.facts.find import find_values
from ciagent.checks.facts.magnitude import scale_of, scaled
from ciagent.checks.facts.statement import FactMatch, Stance, Statement, parse_fact
from ciagent.checks.facts.translation import language_of
from ciagent.checks.facts.value import Value, ValueKind

__all__ = [
    "FactMatch",
    "Stance",
    "Statement",
    "Value",
    "ValueKind",
    "family",
    "find_values",
    "language_of",
    "likeness",
    "parse_fact",
    "scale_of",
    "scaled",
    "states",
]
