"""Picks the values of a reference that answer the question, and leaves those it only mentions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from ciagent.checks.facts import Statement, Value, ValueKind, family, states
from ciagent.checks.facts.find import find_written, is_year
from ciagent.checks.facts.names import Mention, mention_of, name_in
from ciagent.checks.facts.subject import closeness
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.words import subject_terms, terms, word_set, words_of
from ciagent.mine.proof import ReferenceClaims
from ciagent.mine.question_kind import QuestionPart, question_parts

_CONDITION = re.compile(r"^\W*(?:if|when|once|unless|for example|e\.g)\b", re.IGNORECASE)
_IS = re.compile(r"\b(?:is|be|comes to|pay|costs) $")
_SIDE_BY_SIDE = re.compile(r"\b(?:and|or|vs|versus|compared)\b| & ")
_BOUND = re.compile(r"\b(?:over|under|above|below|than|after|before|normally|usually|instead of) $")
_PLURAL_END = re.compile(r"\b(?:price|fee|rate|limit|charge|size|speed|dimension|time)s\W*$")
_LEADING_NAME = re.compile(r" ?(?:[Tt]he )?((?:\d+ )?[A-Z]\w*(?: [A-Z\d]\w*)*) [a-z]+ $")
_FIGURE_OF_SPEECH = re.compile(r"an? |one (?:of|thing|way)", re.IGNORECASE)
_HOW = re.compile(r"\bhow \w+")
_WORD = re.compile(r"[^\W\d_][\w-]*|[,.?!;:]|\d\S*")
_LIGHT_VERBS = word_set("get take takes cost costs use give make go come run last put set")
_GREETINGS = (
    "absolutely certainly course glad great hear news problem question asking thank worries"
)
_MAX_ABOUT_WORDS = 3
_MAX_VALUES = 200


@dataclass(frozen=True, slots=True)
class AnswerValue:
    value: Value
    name: str | None
    """The plan or product that the question is about."""
    words: str | None
    """The question's own words for what the value is said of."""
    own_words: list[str]
    """The words that tell it from the reference's other values of its kind."""


def asked_values(question: Statement, reference: ReferenceClaims) -> list[AnswerValue]:
    lookup, text = reference.lookup, question.plain.text
    named = lookup.names_in(text)
    parts = question_parts(text)
    wants_code = any(part.kinds[0] is ValueKind.IDENTIFIER for part in parts)
    values = _values_of(reference, named, wants_code=wants_code)
    values = [v for v in values if v.kind is not ValueKind.IDENTIFIER or v.text not in text]
    chosen: dict[Value, AnswerValue] = {}
    for part in parts:
        own = [name for name in named if name.lower() in part.words] or named
        for subject in (own if _SIDE_BY_SIDE.search(part.words) else own[-1:]) or [""]:
            choice = _Choice(part, subject or None, values, question, reference)
            chosen |= {asked.value: asked for asked in choice.answers(taken=list(chosen))}
    return list(chosen.values())


def _values_of(
    reference: ReferenceClaims, named_in_question: Sequence[str], *, wants_code: bool
) -> list[Value]:
    """Return the values, names and code words that a reference states, in order."""
    plain, lookup = reference.statement.plain, reference.lookup
    values = [
        v for v in reference.statement.values[:_MAX_VALUES] if not reference.is_part_of_name(v)
    ]
    for name in lookup.names_in(plain.text):
        if name not in named_in_question:
            values += islice(find_written(plain, name), 1)
    has_code = any(
        value.kind in (ValueKind.IDENTIFIER, ValueKind.NUMBER, ValueKind.COUNT) for value in values
    )
    for code in lookup.codes_in(plain.original, unmarked=wants_code and not has_code):
        for value in islice(find_written(plain, code, ValueKind.IDENTIFIER), 1):
            if not any(other.start < value.end and value.start < other.end for other in values):
                values.append(value)
    return sorted((value for value in values if not value.denied), key=lambda value: value.start)


