"""Checks whether the figures that no source states follow from figures that have a basis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from ciagent.checks.facts import Value, ValueKind, find_values
from ciagent.checks.facts.arithmetic import Calculation, Derivation, derive, in_unit_of
from ciagent.checks.facts.find import is_year
from ciagent.checks.facts.units import UNITS
from ciagent.checks.facts.value import KINDS_WITHOUT_UNIT, Amount, Clock
from ciagent.mine.claims import cues, unshown_work
from ciagent.mine.claims.agreement import allowed_error, ends_of, same_value
from ciagent.mine.claims.conversation import Conversation
from ciagent.mine.claims.figures import Figure
from ciagent.mine.claims.matching import Claim
from ciagent.mine.claims.terms import specific_terms

_CLAIMS_BEFORE = 8
_CLAIMS_AFTER = 5
_MAX_CALCULATIONS = 60
_MAX_FACTS = 3
_MIN_BARE_MONEY = 20
_MIN_SCORE_OF_CHANGE = 0.45
_MAX_FIGURES_FOLLOWED = 7
_MIN_RANK_OF_UNSTATED = 0.9
_CALENDAR = (ValueKind.DATE, ValueKind.TIME)
_POSSIBLE = Calculation(Derivation.POSSIBLE)
_ONE_MINUTE = Value(
    ValueKind.DURATION, "1 minute", 0, 0, Amount(Decimal(1), Decimal(1), UNITS["minute"])
)
_Operands = tuple[list[Value], list[Value]]
"""Values of which a calculation must use one, and values that it may use."""


def calculate(
    claims: Sequence[Claim], doubtful: Mapping[Claim, Figure | None], conversation: Conversation
) -> dict[Claim, Calculation]:
    """Return how each doubtful claim, given with the fact that contradicts it, can be calculated.

    A doubtful amount is an operand only once it has been calculated itself, so two wrong figures
    cannot prove each other.
    """
    found = dict.fromkeys(doubtful, Calculation())
    positions = {claim: position for position, claim in enumerate(claims)}
    if len(doubtful) > _MAX_CALCULATIONS:  # a long list, of which only the results are searched
        doubtful = {claim: rival for claim, rival in doubtful.items() if claim.figure.is_result}
    for claim in list(doubtful)[_MAX_CALCULATIONS:]:
        found[claim] = _POSSIBLE
    for _ in range(3):  # a total may come before its parts
        progress = False
        for claim, rival in doubtful.items():
            if not found[claim].derivation:
                position = positions[claim]
                start = max(0, position - _CLAIMS_BEFORE)
                further = claims[max(0, start - 2 * _CLAIMS_BEFORE) : start]
                alike = [c for c in further if c.figure.family == claim.figure.family]
                near = [*alike[-4:], *claims[start : position + _CLAIMS_AFTER + 1]]
                stated = [c for c in near if c is not claim and _has_basis(c, claim, found)]
                found[claim] = _calculation_of(claim, rival, stated, conversation)
                progress |= bool(found[claim].derivation)
        if not progress:
            break
    unexplained = [claim for claim in doubtful if not found[claim].derivation]
    for claim in unexplained:
        rival = doubtful[claim]
        if (
            unshown_work.is_product_of_numbers(claim, rival, unexplained, conversation)
            or unshown_work.is_product_of_facts(claim, rival)
            or unshown_work.is_sum_of_subtotals(claim, claims, found)
        ):
            found[claim] = _POSSIBLE
    if _is_too_complex(claims, found, conversation):
        unsure = (c for c, rival in doubtful.items() if not found[c].derivation and _is_new(c))
        found |= {c: _POSSIBLE for c in unsure if not _is_pinned(c, doubtful[c])}
    return found


def _is_too_complex(
    claims: Sequence[Claim], found: Mapping[Claim, Calculation], conversation: Conversation
) -> bool:
    """Return whether the answer works something out in more steps than can be followed.

    A slip leaves one figure unexplained. Several mean that the reasoning was not understood.
    """
    new = [claim for claim in found if _is_new(claim)]
    verified = [claim for claim in new if found[claim].derivation is Derivation.DIRECT]
    steps = sum(len(found[claim].operands) > 1 for claim in verified)
    is_asked = conversation.has_inputs or cues.is_total(conversation.texts[0])
    if not (is_asked or steps or any(claim.figure.is_result for claim in new)):
        return False
    return len(new) - len(verified) > 1 or (steps > 0 and len(claims) > _MAX_FIGURES_FOLLOWED)


def _is_new(claim: Claim) -> bool:
    is_amount = isinstance(claim.value.meaning, Amount) and not is_year(claim.value)
    return is_amount and not any(map(claim.is_on_topic, claim.support))


def _is_pinned(claim: Claim, rival: Figure | None) -> bool:
    """Return whether the sources have a slot for exactly this subject and attribute."""
    figure = claim.figure
    if rival is None or figure.is_result:
        return False
    if claim.repeats(rival) and len(specific_terms(rival.clause_terms)) > 1:
        return True
    if allowed_error(figure):
        return False
    is_listed = figure.block.row or ":" in figure.clause_before
    return claim.is_mixed_up_with(rival) or bool(
        is_listed and rival.block.column and claim.rank(rival) >= 1
    )


def _has_basis(claim: Claim, target: Claim, found: Mapping[Claim, Calculation]) -> bool:
    if claim not in found or found[claim].derivation or claim.agreeing:
        return True
    if claim.figure.is_example and not claim.figure.is_result:
        return True
    return claim.figure.family != target.figure.family and claim.value.kind is not ValueKind.MONEY


def _calculation_of(
    claim: Claim, rival: Figure | None, others: Sequence[Claim], conversation: Conversation
) -> Calculation:
    figure, value = claim.figure, claim.value
    stated = [other.value for other in others]
    if _may_follow_from_calendar(claim, rival, stated, conversation) or _restates(figure, stated):
        return _POSSIBLE
    if not isinstance(value.meaning, Amount):
        return Calculation()
    given = [*conversation.user_values, *_in_money(conversation.user_values, value)]
    shown = [*stated, *given, *conversation.assistant_values]
    alike = [other for other in shown if in_unit_of(other, value)]
    shown += conversation.factors
    is_worked_out = figure.is_result or conversation.has_inputs
    search = partial(
        derive,
        value,
        error=allowed_error(figure),
        periods=conversation.periods,
        is_rounded=figure.is_result,
    )
    shows_work = figure.is_result or (
        conversation.has_inputs and len(alike) > 1 and value.kind not in KINDS_WITHOUT_UNIT
    )
    limit = Derivation.POSSIBLE if shows_work else Derivation.DIRECT
    found = search(shown, limit=limit)
    is_grounded = any(o in alike or o in conversation.user_values for o in found.operands)
    if not is_grounded and not figure.is_result:
        found = Calculation()  # any two numbers of a text have some ratio
    if (
        rival
        and claim.agreeing
        and (not cues.is_compared(figure.after) or any(map(claim.is_on_topic, claim.agreeing)))
        and not (figure.is_result and (conversation.has_inputs or cues.is_total(figure.sentence)))
    ):
        # The sources give this very value for something else, which is the likelier origin.
        return (
            found
            if found.derivation is Derivation.DIRECT
            and is_grounded
            and (figure.is_result or len(found.operands) == 1 or not claim.is_mixed_up_with(rival))
            else Calculation()
        )
    is_listed = figure.block.row or ":" in figure.clause_before
    is_sum = len(found.operands) > 1 and all(operand in alike for operand in found.operands)
    if is_sum and rival and is_listed and not is_worked_out:
        return Calculation()  # in a list of prices, one is often the sum of two others by chance
    if not found.derivation and is_worked_out:
        found = search(
            shown, _facts_used(claim, alike), limit=Derivation.DIRECT if alike else limit
        )
    if found.derivation:
        return found
    if unshown_work.hides_its_work(claim, rival, stated, conversation):
        return _POSSIBLE
    pairs = _unstated_operands(claim, alike, conversation)
    if any(search(*pair, limit=Derivation.DIRECT).derivation for pair in pairs):
        return _POSSIBLE
    return (
        _POSSIBLE
        if _cannot_be_verified(figure, rival, stated, alike, conversation)
        else Calculation()
    )


def _in_money(given: Sequence[Value], target: Value) -> list[Value]:
    """Return the user's bare numbers in the target's currency: "500 overdrawn" means £500."""
    if target.kind is not ValueKind.MONEY or not isinstance(wanted := target.meaning, Amount):
        return []
    return [
        replace(value, kind=target.kind, meaning=Amount(amount.low, amount.high, wanted.unit))
        for value in given
        if isinstance(amount := value.meaning, Amount)
        and amount.unit is None
        and amount.low >= _MIN_BARE_MONEY
    ]


def _facts_used(claim: Claim, alike: list[Value]) -> list[Value]:
    """Return the facts that a calculation may use without stating them."""
    facts = [fact for fact in claim.related if not fact.is_example][:_MAX_FACTS]
    if alike:  # an answer that shows its work uses the figures that it shows
        own = [fact for fact in facts if claim.shares_subject(fact)][:1]
        facts = own + [fact for fact in facts if claim.rank(fact) >= _MIN_RANK_OF_UNSTATED]
    return [fact.value for fact in facts]


def _unstated_operands(
    claim: Claim, alike: list[Value], conversation: Conversation
) -> list[_Operands]:
    """Return operands from the sources, for a result whose work is not shown."""
    figure = claim.figure
    facts = [fact for fact in claim.related if not fact.is_example][: 2 * _MAX_FACTS]
    best = [fact.value for fact in facts[:_MAX_FACTS]]
    # A fact in another unit, for a year, or times a count in the row's label ("2 adults").
    counts = find_values(figure.block.row) + conversation.factors
    pairs: list[_Operands] = [([fact], counts) for fact in best]
    if claim.value.kind is ValueKind.MONEY:
        topic = specific_terms(conversation.topic)
        changes = [fact for fact in facts if fact.is_change]
        pairs += [
            ([change.value], [amount])
            for change in changes + claim.related_in([ValueKind.PERCENT])[:2]
            if not topic.isdisjoint(change.near_terms)
            and claim.score(change) >= _MIN_SCORE_OF_CHANGE
            for amount in (alike if figure.is_result and alike else (*best, *alike))
        ]
    if figure.is_result and not alike:
        pairs.append(([fact.value for fact in facts], []))
    return pairs


def _cannot_be_verified(
    figure: Figure,
    rival: Figure | None,
    stated: list[Value],
    alike: list[Value],
    conversation: Conversation,
) -> bool:
    """Return whether a result needs operands or a formula that the answer does not show."""
    if cues.is_compared(figure.after):
        return sum(value.text in figure.sentence for value in alike) < 2
    if figure.value.kind is ValueKind.MONEY:
        return False
    has_inputs = conversation.has_inputs or figure.is_result or "×" in figure.sentence
    # Energy follows from power and time, by a formula that is not known here.
    has_inputs |= (
        figure.value.kind is ValueKind.QUANTITY
        and not rival
        and any(
            value.kind is ValueKind.QUANTITY and value.text in figure.before for value in stated
        )
    )
    is_estimate = cues.is_approximate(figure.before, figure.after)
    is_quoted = any(value.text in figure.sentence for value in alike)
    return has_inputs and (
        (is_estimate and (figure.is_result or not (is_quoted and rival)))
        or (figure.is_result and not (alike or rival))
    )


def _may_follow_from_calendar(
    claim: Claim, rival: Figure | None, stated: list[Value], conversation: Conversation
) -> bool:
    """Return whether a date, a time or a duration may have been worked out from other ones."""
    figure, kind = claim.figure, claim.value.kind
    said = [*conversation.user_values, *conversation.assistant_values]
    points = [value for value in (*stated, *said) if value.kind in _CALENDAR]
    if kind is ValueKind.DURATION:
        if any(is_year(value) and value.text in figure.sentence for value in stated) and not rival:
            return True  # an age, counted from that year to today
        is_span = sum(len(ends_of(point)) for point in points) > 1 and len(figure.sentence) < 100
        return bool(points) and (is_span or figure.is_result or any(v in said for v in points))
    if kind is ValueKind.DATE:
        has_duration = any(value.kind is ValueKind.DURATION for value in stated)
        dates = [value for value in stated if value.kind is kind]
        if len(dates) > 1 and (not rival or any(same_value(rival.value, d) for d in dates)):
            return True  # it may be a day within the period that the other two give
        starts_from = said if has_duration or figure.is_result else conversation.user_values
        return any(v.kind is kind for v in starts_from) or (figure.is_result and has_duration)
    if not isinstance(clock := claim.value.meaning, Clock) or len(clock.minutes) > 1:
        return False
    starts = [
        m
        for p in points
        if isinstance(p.meaning, Clock) and len(p.meaning.minutes) == 1
        for m in p.meaning.minutes
    ]
    lengths = [ends[0] for value in stated if (ends := in_unit_of(value, _ONE_MINUTE))]
    if lengths and not starts and not claim.agreeing and conversation.has_inputs:
        return True  # the start may be the user's bare "at 10"
    if not (lengths and figure.is_result):
        return bool(starts) and not claim.agreeing
    offsets = {sign * length for length in (*lengths, sum(lengths)) for sign in (1, -1)}
    return not starts or any(
        (start + offset - clock.minutes[0]) % 720 == 0 for start in starts for offset in offsets
    )


def _restates(figure: Figure, stated: list[Value]) -> bool:
    """Return True for "£10 (about $13)": a conversion at a rate that is not known here."""
    before, bracket, between = figure.before.rpartition(" (")
    return (
        bool(bracket)
        and len(between.split()) <= 1
        and any(
            before.endswith(other.text)
            and other.kind is figure.value.kind
            and in_unit_of(other, figure.value) is None
            for other in stated
        )
    )
