"""Decides whether a claim and a fact give the same value, or rival values of the same kind."""

import re
from dataclasses import replace
from decimal import Decimal

from ciagent.checks.facts import Value, ValueKind, states
from ciagent.checks.facts.arithmetic import in_unit_of
from ciagent.checks.facts.compare import lookup_keys
from ciagent.checks.facts.units import UNITS, is_period
from ciagent.checks.facts.value import Amount, Clock, Code, Day, Meaning
from ciagent.mine.claims import cues
from ciagent.mine.claims.figures import Figure
from ciagent.mine.claims.terms import term_of

_APPROXIMATION_ERROR = 0.1
_OPEN_BOUND_ERROR = 0.25
_MAX_RATIO = 15


def keys_of(value: Value) -> set[object]:
    """Return keys for an index. Two values that agree have a key in common."""
    value = _unsigned(value)
    keys = lookup_keys(value)
    if isinstance(amount := value.meaning, Amount):
        if amount.high != amount.low:
            keys |= lookup_keys(replace(value, meaning=replace(amount, low=amount.high)))
        if factor := _stored_factor(value):
            keys.add(amount.low * factor)
    elif isinstance(value.meaning, Code):
        keys.update(map(Decimal, re.findall(r"\d+(?:\.\d+)?", value.text)[:1]))
    return keys


def gives_same_value(fact: Figure, claim: Value) -> bool:
    return same_value(fact.value, claim, is_stored=bool(fact.block.column))


def same_value(known: Value, claim: Value, *, is_stored: bool = False) -> bool:
    """Return whether `known` gives the claim's value. `is_stored` means that it is a record's."""
    known, claim = _unsigned(known), _unsigned(claim)
    match known.meaning, claim.meaning:
        case Amount() as stated, Amount() as claimed:
            if _periods_differ(stated, claimed):
                return False
            if stated.unit and claimed.unit:
                return _same_ends(known, stated, claim, claimed)
            noun = "".join(stated.counted[-1:])  # "5 unused days" is read as a count
            if claimed.unit and noun not in ("", "night", term_of(claimed.unit.name)):
                return False
            factor = _stored_factor(claim) if is_stored else None
            return {claimed.low, claimed.high} <= {stated.low, stated.high} or (
                factor is not None and claimed.low * factor == stated.low
            )
        case Clock() as stated, Clock() as claimed:
            return same_hours(stated, claimed)
        case Day(), Day():
            return states(known, claim) or states(claim, known)
        case Code(key=key), Code(key=claimed_key) if claim.kind is ValueKind.URL:
            return key.startswith(claimed_key)
    return states(known, claim) or states(claim, known)


def same_hours(stated: Clock, claimed: Clock) -> bool:
    cycle = 720 if stated.either_half or claimed.either_half else 1440
    return {m % cycle for m in claimed.minutes} <= {m % cycle for m in stated.minutes}


def is_rounding_of(fact: Figure, claim: Figure) -> bool:
    """Return whether the claim is the fact, rounded or converted, or lies within its range."""
    stated, claimed = fact.value.meaning, claim.value.meaning
    if not (isinstance(stated, Amount) and isinstance(claimed, Amount)):
        return False
    ends = in_unit_of(fact.value, claim.value)
    if ends is None or _periods_differ(stated, claimed):
        return False
    (low, high), first, last = ends, float(claimed.low), float(claimed.high)
    if low < first == last < high:
        return True
    side = cues.open_side(claim.before)
    if side and not cues.is_bound(fact.before, fact.after):
        return 0 <= (low - first) * side <= _OPEN_BOUND_ERROR * abs(first)
    error = 0 if cues.is_approximate(fact.before, "") else allowed_error(claim)
    if stated.unit != claimed.unit:  # a conversion is rounded to the digits that are written
        error = max(error, min(_last_digit(claimed.low) / 2, _APPROXIMATION_ERROR * abs(first)))
    return abs(low - first) <= error and abs(high - last) <= error


