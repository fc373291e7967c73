"""Hard facts in text, compared by value.

`find_values(text)` lists the values; `Statement(text).find("$20", about="Pro")` says whether the
text states one. `variants` makes wrong and harmless copies of an answer.
"""

from ciagent.facts.compare import family, likeness, states
from ciagent.facts.find import find_values
from ciagent.facts.stating import Finding, Stance, Statement, parse_fact
from ciagent.facts.value import Kind, Value

__all__ = [
    "Finding",
    "Kind",
    "Stance",
    "Statement",
    "Value",
    "family",
    "find_values",
    "likeness",
    "parse_fact",
    "states",
]
