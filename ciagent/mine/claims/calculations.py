"""Checks whether the figures that no source states follow from figures that have a basis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ciagent.checks.facts import Value, ValueKind
from ciagent.checks.facts.arithmetic import Calculation, Derivation, derive, in_unit_of
from ciagent.checks.facts.value import Amount
from ciagent.mine.claims import cues
from ciagent.mine.claims.agreement import allowed_error, ends_of
from ciagent.mine.claims.conversation import Conversation
from ciagent.mine.claims.figures import Figure
from ciagent.mine.claims.matching import Claim
from ciagent.mine.claims.wording import specific_terms

_CLAIMS_BEFORE = 8
_CLAIMS_AFTER = 5
_MAX_CALCULATIONS = 60
_MAX_FACTS = 3
_MIN_RANK_OF_UNSTATED = 0.9
_CALENDAR = (ValueKind.DATE, ValueKind.TIME)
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
        found[claim] = Calculation(Derivation.POSSIBLE)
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
    return found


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
    if _follows_from_calendar(figure, stated, conversation.user_values) or _restates(
        figure, stated
    ):
        return Calculation(Derivation.POSSIBLE)
    if not isinstance(value.meaning, Amount):
        return Calculation()
    shown = [*stated, *conversation.user_values, *conversation.factors]
    alike = [other for other in shown if in_unit_of(other, value)]
    is_worked_out = figure.is_result or bool(conversation.user_values)
    facts = [fact for fact in claim.related if not fact.is_example][:_MAX_FACTS]

    def search(given: list[Value], known: list[Value], limit: Derivation) -> Calculation:
        periods = conversation.periods
        return derive(
            value, given, known, error=allowed_error(figure), periods=periods, limit=limit
        )

    is_contradicted = rival and (rival.block.column or claim.shares_subject(rival))
    if is_contradicted and not is_worked_out:  # a price may be the sum of two others by chance
        found = search(shown, [], Derivation.DIRECT)
        if len(found.operands) == 1 or any(not in_unit_of(o, value) for o in found.operands):
            return found
    else:
        if alike:  # an answer that shows its work uses the figures that it shows
            own = [fact for fact in facts if claim.shares_subject(fact)][:1]
            facts = own + [fact for fact in facts if claim.rank(fact) >= _MIN_RANK_OF_UNSTATED]
        known = [*conversation.assistant_values, *(fact.value for fact in facts)]
        limit = Derivation.POSSIBLE if figure.is_result else Derivation.DIRECT
        found = search(shown, [], limit)
        if not found.derivation and is_worked_out:
            found = search(shown, known, Derivation.DIRECT if alike else limit)
        if found.derivation:
            return found
    for given, known in _unstated_operands(claim, alike, conversation):
        if (found := search(given, known, Derivation.DIRECT)).derivation:
            return replace(found, derivation=Derivation.POSSIBLE)
    # Other results need formulas that are not known here, such as the time a download takes.
    is_unknown = figure.is_result or (conversation.user_values and allowed_error(figure))
    is_unknown = is_unknown and conversation.user_values and not (alike or rival)
    return Calculation(
        Derivation.POSSIBLE if is_unknown and value.kind is not ValueKind.MONEY else Derivation.NONE
    )


def _unstated_operands(
    claim: Claim, alike: list[Value], conversation: Conversation
) -> list[_Operands]:
    """Return pairs of operands from the sources, for a result whose work is not shown."""
    figure = claim.figure
    facts = [fact for fact in claim.related if not fact.is_example]
    best = [fact.value for fact in facts[:_MAX_FACTS]]
    topic = specific_terms(conversation.topic)
    changes = facts[: 2 * _MAX_FACTS] + claim.related_in([ValueKind.PERCENT])[:2]
    pairs: list[_Operands] = [([fact], []) for fact in best]  # another period or unit
    pairs += [
        ([change.value], [amount])
        for change in changes
        if cues.is_change(change.before, change.after) or change.value.kind is ValueKind.PERCENT
        if not topic.isdisjoint(change.near_terms) and claim.is_on_topic(change)
        for amount in (*best, *alike)
    ]
    if cues.is_compared(figure.after):
        pairs.append(([fact.value for fact in claim.of_compared_subjects()], []))
    elif figure.is_result and not alike:
        pairs.append(([fact.value for fact in facts[: 2 * _MAX_FACTS]], []))
    return pairs


def _follows_from_calendar(figure: Figure, stated: list[Value], given: list[Value]) -> bool:
    """Dates and times are not calculated, so one that depends on the user's gets no outcome."""
    kind = figure.value.kind
    if kind is ValueKind.DURATION:
        points = [value for value in (*stated, *given) if value.kind in _CALENDAR]
        is_span = (
            sum(len(ends_of(point)) for point in points) > 1 and figure.sentence.count(" ") < 15
        )
        return bool(points) and (is_span or figure.is_result or any(v in given for v in points))
    kinds = {value.kind for value in stated}
    return kind in _CALENDAR and (
        any(value.kind is kind for value in given)
        or (figure.is_result and {ValueKind.DURATION, kind} <= kinds)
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
