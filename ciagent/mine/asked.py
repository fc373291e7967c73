"""The values of a reference that answer the question, as against those it mentions in passing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ciagent.facts import Kind, Statement, Value, family, states
from ciagent.facts.clauses import Setting
from ciagent.facts.find import find_written, is_year
from ciagent.facts.subject import closeness
from ciagent.facts.value import Amount
from ciagent.facts.words import subject_terms, terms, words_of
from ciagent.kb.index import Names
from ciagent.mine.asks import Ask, asks_of

_CONDITION = re.compile(r"^\W*(?:if|when|once|unless|for example|e\.g)\b", re.IGNORECASE)
_IS = re.compile(r"\b(?:is|be|comes to|pay|costs) $")
_SIDE_BY_SIDE = re.compile(r"\b(?:and|or|vs|versus|compared)\b")
_MOST_ABOUT_WORDS = 3
_MOST_VALUES = 200


@dataclass(frozen=True, slots=True)
class Asked:
    value: Value
    setting: Setting
    ask: Ask
    subjects: tuple[str | None, ...]
    """What `about` may be, the strictest first."""
    name: str | None
    """The plan or product that the question names."""


def asked_values(question: Statement, reference: Statement, names: Names) -> list[Asked]:
    text = question.plain.text
    named = names.within(text)
    values = [value for value in reference.values[:_MOST_VALUES] if not value.denied]
    for name in names.within(reference.plain.text):
        if name not in named:
            values += [v for v in find_written(reference.plain, name) if not v.denied][:1]
    values.sort(key=lambda value: value.start)
    chosen: dict[Value, Asked] = {}
    for ask in asks_of(text):
        own = names.within(ask.words) or named
        subjects = own if _SIDE_BY_SIDE.search(ask.words) else own[-1:]
        for subject in subjects or [""]:
            free = [value for value in values if value not in chosen]
            chosen |= {
                a.value: a for a in _answers(ask, subject or None, free, question, reference)
            }
    return list(chosen.values())


def _answers(
    ask: Ask, name: str | None, values: Sequence[Value], question: Statement, reference: Statement
) -> Iterator[Asked]:
    values = [value for value in values if _kind_of(value, ask) in ask.kinds]
    settings = dict(zip(values, reference.clauses.settings(values), strict=True))
    sentence = {value: reference.clauses.sentence_number(value) for value in values}
    wanted = set(terms(ask.words))

    def merit(value: Value) -> float:
        setting = settings[value]
        near = set(terms(f"{setting.clause} {value.text}"))
        counted = value.meaning.counted[-1:] if isinstance(value.meaning, Amount) else ()
        return (
            (1.0 if ask.explicit and _kind_of(value, ask) is ask.kinds[0] else 0)
            + (1.0 if wanted.intersection(counted) else 0)
            + 1.2 * len(wanted & near) / max(len(wanted), 1)
            + (1.5 * closeness(name, setting) if name else 0)
            + (1.2 if sentence[value] == sentence[values[0]] else 0)
            - 0.3 * min(values.index(value), 4)
            - (1.5 if _CONDITION.match(setting.before) else 0)
            - (1.5 if re.match(r"an? ", value.text) and len(values) > 1 else 0)
            - (2.5 if _echoes(value, question) and not _IS.search(setting.before) else 0)
        )

    best = max(values, key=merit, default=None)
    if best is None or not _is_the_point(best, settings[best], ask, question, reference):
        return
    listed = [best]
    if ask.several and name is None:
        listed = [v for v in values if family(v) == family(best) and sentence[v] == sentence[best]]
    for value in listed:
        words = None if len(listed) > 1 else _shared_words(question, value, settings[value])
        is_subject = name and (
            name.lower() in ask.words or name in reference.plain.text or not words
        )
        subjects = (name,) if is_subject else (words, None) if words else (None,)
        yield Asked(value, settings[value], ask, subjects, name)


def _kind_of(value: Value, ask: Ask) -> Kind:
    return Kind.DATE if is_year(value) and Kind.DATE in ask.kinds else value.kind


def _echoes(value: Value, question: Statement) -> bool:
    return any(states(value, given) for given in question.values)


def _is_the_point(
    value: Value, setting: Setting, ask: Ask, question: Statement, reference: Statement
) -> bool:
    if _echoes(value, question):  # "Your total is $7" may happen to repeat the question
        return ask.explicit and bool(_IS.search(setting.before))
    if ask.explicit:
        return True
    # An open question is answered by how the reference opens, greetings apart.
    earlier = re.split(r"(?<=[.!?])\s", reference.plain.original[: value.start])[:-1]
    return len(subject_terms(" ".join(earlier))) < 2 and not re.match(r"(?:an?|one) ", value.text)


def _shared_words(question: Statement, value: Value, setting: Setting) -> str | None:
    """The question's own words for what the value is said of."""
    near = set(terms(setting.clause)) - set(terms(value.text))
    words = words_of(question.plain.text.lower())
    shared = [n for n, word in enumerate(words) if near.intersection(terms(word))]
    telling = [n for n in shared if subject_terms(words[n])]
    if not telling:  # "total" says little without the "bill" after it
        telling = [
            m for n in shared if subject_terms("".join(words[n + 1 : n + 2])) for m in (n, n + 1)
        ]
    chosen = list(dict.fromkeys(words[n] for n in telling))[:_MOST_ABOUT_WORDS]
    return " ".join(chosen) or None