class _Choice:
    """Chooses among a reference's values for one part of the question."""

    def __init__(
        self,
        part: QuestionPart,
        name: str | None,
        values: Sequence[Value],
        question: Statement,
        claims: ReferenceClaims,
    ) -> None:
        self._claims, reference = claims, claims.statement
        self._part, self._name, self._question, self._reference = part, name, question, reference
        self._values = [value for value in values if self._kind_of(value) in part.kinds]
        settings = reference.clauses.settings(self._values)
        self._settings = dict(zip(self._values, settings, strict=True))
        self._wanted = set(terms(part.words))
        self._is_side_by_side = bool(_SIDE_BY_SIDE.search(part.words))

    def answers(self, taken: Sequence[Value]) -> Iterator[AnswerValue]:
        # A question asked twice over ("Is there a limit? How big?") still wants one value.
        families = {family(value) for value in taken}
        free = [
            value
            for value in self._values
            if value not in taken and (family(value) not in families or self._adds_to(value, taken))
        ]
        best = max(free, key=self._score, default=None)
        if best is None or not self._is_the_answer(best, is_further=bool(taken)):
            return
        others: list[Value] = []
        for value in free:
            if value is not best and self._is_also_asked_for(value, best, others):
                others.append(value)
        is_one_list = bool(others) and self._part.several and not self._is_side_by_side
        for value in sorted([best, *others], key=lambda value: value.start):
            words = None if is_one_list else self._shared_words(value)
            name = self._name_before(value, [best, *others]) or self._own_name(words)
            yield AnswerValue(value, name, words, [] if is_one_list else self._own_words(value))

    def _is_also_asked_for(self, value: Value, best: Value, others: Sequence[Value]) -> bool:
        """Return whether a question for several things, as "X and Y" is, wants this value too."""
        setting, sentence = self._settings[value], self._reference.clauses.sentence_number
        is_condition = _CONDITION.match(setting.before) or _BOUND.search(setting.before)
        if self._repeats_question(value) or self._is_result(best) or is_condition:
            return False
        is_listed = family(value) == family(best) and sentence(value) == sentence(best)
        if self._name and self._claims.lookup.names_in(setting.clause) not in ([], [self._name]):
            return False
        if not self._is_side_by_side:
            return is_listed and (self._part.several or bool(_PLURAL_END.search(self._part.words)))
        if value.kind is ValueKind.NUMBER or _FIGURE_OF_SPEECH.match(value.text):
            return is_listed and value.kind is best.kind
        asked = set(subject_terms(self._part.words)) - set(terms(self._name or ""))
        return is_listed or bool(
            asked & self._near(value).difference(*map(self._near, (best, *others)))
        )

    def _name_before(self, value: Value, chosen: Sequence[Value]) -> str | None:
        """Return the value's own name, if each of several values has another: "Care Plus is"."""
        found = {v: _LEADING_NAME.match(self._settings[v].before) for v in chosen}
        names = {v: match[1] for v, match in found.items() if match and name_in(match[1])}
        is_asked = all(name_in(name)[-1] in self._part.words for name in names.values())
        return names[value] if is_asked and 1 < len(chosen) == len(set(names.values())) else None

    def _own_words(self, value: Value) -> list[str]:
        """Return the words that tell a value from the others of its kind, the question's first."""
        rivals = [v for v in self._values if v is not value and family(v) == family(value)]
        shared = set(terms(f"{value.text} {self._name}")).union(*map(self._near, rivals))
        setting = self._settings[value]
        words = dict.fromkeys(words_of(f"{setting.clause} {setting.lead}".lower()))
        own = [word for word in words if rivals and set(subject_terms(word)) - shared]
        return sorted(own, key=lambda word: self._wanted.isdisjoint(terms(word)))

    def _own_name(self, words: str | None) -> str | None:
        """In "I am on Pro. What is my total?" the plan is only the background."""
        name = self._name or ""
        is_subject = name.lower() in self._part.words or name in self._reference.plain.text
        return self._name if is_subject or not words else None

    def _kind_of(self, value: Value) -> ValueKind | None:
        """A bare year answers only a question that asks for a date."""
        if not is_year(value):
            return value.kind
        return ValueKind.DATE if self._part.kinds[0] is ValueKind.DATE else None

    def _near(self, value: Value) -> set[str]:
        setting = self._settings.get(value)
        return set(terms(f"{setting.clause} {value.text}")) if setting else set()

    def _adds_to(self, value: Value, others: Sequence[Value]) -> bool:
        """Return whether the value's clause has a word of the question that the others lack."""
        if self._is_named(value) and not any(map(self._is_named, others)):
            return True
        asked = set(subject_terms(self._name or self._part.words))
        return bool(asked & self._near(value).difference(*map(self._near, others)))

    def _is_named(self, value: Value) -> bool:
        setting = self._settings.get(value)
        words = f"{setting.lead}, {setting.clause}" if setting else ""
        return mention_of(name_in(self._name or ""), words) is Mention.OWN

    def _score(self, value: Value) -> float:
        part, setting = self._part, self._settings[value]
        sentence = self._reference.clauses.sentence_number
        counted = value.meaning.counted[-1:] if isinstance(value.meaning, Amount) else ()
        return (
            (1.0 if self._kind_of(value) is part.likeliest_kind else 0)
            + (
                1.0
                if self._wanted.intersection(counted) and part.kinds[0] is ValueKind.COUNT
                else 0
            )
            + 1.2 * len(self._wanted & self._near(value)) / max(len(self._wanted), 1)
            + (1.5 * closeness(self._name, setting) if self._name else 0)
            + (1.2 if sentence(value) == sentence(self._values[0]) else 0)
            - (0.8 if value.kind is ValueKind.NUMBER and value.kind is not part.kinds[0] else 0)
            + (0.75 if self._is_named(value) else 0)
            + (2.0 if self._is_result(value) else 0)
            - (0.8 if value.text.lower().startswith("one ") and counted else 0)
            - 0.3 * min(self._values.index(value), 4)
            - (1.5 if _CONDITION.match(setting.before) else 0)
            - (1.5 if _FIGURE_OF_SPEECH.match(value.text) else 0)
            - (2.5 if self._repeats_question(value) and not _IS.search(setting.before) else 0)
        )

    def _is_result(self, value: Value) -> bool:
        """Return whether the reference calculates the value from figures that the user gave."""
        given = (v for v in self._question.values if isinstance(v.meaning, Amount))
        has_figures = any(v.text.lower() not in (self._name or "").lower() for v in given)
        return has_figures and self._claims.is_calculated(value)

    def _repeats_question(self, value: Value) -> bool:
        return any(states(value, given) for given in self._question.values)

    def _is_the_answer(self, value: Value, *, is_further: bool) -> bool:
        if self._repeats_question(value):  # "Your total is $7" may happen to repeat the question
            return self._part.explicit and bool(_IS.search(self._settings[value].before))
        is_one = value.kind is ValueKind.COUNT and value.text.lower().startswith("one ")
        if is_one and not (self._part.explicit and self._part.kinds[0] is ValueKind.COUNT):
            return False  # "there is one built in" counts nothing
        if self._part.explicit and self._kind_of(value) in self._part.kinds[:3]:
            return True
        if is_further:
            return self._adds_to(value, [])
        # An open question is answered by how the reference opens, greetings apart.
        earlier = re.split(r"(?<=[.!?])\s", self._reference.plain.original[: value.start])[:-1]
        opens = set(subject_terms(" ".join(earlier))) <= set(terms(_GREETINGS))
        return (opens or self._adds_to(value, [])) and not _FIGURE_OF_SPEECH.match(value.text)

    def _shared_words(self, value: Value) -> str | None:
        """Return the question's phrase that has the most in common with the value's clause."""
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
        if len(best) > _MAX_ABOUT_WORDS:
            best = [word for word in best if near.intersection(terms(word))][:_MAX_ABOUT_WORDS]
        phrase = " ".join(word for word in best if word not in _LIGHT_VERBS)
        return phrase if subject_terms(phrase) and near.intersection(terms(phrase)) else None


def _in_common(phrase: str, near: set[str]) -> tuple[int, int, int]:
    telling = set(subject_terms(phrase))
    return len(telling & near), len(near.intersection(terms(phrase))), -len(telling - near)
