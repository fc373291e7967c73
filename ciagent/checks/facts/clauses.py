"""Splits text into sentences and clauses, to find the words around each value."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ciagent.checks.facts.plain_text import GERMAN_MONTH, PlainText
from ciagent.checks.facts.value import Value
from ciagent.checks.facts.words import subject_terms

_SENTENCE_END = re.compile(
    r"[.!?](?<!\b[A-Za-z].)(?<!\b(?:vs|Mr|Ms|Dr|St|No).)(?<!approx.)(?<!\bSept.)[\"')*_]{0,3}\s+"
    r"(?=[^a-z\s])(?<!\b(?:Jan|Feb|Mar|Apr|Aug|Sep|Oct|Nov|Dec|Mio|Mrd)\. )"
    rf"(?<!\bca\. )(?!(?<=\d\. )(?<!\d\d\d\. ){GERMAN_MONTH})"
)
_BREAK = re.compile(
    r"(?P<sentence>\n|[.!?](?=[\s\"')]|$))|[;,](?=\s)|—| - |[()]| / (?=[A-Z][a-z])"
    r"|\b(?:and|but|or|while|whereas|versus|vs|compared|since|because|so|plus|although|though)\b"
)
_LIST_LINK = re.compile(r",|(?:, )?(?:and|or)")
_FOR = re.compile(r"\b(?:for|on|with|in|if)\b")
_NAME = re.compile(r"[A-Z]\w*(?: [A-Z\d]\w*)*(?= [a-z]+s )")
_VERB_ALONE = re.compile(r" [a-z]+s (?:up to |about )?")
_PRONOUN = re.compile(r"\s*(?:It|They|That plan|This plan)\b")
_MAX_CONTEXT_CHARS = 300
_MAX_CLAUSES = 6


def sentences(text: str) -> Iterator[tuple[int, str]]:
    """Yield each sentence of a paragraph with its position."""
    start = 0
    for found in _SENTENCE_END.finditer(text):
        yield start, text[start : found.end()].rstrip()
        start = found.end()
    if text[start:].strip():
        yield start, text[start:].rstrip()


@dataclass(frozen=True, slots=True)
class Surroundings:
    """The words around one value."""

    before: str
    after: str
    """`before` and `after` are the rest of the value's own clause."""
    lead: str
    """What introduces the clause: "On Pro," a heading, or a table's row and column."""
    tail: str

    @property
    def clause(self) -> str:
        return f"{self.before} … {self.after}"


def _sharing_subject(previous: Surroundings, own: Surroundings) -> Surroundings:
    """ "Pro has 5 GB of RAM and 100 GB of disk" says both of Pro; "and 1 GB on Free" does not."""
    if _FOR.search(own.after) and not _FOR.search(previous.after):
        return own
    if subject_terms(own.before):
        name = _NAME.search(previous.before) if _VERB_ALONE.fullmatch(own.before) else None
        return replace(own, before=f"{name[0]} {own.before}") if name else own
    return replace(
        own, before=f"{previous.before[-_MAX_CONTEXT_CHARS:]} {own.before}", lead=previous.lead
    )


