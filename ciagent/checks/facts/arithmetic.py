"""Decides whether a figure follows from other figures, as a total does from a price and a count."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, islice, permutations
from typing import NamedTuple

from ciagent.checks.facts.compare import family
from ciagent.checks.facts.units import UNITS, is_period
from ciagent.checks.facts.value import KINDS_WITHOUT_UNIT, Amount, Unit, Value, ValueKind

_MAX_OPERANDS = 14
_MAX_TERMS = 90
_MAX_SILENT_ROUNDING = (0.1, 0.01)  # as a share of a conversion, and of any other result
_DAY = 86_400
# The lengths in seconds that people give these periods when they convert them.
_USUAL_SECONDS = {
    "month": (30 * _DAY, 730 * 3600, 31 * _DAY, 28 * _DAY, 52 * 7 * _DAY / 12),
    "business_day": (_DAY, 7 * _DAY / 5),
    "business_hour": (3600,),
}


class Derivation(IntEnum):
    NONE = 0
    POSSIBLE = 1
    """Several steps give the figure. So many results are in reach that this may be chance."""
    DIRECT = 2
    """One conversion, product, sum or ratio gives the figure."""


@dataclass(frozen=True, slots=True)
class Calculation:
    derivation: Derivation = Derivation.NONE
    operands: tuple[Value, ...] = ()


class _Partial(NamedTuple):
    """An intermediate result."""

    number: float
    used: int
    """A bit for each operand that went into it."""


def follows_from(value: Value, given: Iterable[Value], known: Iterable[Value]) -> bool:
    """Return whether one step of arithmetic, which uses one of `given`, results in `value`."""
    found = derive(value, list(given), list(known), limit=Derivation.DIRECT)
    return len(found.operands) > 1


def derive(
    target: Value,
    given: Sequence[Value],
    known: Sequence[Value] = (),
    *,
    error: float = 0,
    periods: Iterable[str] = (),
    limit: Derivation = Derivation.POSSIBLE,
    is_rounded: bool = True,
) -> Calculation:
    """Look for a calculation that results in `target`, rounded as it is written.

    It must use one of `given`, and may also use `known`. `error` is a further error to allow, and
    `periods` are those that the text mentions, such as "year". A range is derived end by end.
    Unless the target `is_rounded`, a small number must be nearly exact: "5" is not 9 ÷ 2.
    """
    if not isinstance(amount := target.meaning, Amount):
        return Calculation()
    own = list(islice(_ends(given), _MAX_OPERANDS))
    stated = {(amount.unit, number) for _, amount, number in own}
    others = (end for end in _ends(known) if (end[1].unit, end[2]) not in stated)
    operands = own + list(islice(others, _MAX_OPERANDS // 2))
    search = _Search(target, amount, operands, {*periods, *filter(is_period, amount.per)})
    required = (1 << len(own)) - 1
    found = []
    for end in {amount.low, amount.high}:
        decimals = -min(int(end.as_tuple().exponent), 0)
        allowed = max(0.5 * 10**-decimals, error) + 1e-9
        converted, combined = (
            allowed if is_rounded else max(error, min(allowed, abs(float(end)) * share))
            for share in _MAX_SILENT_ROUNDING
        )
        found.append(search.find(float(end), (converted, combined), required, limit))
    return min(found, key=lambda calculation: calculation.derivation)


def in_unit_of(value: Value, other: Value) -> tuple[float, float] | None:
    """Return the two ends of an amount in the unit of `other`, or None if it does not convert."""
    amount, wanted = value.meaning, other.meaning
    if not (isinstance(amount, Amount) and isinstance(wanted, Amount)):
        return None
    low, high = float(amount.low), float(amount.high)
    names = (amount.unit and amount.unit.name, wanted.unit and wanted.unit.name)
    if names == ("°c", "°f"):
        return low * 1.8 + 32, high * 1.8 + 32
    if names == ("°f", "°c"):
        return (low - 32) / 1.8, (high - 32) / 1.8
    factors = _factors(amount.unit, wanted.unit)
    return (low * factors[0], high * factors[0]) if factors else None


def _factors(unit: Unit | None, wanted: Unit | None) -> list[float]:
    """Return how many of `wanted` make one `unit`. A month and a gigabyte have several sizes."""
    if unit is None or wanted is None or unit == wanted:
        return [1.0] if unit == wanted else []
    if "$" in (unit.name, wanted.name) and {unit.name, wanted.name} & _DOLLARS:
        return [1.0]
    sizes = dict(wanted.scales)
    exact = [float(size / sizes[name]) for name, size in unit.scales if name in sizes]
    if exact or unit.kind is not ValueKind.DURATION or wanted.kind is not ValueKind.DURATION:
        return exact
    return [own / other for own in _seconds(unit) for other in _seconds(wanted)]


_DOLLARS = frozenset({"usd", "cad", "aud", "nzd", "sgd", "hkd", "mxn"})


def _seconds(unit: Unit) -> list[float]:
    name, size = unit.scales[0]
    return [float(size) * usual for usual in _USUAL_SECONDS.get(name, (1,))]


def _ends(values: Iterable[Value]) -> Iterator[tuple[Value, Amount, float]]:
    seen = set()
    for value in values:
        if isinstance(amount := value.meaning, Amount) and amount not in seen:
            seen.add(amount)
            yield from ((value, amount, float(n)) for n in sorted({amount.low, amount.high}) if n)


class _Search:
    """Enumerates the results that the operands can give in the target's unit, simplest first."""

    def __init__(
        self,
        target: Value,
        amount: Amount,
        operands: Sequence[tuple[Value, Amount, float]],
        periods: set[str],
    ) -> None:
        self._target, self._unit, self._operands = target, amount.unit, operands
        self._periods = [UNITS[name] for name in sorted(periods) if name in UNITS]
        self._alike = [
            (_Partial(number * factor, 1 << position), own)
            for position, (value, own, number) in enumerate(operands)
            for factor in self._to_target(value, own)[:2]
        ]
        self._percentages = [
            _Partial(share, 1 << position)
            for position, (value, _, number) in enumerate(operands)
            if value.kind is ValueKind.PERCENT
            for share in (number / 100, 1 - number / 100, 1 + number / 100)
        ]

    def find(
        self, wanted: float, allowed: tuple[float, float], required: int, limit: Derivation
    ) -> Calculation:
        """`allowed` is the error of a result from one operand, and of a result from several."""
        levels = [(Derivation.DIRECT, self._direct), (Derivation.POSSIBLE, self._several_steps)]
        for derivation, results in levels:
            for number, used in results() if derivation >= limit else ():
                if (
                    used & required
                    and abs(abs(number) - abs(wanted)) <= allowed[used.bit_count() > 1]
                ):
                    operands = (o[0] for n, o in enumerate(self._operands) if used >> n & 1)
                    return Calculation(derivation, tuple(operands))
        return Calculation()

    def _to_target(self, value: Value, amount: Amount) -> list[float]:
        if self._unit is None:
            return [1.0] if value.kind in KINDS_WITHOUT_UNIT else []
        return _factors(amount.unit, self._unit)

    def _direct(self) -> Iterator[_Partial]:
        plain = [partial for partial, _ in self._alike]
        yield from (p for p, own in self._alike if own.unit != self._unit)
        for position, (value, own, _) in enumerate(self._operands):  # °C and °F have no factor
            if own.unit != self._unit and (ends := in_unit_of(value, self._target)):
                yield from (_Partial(end, 1 << position) for end in ends)
        yield from self._products()
        yield from _sums(plain, plain)
        yield from _runs(plain)
        yield from self._ratios()

    def _several_steps(self) -> Iterator[_Partial]:
        plain = [partial for partial, _ in self._alike]
        products = list(islice(self._products(), _MAX_TERMS))
        pairs = list(_sums(plain, plain))
        matched = list(self._products(only_by_rate=True))[:12]
        overall = self._percentages + self._counts() + self._period_factors(None)
        yield from _times(products + pairs, overall)
        yield from _divided(pairs, self._counts())
        totals = [*_sums(products, plain), *_sums(matched or products[:12], products, signs=(1,))]
        yield from totals
        yield from _sums(pairs, plain)
        combined = [*_sums(matched, plain + matched, signs=(1,))]
        yield from _sums(combined, plain + matched)
        yield from _times(combined, overall)
        yield from _times(list(_times(matched or plain, self._counts())), self._percentages)

    def _products(self, *, only_by_rate: bool = False) -> Iterator[_Partial]:
        for partial, amount in self._alike:
            if amount.per or not only_by_rate:
                yield from _times([partial], list(self._quantities(amount)))
            if not only_by_rate:
                yield from _times([partial], self._percentages + self._period_factors(amount))
                yield from _divided([partial], self._counts() + self._percentages[::3])
                yield from (
                    partial._replace(number=partial.number / size)
                    for size, _ in map(_batch_of, amount.per)
                    if size > 1
                )

    def _counts(self) -> list[_Partial]:
        return [
            _Partial(number, 1 << position)
            for position, (value, _, number) in enumerate(self._operands)
            if value.kind in (*KINDS_WITHOUT_UNIT, ValueKind.DURATION) and number != 1
        ]

    def _period_factors(self, rate: Amount | None) -> list[_Partial]:
        """Return factors such as 12, which turns a monthly price into a yearly one."""
        own = [UNITS[per] for per in (rate.per if rate else ()) if is_period(per) and per in UNITS]
        factors = [
            factor
            for period in self._periods
            for unit in own or [UNITS["month"], UNITS["year"]]
            if unit != period and (own or period.name in ("month", "year"))
            for factor in _factors(period, unit)
        ]
        return [_Partial(factor, 0) for factor in dict.fromkeys(factors)]

    def _quantities(self, rate: Amount) -> Iterator[_Partial]:
        """Yield what a price can be multiplied by, also after a free allowance or in blocks."""
        units = [_batch_of(per) for per in rate.per] or [(1.0, None)]
        for size, unit in units:
            by_family: dict[str, list[_Partial]] = {}
            for position, (value, amount, number) in enumerate(self._operands):
                factors = _factors(amount.unit, unit) if unit else []
                is_loose = value.kind in KINDS_WITHOUT_UNIT or (
                    unit is None and amount.unit != self._unit
                )
                if value.kind in (ValueKind.MONEY, ValueKind.PERCENT) or not (factors or is_loose):
                    continue
                for factor in factors[:2] or [1.0]:
                    quantity = _Partial(number * factor / size, 1 << position)
                    by_family.setdefault(family(value), []).append(quantity)
            for quantities in by_family.values():
                beyond = list(_sums(quantities, quantities, signs=(-1,))) if rate.per else []
                for number, used in quantities + beyond:
                    for whole in {abs(number), math.ceil(abs(number))} - {1}:
                        yield _Partial(whole, used)

    def _ratios(self) -> Iterator[_Partial]:
        """Yield results in another unit than their operands': a share, a rate or "how many"."""
        kind = self._target.kind
        for (i, (a, own, x)), (j, (b, other, y)) in permutations(enumerate(self._operands), 2):
            used = 1 << i | 1 << j
            factor = next(iter(_factors(own.unit, other.unit)), None)
            if factor and kind is ValueKind.PERCENT:
                share = 100 * x * factor / y
                yield from (_Partial(share, used), _Partial(100 - share, used))
            elif kind not in (ValueKind.MONEY, ValueKind.PERCENT) and ValueKind.PERCENT not in (
                a.kind,
                b.kind,
            ):
                if factor and (other.per or family(a) != family(self._target)):
                    ratio = x * factor / y
                    yield from (_Partial(n, used) for n in (ratio, ratio // 1, math.ceil(ratio)))
                elif not factor and family(self._target) not in (family(a), family(b)):
                    yield from (_Partial(x * y, used), _Partial(x / y, used))
            elif kind is ValueKind.MONEY and a.kind is kind and b.kind is ValueKind.QUANTITY:
                yield _Partial(x / y, used)


def _batch_of(per: str) -> tuple[float, Unit | None]:
    """Split "1000 request" or "gigabyte" into a size and a unit."""
    size, _, name = per.partition(" ")
    return (float(size) or 1, UNITS.get(name)) if size[0].isdigit() else (1, UNITS.get(per))


def _times(amounts: Sequence[_Partial], factors: Sequence[_Partial]) -> Iterator[_Partial]:
    return (_Partial(x * y, a | b) for x, a in amounts for y, b in factors if not a & b)


def _divided(amounts: Sequence[_Partial], divisors: Sequence[_Partial]) -> Iterator[_Partial]:
    return (_Partial(x / y, a | b) for x, a in amounts for y, b in divisors if not a & b)


def _sums(
    first: Sequence[_Partial], second: Sequence[_Partial], signs: tuple[int, ...] = (1, -1)
) -> Iterator[_Partial]:
    pairs = combinations(first, 2) if first is second else ((a, b) for a in first for b in second)
    for (x, a), (y, b) in pairs:
        if not a & b:
            yield from (_Partial(abs(x + sign * y), a | b) for sign in signs)


def _runs(amounts: Sequence[_Partial]) -> Iterator[_Partial]:
    """Yield the sum of each run of neighbours, such as the items of a list."""
    for start in range(len(amounts)):
        total, used = amounts[start]
        for number, bit in amounts[start + 1 :]:
            if not used & bit:
                total, used = total + number, used | bit
                yield _Partial(total, used)
