"""Recognises figures that may be right results, although their calculation cannot be verified.

Such a figure gets no outcome: it neither passes nor fails.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import permutations

from ciagent.checks.facts import Value, ValueKind, find_values
from ciagent.checks.facts.arithmetic import Calculation, Derivation, derive, in_unit_of
from ciagent.checks.facts.find import is_year
from ciagent.checks.facts.value import Amount
from ciagent.mine.claims import cues
from ciagent.mine.claims.agreement import is_far_apart
from ciagent.mine.claims.conversation import Conversation
from ciagent.mine.claims.figures import Figure
from ciagent.mine.claims.matching import Claim
from ciagent.mine.claims.terms import numerals

_MAX_CHARS_SEARCHED = 1000
_MAX_NUMBERS = 8
_MIN_OPERANDS_SHOWN = 3
_MIN_RATIO_OF_TOTAL = 1.9
_MIN_BATCH_SIZE = 100  # as in "$0.60 per 1,000"
_FAMILIES_OF_FACTORS = (ValueKind.MONEY, ValueKind.NUMBER, "s")  # "s" is that of durations
_PERIOD_FACTORS = (7, 12, 24, 52, 60)
_MAX_PARTS = 16
_MAX_DISCOUNTS = 3
_MIN_RANK_OF_CLEAR_RIVAL = 0.9


def is_product_of_numbers(
    claim: Claim, rival: Figure | None, unexplained: Sequence[Claim], conversation: Conversation
) -> bool:
    """Return whether the numbers around a figure multiply or divide to it, whatever their units.

    This covers formulas and units that are not known here, such as 18 m² × 3 m, and halves.
    """
    figure, amount = claim.figure, claim.value.meaning
    if not isinstance(amount, Amount) or amount.low != amount.high or is_year(claim.value):
        return False
    if rival and not figure.is_result and claim.rank(rival) >= _MIN_RANK_OF_CLEAR_RIVAL:
        return False
    text = figure.block.text[:_MAX_CHARS_SEARCHED]
    written = numerals(f"{text} {conversation.texts[0]}")
    written -= numerals(" ".join(other.value.text for other in unexplained))
    numbers = [n for n in sorted(map(float, written)) if n not in (0, 1)][:_MAX_NUMBERS]
    alike = filter(None, (in_unit_of(value, claim.value) for value in find_values(text)))
    results = [low / 2 for low, _ in alike if low in numbers]
    results += [result for a, b in permutations(numbers, 2) for result in (a * b, a / b)]
    results += [a * b / c for a, b, c in permutations(numbers, 3) if c >= _MIN_BATCH_SIZE]
    return any(math.isclose(result, amount.low, rel_tol=1e-3) for result in results)


def is_product_of_facts(claim: Claim, rival: Figure | None) -> bool:
    """Return whether the subject's facts give a rate or a total, as €2,160 for 12 weeks does."""
    figure, amount = claim.figure, claim.value.meaning
    if not isinstance(amount, Amount) or amount.low != amount.high or claim.agreeing:
        return False
    if rival and not is_far_apart(rival.value, claim.value, _MIN_RATIO_OF_TOTAL):
        return False
    related = claim.related_in(sorted({figure.family, *_FAMILIES_OF_FACTORS}))
    facts = [fact for fact in related if claim.shares_subject(fact)][:_MAX_NUMBERS]
    facts = facts or [fact for fact in related[:1] if claim.is_on_topic(fact)]
    known = {float(f.value.meaning.low) for f in facts if isinstance(f.value.meaning, Amount)} - {0}
    said = (v.meaning for v in find_values(figure.sentence[:_MAX_CHARS_SEARCHED]))
    factors = (
        known
        | {float(a.low) for a in said if isinstance(a, Amount) and a.unit != amount.unit}
        | set(_PERIOD_FACTORS if amount.per else ())
    )
    results = (r for a in known for b in factors - {0, 1, a} for r in (a * b, a / b))
    return any(math.isclose(result, amount.low, rel_tol=1e-3) for result in results)


def is_sum_of_subtotals(
    claim: Claim, claims: Sequence[Claim], found: Mapping[Claim, Calculation]
) -> bool:
    """Return whether a total is the sum of the amounts before it, without the rates in them."""
    if not claim.figure.is_result:
        return False
    before = claims[: claims.index(claim)][-_MAX_PARTS:]
    before = [other for other in before if in_unit_of(other.value, claim.value)]
    used = {id(operand) for other in before if other in found for operand in found[other].operands}
    parts = [other.value for other in before if id(other.value) not in used]
    return bool(used) and bool(derive(claim.value, parts, limit=Derivation.DIRECT).derivation)


def hides_its_work(
    claim: Claim, rival: Figure | None, stated: Sequence[Value], conversation: Conversation
) -> bool:
    """Return whether a figure may be the result of a calculation that the answer does not show.

    A misquoted fact stays near the real one, so a figure that is near its rival is no such result.
    """
    figure, amount = claim.figure, claim.value.meaning
    if claim.value.kind is ValueKind.PERCENT and isinstance(amount, Amount) and not rival:
        rests = [fact.value.meaning for fact in claim.related[:_MAX_DISCOUNTS]]
        if amount.low in (100, *(100 - rest.low for rest in rests if isinstance(rest, Amount))):
            return True  # "a full refund" is 100%, and "15% off" is 85% of the price
    if not (conversation.gives_amounts or cues.asks_for_calculation(conversation.texts[0])):
        return False
    if rival and not is_far_apart(rival.value, claim.value, _MIN_RATIO_OF_TOTAL):
        return False
    if figure.is_result:
        return not stated
    operands = sum(bool(in_unit_of(value, claim.value)) for value in stated)
    return operands < _MIN_OPERANDS_SHOWN and not any(v.text in figure.sentence for v in stated)
