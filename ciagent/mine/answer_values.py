"""The values of a reference that answer the question, as against those it mentions in passing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ciagent.checks.facts import Statement, Value, ValueKind, family, states
from ciagent.checks.facts.clauses import Surroundings
from ciagent.checks.facts.find import find_written, is_year
from ciagent.checks.facts.subject import closeness
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.words import subject_terms, terms, word_set
from ciagent.mine.kb.index import Names
from ciagent.mine.question_kind import QuestionPart, question_parts

_CONDITION = re.compile(r"^\W*(?:if|when|once|unless|for example|e\.g)\b", re.IGNORECASE)
_IS = re.compile(r"\b(?:is|be|comes to|pay|costs) $")
_SIDE_BY_SIDE = re.compile(r"\b(?:and|or|vs|versus|compared)\b")
_MANNER_OF_SPEECH = re.compile(r"an? |one (?:of|thing|way)", re.IGNORECASE)
_HOW = re.compile(r"\bhow \w+")
_WORD = re.compile(r"[^\W\d_][\w-]*|[,.?!;:]|\d\S*")
_LIGHT_VERBS = word_set("get take takes cost costs use give make go come run last put set")
_COURTESIES = (
    "absolutely certainly course glad great hear news problem question asking thank worries"
)
_MOST_ABOUT_WORDS = 3
_MOST_VALUES = 200


@dataclass(frozen=True, slots=True)
class AnswerValue:
    value: Value
    setting: Surroundings
    name: str | None
    """The plan or product that the question is about."""
    words: str | None
    """The question's own words for what the value is said of."""


def asked_values(question: Statement, reference: Statement, names: Names) -> list[AnswerValue]:
    text = question.plain.text
    named = names.within(text)
    values = [value for value in reference.values[:_MOST_VALUES] if not value.denied]
    for name in names.within(reference.plain.text):
        if name not in named:
            values += [v for v in find_written(reference.plain, name) if not v.denied][:1]
    values.sort(key=lambda value: value.start)
    chosen: dict[Value, AnswerValue] = {}
    for ask in question_parts(text):
        own = names.within(ask.words) or named
        for subject in (own if _SIDE_BY_SIDE.search(ask.words) else own[-1:]) or [""]:
            choice = _Choice(ask, subject or None, values, question, reference)
            chosen |= {asked.value: asked for asked in choice.answers(taken=list(chosen))}
    return list(chosen.values())