class Clauses:
    """A text cut into clauses, none of them inside one of its values."""

    def __init__(self, plain: PlainText, values: Sequence[Value]) -> None:
        self._plain = plain
        self._text = plain.text
        spans = [self._span(value) for value in values]
        starts = [start for start, _ in spans]
        self._starts, self._ends, self._sentence_of = [0], [], [0]
        for found in _BREAK.finditer(self._text):
            inside = bisect_right(starts, found.start()) - 1
            if inside < 0 or spans[inside][1] <= found.start():
                self._ends.append(found.start())
                self._starts.append(found.end())
                self._sentence_of.append(self._sentence_of[-1] + bool(found["sentence"]))
        self._ends.append(len(self._text))

    def sentence_number(self, value: Value) -> int:
        return self._sentence_of[self._clause_of(value)]

    def settings(self, values: Sequence[Value]) -> list[Surroundings]:
        """Return the words around each value. A clause without a value goes to one of them."""
        taken = {self._clause_of(value) for value in values}
        paired = self._paired_in_order(values)
        settings: list[Surroundings] = []
        for number, value in enumerate(values):
            setting = paired.get(value.start) or self._setting(value, taken)
            if number and not paired and self._is_next_in_list(values[number - 1], value):
                setting = _sharing_subject(settings[-1], setting)
            settings.append(setting)
        return settings

    def _is_next_in_list(self, first: Value, second: Value) -> bool:
        one, other = self._clause_of(first), self._clause_of(second)
        if not 0 < other - one <= 2:
            return False
        return bool(_LIST_LINK.fullmatch(self._text, self._ends[one], self._starts[other]))

    def _span(self, value: Value) -> tuple[int, int]:
        return self._plain.to_plain(value.start), self._plain.to_plain(value.end - 1) + 1

    def _clause_of(self, value: Value) -> int:
        return bisect_right(self._starts, self._plain.to_plain(value.start)) - 1

    def _words(self, clause: int) -> str:
        start = self._starts[clause]
        return self._text[start : min(self._ends[clause], start + _MAX_CONTEXT_CHARS)]

    def _setting(self, value: Value, taken: set[int]) -> Surroundings:
        start, end = self._span(value)
        if (cell := self._cell_setting(start, end)) is not None:
            return cell
        clause = self._clause_of(value)
        before = self._text[max(self._starts[clause], start - _MAX_CONTEXT_CHARS) : start]
        after = self._text[end : min(self._ends[clause], end + _MAX_CONTEXT_CHARS)]
        lead = self._free_run(clause, -1, taken)
        tail = self._free_run(clause, 1, taken)
        leads_on = tail and tail[-1] + 1 in taken and self._text[self._ends[tail[-1]]] != ";"
        if leads_on and self._same_sentence(tail[-1] + 1, clause):
            tail = []  # they lead into the next value
        lead_words = [*map(self._words, reversed(lead))]
        first = lead[-1] if lead else clause
        if _PRONOUN.match(self._words(first)) and (earlier := self._last_subject(first, taken)):
            lead_words.insert(0, earlier)
        elif heading := self._heading(start):
            lead_words.insert(0, heading)
        return Surroundings(before, after, ", ".join(lead_words), ", ".join(map(self._words, tail)))

    def _last_subject(self, clause: int, taken: set[int]) -> str:
        """Return the start of the previous sentence, which a pronoun usually refers to."""
        sentence = self._sentence_of[clause] - 1
        opening = bisect_left(self._sentence_of, sentence)
        is_free = sentence >= 0 and opening not in taken
        return self._words(opening) if is_free else ""

    def _same_sentence(self, first: int, second: int) -> bool:
        return self._sentence_of[first] == self._sentence_of[second]

    def _free_run(self, clause: int, step: int, taken: set[int]) -> list[int]:
        run: list[int] = []
        other = clause + step
        while 0 <= other < len(self._starts) and len(run) < _MAX_CLAUSES:
            link = self._text[self._ends[min(other, other - step)]]
            if other in taken or link == ";" or not self._same_sentence(other, clause):
                break
            run.append(other)
            other += step
        return run

    def _lines_above(self, position: int) -> list[str]:
        """Return the line up to `position`, and then the lines above it."""
        return self._text[max(0, position - 2000) : position].split("\n")[::-1]

    def _heading(self, position: int) -> str | None:
        for line in self._lines_above(position)[1:6]:
            line = line.strip()
            if line.endswith((".", "!", "?")):
                break
            if line and not re.search(r"\d", line) and (line[-1] == ":" or len(line.split()) <= 3):
                return line
        return None

    def _cell_setting(self, start: int, end: int) -> Surroundings | None:
        own, *above = self._lines_above(start)
        if "|" not in own:
            return None
        cells = own.strip().removeprefix("|").split("|")
        header: list[str] = []
        for line in above:
            if "|" not in line:
                break
            header = line.strip().removeprefix("|").split("|")
        after = re.split(r"[|\n]", self._text[end : end + _MAX_CONTEXT_CHARS])[0]
        if not header and not own.lstrip().startswith("|"):  # bars between items, not a table
            return Surroundings(cells[-1], after, "", "")
        column = header[len(cells) - 1] if len(cells) <= len(header) else ""
        return Surroundings(f"{cells[0].strip()}: {cells[-1]}", after, column, "")

    def _paired_in_order(self, values: Sequence[Value]) -> dict[int, Surroundings]:
        """Pair subjects with values in "Hobby and Pro cost $5 and $20, respectively"."""
        if "respectively" not in self._text:
            return {}
        by_sentence: dict[int, list[Value]] = {}
        for value in values:
            by_sentence.setdefault(self.sentence_number(value), []).append(value)
        paired = {}
        for sentence, listed in by_sentence.items():
            first = self._clause_of(listed[0])
            clauses = range(
                bisect_left(self._sentence_of, sentence), bisect_right(self._sentence_of, sentence)
            )
            subjects = [self._words(c) for c in clauses if c <= first and self._words(c).strip()]
            if any("respectively" in self._words(clause) for clause in clauses):
                for value, subject in zip(reversed(listed), reversed(subjects), strict=False):
                    paired[value.start] = Surroundings(subject, "", "", "")
        return paired
