"""Whether a figure follows from others, as a total follows from a price and a count."""

from collections.abc import Iterable
from decimal import Decimal

from ciagent.facts.value import Amount, Kind, Value

_MOST_OPERANDS = 16
_CENT = Decimal("0.005")


def follows_from(value: Value, given: Iterable[Value], known: Iterable[Value]) -> bool:
    """Whether one step of arithmetic on one of `given` and one of `known` gives `value`."""
    if not isinstance(value.meaning, Amount) or value.meaning.low != value.meaning.high:
        return False
    target, others = value.meaning.low, _operands(known)
    for first, number in _operands(given):
        for second, other in others:
            if first is not second and any(
                abs(result - target) <= (_CENT if target >= 1 else 0)
                for result in _results(value.kind, first.kind, number, second.kind, other)
            ):
                return True
    return False


def _operands(values: Iterable[Value]) -> list[tuple[Value, Decimal]]:
    amounts = [(v, v.meaning.low) for v in values if isinstance(v.meaning, Amount)]
    return [(value, number) for value, number in amounts if number][:_MOST_OPERANDS]


def _results(wanted: Kind, a_kind: Kind, a: Decimal, b_kind: Kind, b: Decimal) -> list[Decimal]:
    if a_kind is not wanted:
        a_kind, a, b_kind, b = b_kind, b, a_kind, a
    if a_kind is not wanted:
        return []
    if b_kind is wanted:
        return [a + b, abs(a - b), *([a * b] if wanted is Kind.COUNT and 1 not in (a, b) else [])]
    if b_kind is Kind.PERCENT:
        return [a * b / 100, a + a * b / 100, a - a * b / 100]
    return [] if b == 1 or b_kind is Kind.MONEY else [a * b, a / b]