class _Choice:
    """Among a reference's values, for one thing that is asked."""

    def __init__(
        self,
        ask: QuestionPart,
        name: str | None,
        values: Sequence[Value],
        question: Statement,
        reference: Statement,
    ) -> None:
        self._ask, self._name, self._question, self._reference = ask, name, question, reference
        self._values = [value for value in values if self._kind_of(value) in ask.kinds]
        settings = reference.clauses.settings(self._values)
        self._settings = dict(zip(self._values, settings, strict=True))
        self._wanted = set(terms(ask.words))

    def answers(self, taken: Sequence[Value]) -> Iterator[AnswerValue]:
        # A question asked twice over ("Is there a limit? How big?") still wants one value.
        families = {family(value) for value in taken}
        free = [
            value
            for value in self._values
            if value not in taken and (family(value) not in families or self._adds_to(value, taken))
        ]
        best = max(free, key=self._merit, default=None)
        if best is None or not self._is_the_point(best, is_further=bool(taken)):
            return
        alike = [v for v in free if v is not best and family(v) == family(best) and not self._name]
        if _SIDE_BY_SIDE.search(self._ask.words):
            alike = [v for v in alike if self._adds_to(v, [best]) and not self._echoes(v)]
        else:
            sentence = self._reference.clauses.sentence_number
            alike = [v for v in alike if self._ask.several and sentence(v) == sentence(best)]
        is_one_list = bool(alike) and not _SIDE_BY_SIDE.search(self._ask.words)
        for value in sorted([best, *alike], key=lambda value: value.start):
            words = None if is_one_list else self._shared_words(value)
            yield AnswerValue(value, self._settings[value], self._own_name(words), words)

    def _own_name(self, words: str | None) -> str | None:
        """In "I am on Pro. What is my total?" the plan is only the background."""
        name = self._name or ""
        is_subject = name.lower() in self._ask.words or name in self._reference.plain.text
        return self._name if is_subject or not words else None

    def _kind_of(self, value: Value) -> ValueKind:
        return (
            ValueKind.DATE if is_year(value) and ValueKind.DATE in self._ask.kinds else value.kind
        )

    def _near(self, value: Value) -> set[str]:
        setting = self._settings.get(value)
        return set(terms(f"{setting.clause} {value.text}")) if setting else set()

    def _adds_to(self, value: Value, others: Sequence[Value]) -> bool:
        """Whether its clause has something that was asked about, and that theirs lack."""
        asked = set(subject_terms(self._name or self._ask.words))
        return bool(asked & self._near(value).difference(*map(self._near, others)))

    def _merit(self, value: Value) -> float:
        ask, setting = self._ask, self._settings[value]
        sentence = self._reference.clauses.sentence_number
        counted = value.meaning.counted[-1:] if isinstance(value.meaning, Amount) else ()
        return (
            (1.0 if ask.explicit and self._kind_of(value) is ask.kinds[0] else 0)
            + (1.0 if self._wanted.intersection(counted) else 0)
            + 1.2 * len(self._wanted & self._near(value)) / max(len(self._wanted), 1)
            + (1.5 * closeness(self._name, setting) if self._name else 0)
            + (1.2 if sentence(value) == sentence(self._values[0]) else 0)
            - 0.3 * min(self._values.index(value), 4)
            - (1.5 if _CONDITION.match(setting.before) else 0)
            - (1.5 if _MANNER_OF_SPEECH.match(value.text) else 0)
            - (2.5 if self._echoes(value) and not _IS.search(setting.before) else 0)
        )

    def _echoes(self, value: Value) -> bool:
        return any(states(value, given) for given in self._question.values)

    def _is_the_point(self, value: Value, *, is_further: bool) -> bool:
        if self._echoes(value):  # "Your total is $7" may happen to repeat the question
            return self._ask.explicit and bool(_IS.search(self._settings[value].before))
        if self._ask.explicit and self._kind_of(value) in self._ask.kinds[:3]:
            return True
        if is_further:
            return self._adds_to(value, [])
        # An open question is answered by how the reference opens, greetings apart.
        earlier = re.split(r"(?<=[.!?])\s", self._reference.plain.original[: value.start])[:-1]
        opens = set(subject_terms(" ".join(earlier))) <= set(terms(_COURTESIES))
        return (opens or self._adds_to(value, [])) and not _MANNER_OF_SPEECH.match(value.text)

    def _shared_words(self, value: Value) -> str | None:
        """The question's phrase that has the most in common with the value's clause."""
        near = set(terms(self._settings[value].clause)) - set(terms(f"{value.text} {self._name}"))
        text = _HOW.sub(" how ", self._question.plain.text.lower())
        phrases = [
            [word for _, word in run]
            for has_terms, run in groupby(
                (
                    (bool(terms(word)) and word != (self._name or "").lower(), word)
                    for word in _WORD.findall(text)
                ),
                key=lambda entry: entry[0],
            )
            if has_terms
        ]
        best = max(phrases, key=lambda words: _in_common(" ".join(words), near), default=[])
        if len(best) > _MOST_ABOUT_WORDS:
            best = [word for word in best if near.intersection(terms(word))][:_MOST_ABOUT_WORDS]
        phrase = " ".join(word for word in best if word not in _LIGHT_VERBS)
        return phrase if subject_terms(phrase) and near.intersection(terms(phrase)) else None


def _in_common(phrase: str, near: set[str]) -> tuple[int, int, int]:
    telling = set(subject_terms(phrase))
    return len(telling & near), len(near.intersection(terms(phrase))), -len(telling - near)
