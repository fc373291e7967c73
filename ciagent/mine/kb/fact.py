"""A hard fact of the knowledge base, and how it is found in a block of text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from ciagent.checks.facts import Statement, Value, ValueKind, find_values, scale_of, scaled
from ciagent.checks.facts.clauses import sentences
from ciagent.checks.facts.find import find_written, is_year, may_hold_value
from ciagent.checks.facts.plain_text import PlainText, plain_text
from ciagent.checks.facts.units import UNITS
from ciagent.checks.facts.words import subject_terms, words_of
from ciagent.mine.kb.outline import Block

_ITEM_BREAK = re.compile(r"<br\s?/?>", re.IGNORECASE)
_PLAN = re.compile(r"\b([A-Z][a-z]+|[A-Z]{3,}) (?:[Pp]lan|[Tt]ier|[Ee]dition)\b")
_PLAN_WORD = re.compile(r" (?:[Pp]lan|[Tt]ier|[Ee]dition)\b")
_PRICE_LIST_ITEM = re.compile(r"((?:[A-Z][a-z]+ ){1,3}[A-Z][a-z]+)(?: \([^()]*\))?(?::| -) [$€£]")
_NOT_A_PLAN_NAME = re.compile(
    r"(?i:paid|active|cancel|support|pricing|default|change|upgrade|select|choose|monthly|annual)\b"
)
_NAME_COLUMN = re.compile(r"(?:\w+ )?(?:plan|tier|product|edition|package|model)s?(?: name)?|name")
_RATE_SIGN = re.compile(r"\s*/\s*| (?:an?|each|every) (?=(?:hour|day|week|month|year)\b)")
_NO_UNITS = ("d", "s", "x", "min")  # these also end "Plan D", "Model S" and "Seats min"
_QUOTE_CHARS = 200


@dataclass(frozen=True, slots=True)
class KbFact:
    path: str
    """Relative to the knowledge base's folder."""
    line: int
    value: Value
    sentence: str
    clause: str
    """The words nearest to the value, without the value itself."""
    block: Block

    @property
    def source(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def label(self) -> str:
        return label_of(self.block)

    @property
    def about(self) -> str | None:
        return self.label or tidy("".join(self.block.headings[-1:])) or None

    @property
    def passage(self) -> str:
        """The words that state the fact."""
        is_row_label = self.block.row_text and not self.block.row
        text = tidy(self.block.row_text) if is_row_label else self.sentence
        return f"{self.label}: {text}" if self.label else text

    @property
    def quote(self) -> str:
        """The passage under its heading, which is enough to find it again."""
        return " › ".join([*map(tidy, self.block.headings[-1:]), self.passage])

    def to_json(self) -> dict[str, str | int | None]:
        return {
            "path": self.path,
            "line": self.line,
            "kind": self.value.kind.value,
            "value": self.value.text,
            "about": self.about,
            "passage": self.passage,
        }


@lru_cache(maxsize=1024)
def tidy(text: str) -> str:
    return " ".join(plain_text(text).text.split())


def label_of(block: Block) -> str:
    """Return the row and column of a table cell, or "" for prose."""
    return tidy(" · ".join(filter(None, (*(block.row_key or [block.row]), block.column))))


def facts_in(path: str, block: Block) -> Iterator[KbFact]:
    if _may_hold_fact(block.text, block):
        for line, sentence in sentences_of(block):
            if not sentence.endswith("?") and _may_hold_fact(sentence, block):
                yield from _facts_in_sentence(path, line, sentence, block)


def sentences_of(block: Block) -> Iterator[tuple[int, str]]:
    """Yield each sentence of the block with the line on which it starts."""
    line = block.line
    for item in _ITEM_BREAK.split(block.text):
        counted = 0
        for start, sentence in sentences(item):
            line, counted = line + item.count("\n", counted, start), start
            yield line, sentence
        line += item.count("\n", counted)


def _may_hold_fact(text: str, block: Block) -> bool:
    return may_hold_value(text) or bool(_PLAN_WORD.search(text)) or _is_name_cell(block)


def _is_name_cell(block: Block) -> bool:
    is_label = not block.row or not block.row_text
    return is_label and bool(_NAME_COLUMN.fullmatch(block.column.strip("* ").lower()))


@lru_cache(maxsize=4096)  # table cells and boilerplate repeat
def _read_sentence(sentence: str) -> tuple[PlainText, tuple[tuple[Value, str], ...]]:
    """Return the sentence as plain text, and each value with the words nearest to it."""
    statement = Statement(sentence.replace("\n", " "))
    values = [value for value in statement.values if not value.denied]
    settings = statement.clauses.settings(values) if values else []
    clauses = (f"{setting.lead} {setting.clause}" for setting in settings)
    return statement.plain, tuple(zip(values, clauses, strict=True))


def _facts_in_sentence(path: str, line: int, sentence: str, block: Block) -> Iterator[KbFact]:
    plain, stated = _read_sentence(sentence)
    whole = " ".join(plain.text.split())
    names = [
        (value, whole[: 2 * _QUOTE_CHARS])
        for name in _names_defined(plain.text, block)
        for value in islice(find_written(plain, name), 1)
    ]
    for value, clause in (*stated, *names):
        value = in_its_block(value, whole, block)
        words = whole
        if len(words) > 2 * _QUOTE_CHARS:
            words = tidy(sentence[max(0, value.start - _QUOTE_CHARS) : value.end + _QUOTE_CHARS])
        own_line = line + (sentence.count("\n", 0, value.start) if "\n" in sentence else 0)
        yield KbFact(path, own_line, value, words, clause, block)


def _names_defined(text: str, block: Block) -> list[str]:
    """Return plan and product names: row labels, price list items, "Pro" in "the Pro plan"."""
    if _is_name_cell(block):
        text = re.sub(r" plans?\b|\(.*", "", text, flags=re.IGNORECASE)
        names = [name.strip() for name in re.split(r" / | or ", text)]
        return [name for name in names if name[:1].isalpha() and len(name.split()) <= 4]
    if (item := _PRICE_LIST_ITEM.match(text)) and len(subject_terms(item[1])) == len(
        item[1].split()
    ):
        return [item[1]]
    names = _PLAN.findall(text) if _PLAN_WORD.search(text) else []
    return [
        name
        for name in dict.fromkeys(names)
        if subject_terms(name) and not _NOT_A_PLAN_NAME.match(name)
    ]


def in_its_block(value: Value, sentence: str, block: Block) -> Value:
    """Return a cell's value with the unit and the scale ("in millions") that its labels give it."""
    if not block.column and not block.row:
        return value
    if value.kind is ValueKind.NUMBER and len(value.text) == len(sentence):
        value = _with_unit_of_label(value, block)
    for label in (
        block.row,
        block.column,
        block.row_header,
        block.intro,
        *reversed(block.headings),
    ):
        if scale := _scale_of(label):
            return scaled(value, scale) if block.row else value
    return value


_scale_of = lru_cache(maxsize=1024)(scale_of)


def _with_unit_of_label(value: Value, block: Block) -> Value:
    """A cell "20" under "Price (USD)" is 20 USD, and "6" under "Replicas" is 6 replicas."""
    for label in map(tidy, (block.column, "" if block.record else block.row)):
        unit, _, rate = _RATE_SIGN.sub(" per ", label).partition(" per ")
        rate = f" per {rate.strip(' )')}" if rate else ""
        symbols = re.findall(r"[$€£%]", label)
        known = [word for word in words_of(label) if len(word) > 2 or word.isupper()]
        known = [w for w in known if w.lower() in UNITS and w.lower() not in rate.lower()[:12]]
        known = [w for w in known if w.lower() != "min" or unit.rstrip(" )").endswith(w)]  # minimum
        known += [word for word in words_of(unit) if word in ("kg", "gb", "mb", "tb", "ml", "cm")]
        noun = "".join(words_of(unit)[-1:]).lower()
        if noun in UNITS and (len(noun) > 1 or len(words_of(unit)) > 1) and noun not in _NO_UNITS:
            known.insert(0, noun)  # a key ends in its unit, as "first day cad" and "height m" do
        if symbols:
            written = f"{value.text}%" if symbols[0] == "%" else f"{symbols[0]}{value.text}{rate}"
        elif known:
            business = "business " if re.search(r"(?i)(business|working) days", label) else ""
            written = f"{value.text} {business}{_spelling(known[0])}{rate}"
        elif re.search(r"[^su]s$", noun) and subject_terms(noun) and not is_year(value):
            written = f"{value.text} {noun[:-1] if value.text == '1' else noun}{rate}"
        else:
            continue
        if parsed := find_values(written):
            return replace(parsed[0], start=value.start, end=value.end)
    return value


def _spelling(unit: str) -> str:
    is_code = UNITS[unit.lower()].kind is ValueKind.MONEY or unit.lower().endswith("b")
    return unit.upper() if len(unit) <= 3 and is_code else unit.lower() if unit.istitle() else unit
