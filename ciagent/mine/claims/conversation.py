"""What was said before an answer: the user's figures are inputs, and not claims of the agent."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from ciagent.checks.facts import Value, ValueKind, find_values
from ciagent.checks.facts.value import KINDS_WITHOUT_UNIT, Amount, Code
from ciagent.mine.claims.agreement import same_value
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.subjects import SubjectNames
from ciagent.mine.claims.terms import numerals, terms_of, tokens, vocabulary

_MAX_HISTORY = 6
_MAX_MESSAGE_CHARS = 4000
_PERIODS = frozenset({"hour", "day", "week", "month", "year"})
_MEANS_TWO = frozenset({"half", "double", "twice", "both", "two", "couple", "pair"})


class Conversation:
    def __init__(self, answer: AnswerInContext, names: SubjectNames) -> None:
        self._names = names
        self._answer = answer.answer
        messages = [("user", answer.question)]
        messages += [(m.role, m.content) for m in reversed(answer.history[-_MAX_HISTORY:])]
        self._messages = [(role, text[-_MAX_MESSAGE_CHARS:]) for role, text in messages]
        self.texts = [text for _, text in self._messages]
        """The question, and then the history from the latest message back."""

    @cached_property
    def user_values(self) -> list[Value]:
        return [v for role, text in self._messages if role == "user" for v in self._values_in(text)]

    @cached_property
    def has_inputs(self) -> bool:
        """Whether the user gave anything to calculate with. A link or a code is no such thing."""
        return any(not isinstance(value.meaning, Code) for value in self.user_values)

    @cached_property
    def gives_amounts(self) -> bool:
        """Whether the question itself has an amount, such as "3 people". "One" seldom is."""
        amounts = (value.meaning for value in self._values_in(self.texts[0]))
        return any(isinstance(amount, Amount) and amount.low != 1 for amount in amounts)

    @cached_property
    def assistant_values(self) -> list[Value]:
        return [v for role, text in self._messages if role != "user" for v in self._values_in(text)]

    def _values_in(self, text: str) -> list[Value]:
        """Return a message's values, without numbers that are part of a name such as "Aero 8"."""
        values = find_values(text)
        aliases = [alias for _, alias in self._names.all_mentions(text)] if values else []
        pairs = {pair for alias in aliases for pair in pairwise(alias)}
        alone = {alias[0] for alias in aliases if len(alias) == 1}

        def is_in_name(value: Value) -> bool:
            number = value.text.split()[0]
            before = "".join(tokens(text[: value.start].lower())[-1:])
            return number in alone or (before, number) in pairs or (before[:-1], number) in pairs

        return [v for v in values if v.kind not in KINDS_WITHOUT_UNIT or not is_in_name(v)]

    @cached_property
    def topic(self) -> frozenset[str]:
        """The terms of the question and of the whole answer."""
        return terms_of(self.texts[0]) | vocabulary(self._answer)

    @cached_property
    def periods(self) -> frozenset[str]:
        return _PERIODS & self.topic

    @cached_property
    def factors(self) -> list[Value]:
        """The number two, if a word such as "half" or "both" implies it."""
        words = tokens(f"{self.texts[0]} {self._answer[:_MAX_MESSAGE_CHARS]}".lower())
        return [] if _MEANS_TWO.isdisjoint(words) else find_values("2")

    def is_from_user(self, value: Value) -> bool:
        if any(same_value(_without_noun(given), value) for given in self.user_values):
            return True
        amount = value.meaning  # the user's "30" cents may come back as "€0.30"
        is_cents = isinstance(amount, Amount) and value.kind is ValueKind.MONEY and amount.low < 1
        cents = numerals(value.text.partition(".")[2])
        return is_cents and bool(cents) and cents <= numerals(self.texts[0])

    def was_said_before(self, value: Value) -> bool:
        return any(same_value(said, value) for said in self.assistant_values)


def _without_noun(value: Value) -> Value:
    """Users leave units out, so the word after their number may be anything: "45 cheaper"."""
    amount = value.meaning
    return (
        replace(value, meaning=replace(amount, counted=())) if isinstance(amount, Amount) else value
    )