def allowed_error(claim: Figure) -> float:
    """Return how far off an estimate may be. "About 170" is a rounding, but "about 168" is not."""
    amount = claim.value.meaning
    if not isinstance(amount, Amount) or not cues.is_approximate(claim.before, claim.after):
        return 0
    digit = _last_digit(amount.low) * (
        5 if amount.low.normalize().as_tuple().digits[-1] == 5 else 1
    )
    return min(digit, max(_APPROXIMATION_ERROR * abs(float(amount.low)), min(digit, 1) / 2))


def _last_digit(number: Decimal) -> float:
    """Return the size of the last significant digit: 10 for 170, and 0.01 for 1.72."""
    return 10.0 ** int(number.normalize().as_tuple().exponent)


def is_comparable(fact: Figure, claim: Figure) -> bool:
    """Return whether the two could answer the same question, judging by their units alone."""
    stated, claimed = fact.value.meaning, claim.value.meaning
    if not (isinstance(stated, Amount) and isinstance(claimed, Amount)):
        return fact.value.kind is claim.value.kind and _precision(stated) == _precision(claimed)
    if stated.unit and claimed.unit:
        if claim.value.kind is ValueKind.MONEY and in_unit_of(fact.value, claim.value) is None:
            return False
        if _periods_differ(stated, claimed) and stated.low != claimed.low:
            return False
        return _measures(stated) <= claim.terms.keys() and _measures(claimed) <= fact.terms.keys()
    if claimed.unit:
        return not stated.counted and bool(fact.block.column)
    if stated.unit or _periods_differ(stated, claimed):
        return False
    if not claimed.counted:
        return not stated.counted or bool(fact.block.column or claim.block.column)
    return claimed.counted[0] in stated.counted or claimed.counted[-1] in (
        stated.counted or fact.clause_terms
    )


def is_far_apart(first: Value, second: Value, ratio: float = _MAX_RATIO) -> bool:
    """Return whether two amounts differ too much for one to be a mistake for the other."""
    ends, amount = in_unit_of(first, second), second.meaning
    if not (ends and ends[0] and isinstance(amount, Amount) and amount.low):
        return False
    return not 1 / ratio <= ends[0] / float(amount.low) <= ratio


def _unsigned(value: Value) -> Value:
    """A bill's "-$5" is "a $5 discount" in prose. The sign of a measurement is kept."""
    amount = value.meaning
    if isinstance(amount, Amount) and amount.high < 0 and value.kind is not ValueKind.QUANTITY:
        return replace(value, meaning=replace(amount, low=-amount.high, high=-amount.low))
    return value


def _precision(meaning: Meaning) -> object:
    """A range of times is no rival of one time, and a month is no rival of a day."""
    if isinstance(meaning, Clock):
        return len(meaning.minutes)
    return meaning.day is None if isinstance(meaning, Day) else None


def _stored_factor(value: Value) -> Decimal | None:
    """A record may store $54.20 as 5420 cents, and 15% as 0.15."""
    return {ValueKind.MONEY: Decimal(100), ValueKind.PERCENT: Decimal("0.01")}.get(value.kind)


def ends_of(value: Value) -> list[Value]:
    """Return the two ends of a range as values of their own, or else the value itself."""
    match value.meaning:
        case Amount(low=low, high=high, unit=unit):
            return [replace(value, meaning=Amount(n, n, unit)) for n in sorted({low, high})]
        case Clock(minutes=minutes) as clock:
            return [replace(value, meaning=replace(clock, minutes=(m,))) for m in minutes]
    return [value]


def _same_ends(known: Value, stated: Amount, claim: Value, claimed: Amount) -> bool:
    if stated.unit == claimed.unit:
        return {claimed.low, claimed.high} <= {stated.low, stated.high}
    return all(
        any(states(end, own) or states(own, end) for end in ends_of(known))
        for own in ends_of(claim)
    )


def _periods_differ(first: Amount, second: Amount) -> bool:
    if not (first.per and second.per):
        return False
    one, other = ({per for per in amount.per if is_period(per)} for amount in (first, second))
    return bool(one and other and one != other)


def _measures(amount: Amount) -> set[str]:
    """Return the physical units that a rate is charged by, such as "gigabyte"."""
    return {term_of(per) for per in amount.per if per in UNITS and not is_period(per)}
