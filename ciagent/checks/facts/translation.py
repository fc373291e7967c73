"""Rewrites the values of a text in English, so that one set of readers serves every language."""

import re
from collections import Counter
from functools import cache

from ciagent.checks.facts.languages import ENGLISH, LANGUAGES, dictionary
from ciagent.checks.facts.plain_text import PlainText, rewritten
from ciagent.checks.facts.units import UNITS
from ciagent.checks.facts.words import FUNCTION_WORDS, word_set

WORD = re.compile(r"[^\W\d_]+")
_WORD_AFTER_NUMBER = re.compile(r"\d\.? (?:de )?([^\W\d_]{2,})")
_MAX_CHARS_SAMPLED = 4000
_MIN_SCORE = 4
_ALSO_ENGLISH = word_set(
    "pro tag tags com set par pie pies os elf seize midi fuss billion billions"
)
_GROUPED = r"[1-9]\d{0,2}(?:(?:\.\d{3})+(?! ?%)|(?: \d{3})+)(?:,\d+)?"
_HOUR = r"(?:2[0-4]|[01]?\d)"
_RULES = (
    rf"(?<![\w.,:/+])(?:(?P<grouped>{_GROUPED})|(?P<decimal>\d{{1,3}},\d{{3}}))(?![.,]?\d)"
    r"|(?<=\d)(?P<ordinal>er|°(?= de ))(?![^\W\d])"
)
# Times of day that have no colon: "9 bis 17 Uhr", "à 9h30", "de 9 a 17 h".
_TIMES = {
    "de": rf"{_HOUR}(?:[.:][0-5]\d)?(?: Uhr|(?=(?: bis | und | ?- ?){_HOUR}(?:[.:]\d\d)? Uhr))",
    "es": rf"(?<=las ){_HOUR}(?::\d\d)?(?: h\b|(?! horas|[.,:]?\d| ?[ap]\.? ?m\b))"
    rf"|{_HOUR}:\d\d h(?:oras)?\b|(?<=de )[5-9](?= a (?:1[3-9]|2[0-3]) h\b)"
    r"|(?<=de [5-9] a )(?:1[3-9]|2[0-3]) h\b",
    "fr": rf"(?:(?<=à )|(?<=dès )|(?<=avant )|(?<=après ))(?<!\d à ){_HOUR} ?h(?: ?[0-5]\d)?\b"
    rf"|{_HOUR} ?h(?: ?[0-5]\d)?(?= à {_HOUR} ?h\b| à {_HOUR}h\d)"
    rf"|(?<=h\d\d à ){_HOUR} ?h(?: ?[0-5]\d)?\b",
    "pt": rf"(?:(?<=às )|(?<=as )){_HOUR} ?h(?:[0-5]\d)?\b",
}


def language_of(text: str) -> str:
    """Return "es", "de", "fr" or "pt" if a text's words show that language, and else "en"."""
    sample = text[:_MAX_CHARS_SAMPLED]
    return language_of_words(sample, set(WORD.findall(sample.lower())))


def language_of_words(text: str, words: set[str]) -> str:
    """Return the language of a text, given its lower-case words."""
    markers = _markers()
    if markers.keys().isdisjoint(words):
        return ENGLISH
    # "De" and "La" are often part of a name, but a word after a number is a unit or a month.
    written = set(WORD.findall(text[:1].lower() + text[1:]))
    scores: Counter[str] = Counter()
    for word in sorted(words & markers.keys()):
        scores.update(dict.fromkeys(markers[word], 2 if word in written else 1))
    for word in _WORD_AFTER_NUMBER.findall(text):
        for language in markers.get(word.lower(), ()):
            scores[language] += 3 * (dictionary(language)[word.lower()] not in FUNCTION_WORDS)
    [(language, score)] = scores.most_common(1)
    english = sum(word not in dictionary(language) for word in written & FUNCTION_WORDS)
    return language if score - 2 * english >= _MIN_SCORE else ENGLISH


@cache
def _markers() -> dict[str, list[str]]:
    """Return the words that are not English, each with the languages that have it."""
    markers: dict[str, list[str]] = {}
    for language in LANGUAGES:
        for word, english in dictionary(language).items():
            is_english = any(word in known for known in (FUNCTION_WORDS, UNITS, _ALSO_ENGLISH))
            if word.isalpha() and not is_english and not english.lower().startswith(word):
                markers.setdefault(word, []).append(language)
    return markers


def in_english(text: str, language: str) -> PlainText:
    """Return `text` with its numbers, units, months and linking words in English."""
    english = dictionary(language)

    def replacement(found: re.Match[str]) -> str:
        written = found[0]
        match found.lastgroup:
            case "time":
                hour, *minute = re.findall(r"\d+", written)
                return f"{hour:0>2}:{''.join(minute):0>2}"
            case "grouped":
                return written.replace(".", "").replace(" ", "").replace(",", ".")
            case "decimal":
                # Mexican Spanish groups thousands with a comma, and "1,500" is seldom 1.5.
                is_thousands = written[0] != "0" and (language == "es" or written.endswith("00"))
                return written if is_thousands else written.replace(",", ".")
            case "ordinal":
                return ""
            case "terabytes":
                return "TB"
        return english.get(written.lower(), written)

    return rewritten(text, _pattern(language), replacement)


@cache
def _pattern(language: str) -> re.Pattern[str]:
    phrases = [phrase for phrase in dictionary(language) if not phrase.isalpha()]
    longest_first = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    return re.compile(
        rf"(?<![\w.,:])(?P<time>{_TIMES[language]})|{_RULES}|(?<=\d )(?P<terabytes>To\b)"
        rf"|(?<![^\W\d])(?<![A-Z]-)(?:(?i:{longest_first})|[^\W\d_]+)(?!\w|-\d)"
    )
