"""Whether a figure follows from others, as a total follows from a price and a count."""

from collections.abc import Iterable
from decimal import Decimal

from ciagent.checks.facts.compare import family
from ciagent.checks.facts.value import Amount, Value, ValueKind

_MOST_OPERANDS = 16
_ROUNDING = Decimal("0.05")
_USUAL_SECONDS = {"month": 30 * 86400, "business_day": 7 * 86400 // 5, "business_hour": 3600}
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


def is_near(value: Value, exact: Value) -> bool:
    """Whether `value` could be `exact` rounded, as six months is 180 days."""
    sizes = [_size(value), _size(exact)]
    if sizes[0] is None or sizes[1] is None or family(value) != family(exact):
        return False
    return abs(sizes[0] - sizes[1]) <= abs(sizes[1]) * _ROUNDING


def _size(value: Value) -> Decimal | None:
    if not isinstance(value.meaning, Amount):
        return None
    dimension, size = value.meaning.unit.scales[0] if value.meaning.unit else ("", Decimal(1))
    return value.meaning.low * size * _USUAL_SECONDS.get(dimension, 1)


def _operands(values: Iterable[Value]) -> list[tuple[Value, Decimal]]:
    amounts = [(v, v.meaning.low) for v in values if isinstance(v.meaning, Amount)]
    return [(value, number) for value, number in amounts if number][:_MOST_OPERANDS]


def _results(
    wanted: ValueKind, a_kind: ValueKind, a: Decimal, b_kind: ValueKind, b: Decimal
) -> list[Decimal]:
    if a_kind is not wanted:
        a_kind, a, b_kind, b = b_kind, b, a_kind, a
    if a_kind is not wanted:
        return []
    if b_kind is wanted:
        return [
            a + b,
            abs(a - b),
            *([a * b] if wanted is ValueKind.COUNT and 1 not in (a, b) else []),
        ]
    if b_kind is ValueKind.PERCENT:
        return [a * b / 100, a + a * b / 100, a - a * b / 100]
    return [] if b == 1 or b_kind is ValueKind.MONEY else [a * b, a / b]
