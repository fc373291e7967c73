"""Chooses a new value for a fact, and spells it as each place spelled the old one."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from ciagent.checks.facts import Value, parse_fact
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.variants import NUMERAL, change_value
from ciagent.mine.kb.index import agrees


def another_value(old: Value, taken: Sequence[Value]) -> str | None:
    """Prefers a value that is not `taken`, because an agent could give one of those by chance."""
    alone = parse_fact(old.text)[0]
    for others in (taken, ()):
        text = "\n\n".join([old.text, *dict.fromkeys(other.text for other in others)])
        if changed := change_value(text, alone):
            return changed.partition("\n")[0]
    return None


def respelled(here: Value, old: Value, new: str) -> str:
    """If "30 days" becomes "45 days", then "30-day" becomes "45-day"."""
    wanted = parse_fact(new)[0]
    spellings = _with_new_numbers(here, old, wanted)
    return next((text for text in spellings if _have_same_value(parse_fact(text)[0], wanted)), new)


def _have_same_value(spelt: Value, wanted: Value) -> bool:
    return agrees(spelt, wanted) or agrees(wanted, spelt)


def _with_new_numbers(here: Value, old: Value, new: Value) -> Iterator[str]:
    swaps = dict(zip(NUMERAL.findall(old.text), NUMERAL.findall(new.text), strict=False))
    yield NUMERAL.sub(lambda found: swaps.get(found[0], found[0]), here.text)
    if isinstance(old.meaning, Amount) and isinstance(new.meaning, Amount) and old.meaning.low:
        times, over = new.meaning.low, old.meaning.low

        def scaled(found: re.Match[str]) -> str:  # in another unit, as 24 months are 2 years
            number = (Decimal(found[0].replace(",", "")) * times / over).normalize()
            places = max(len(found[0].partition(".")[2]), -int(number.as_tuple().exponent))
            return f"{number:{',' * (',' in found[0])}.{places}f}"

        yield NUMERAL.sub(scaled, here.text, 1)
