"""Finds the subjects that a source defines, in groups of rivals such as Silver and Silver Plus.

Names are rivals when the source says the same kind of thing about each of them: the rows or the
columns of a table, the labels of a list, pages or sections with the same layout, and names that
stand before the same noun ("the Gold card", "the Silver card").
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from ciagent.mine.claims.figures import Figure
from ciagent.mine.claims.terms import term_of, terms_of, tokens
from ciagent.mine.kb.fact import tidy

_MAX_NAME_TOKENS = 9
_MIN_SHARE_ALIKE = 0.6
_MIN_SHARE_PARALLEL = 0.4
_ITEM_LABEL = re.compile(r"([^\W\d][^:()\n]{0,60}?)(?::(?<!\d:)|:(?= )| - | — | \()")
_NAME_AND_NOUN = re.compile(
    r"(?:^|\b(?i:the|our|an?|your) )((?:[A-Z][\w+]*[ -])(?:[A-Z\d][\w+]*[ -]){0,3})([a-z]{3,})\b"
)

Rivals = frozenset[str]
_Table = dict[Hashable, dict[str, str]]
"""For each line of values, such as a column, the kind of value that each label has in it."""


def find_rivals(figures: Sequence[Figure], case: Mapping[str, int]) -> set[Rivals]:
    """Return the groups of rival names. `case` is positive for words written as proper names."""
    groups = (*_in_tables(figures), *_in_sections(figures, case), *_in_prose(figures, case))
    short = (
        frozenset(n for n in group if 0 < len(tokens(n)) <= _MAX_NAME_TOKENS) for group in groups
    )
    return {group for group in short if len(group) > 1}


def _in_tables(figures: Iterable[Figure]) -> Iterator[set[str]]:
    lines: _Table = defaultdict(dict)
    for figure in figures:
        block = figure.block
        place = (figure.path, block.headings, block.intro)
        if block.row_text and block.row:
            lines[place, "column", block.column].setdefault(tidy(block.row), figure.family)
            lines[place, "row", block.row].setdefault(tidy(block.column), figure.family)
        elif not block.row and (label := _ITEM_LABEL.match(figure.before)):
            lines[place, "list"].setdefault(label[1].strip(), figure.family)
    for families in lines.values():
        if len(families) > 1:
            [(_, alike)] = Counter(families.values()).most_common(1)
            if alike > _MIN_SHARE_ALIKE * len(families):
                yield set(families)


def _in_sections(figures: Iterable[Figure], case: Mapping[str, int]) -> Iterator[set[str]]:
    sections: dict[tuple[str, ...], dict[str, set[Hashable]]] = defaultdict(
        lambda: defaultdict(set)
    )
    for figure in figures:
        block = figure.block
        path = tuple(map(tidy, (*block.headings, *block.record)))
        for depth, heading in enumerate(path):
            shape = (figure.family, path[depth + 1 :], figure.clause_terms - terms_of(heading))
            sections[path[:depth]][heading].add(shape)
    for siblings in sections.values():
        seen = Counter(shape for shapes in siblings.values() for shape in shapes)
        yield {
            heading
            for heading, shapes in siblings.items()
            if sum(seen[shape] > 1 for shape in shapes) >= _MIN_SHARE_PARALLEL * len(shapes)
            or _is_proper(heading, case)
        }


def _is_proper(heading: str, case: Mapping[str, int]) -> bool:
    words = tokens(heading)
    named = sum(case.get(word.lower(), 0) > 0 for word in words)
    return 2 * named >= len(words) and not heading.endswith("?")


def _in_prose(figures: Iterable[Figure], case: Mapping[str, int]) -> Iterator[set[str]]:
    by_noun: dict[str, set[str]] = defaultdict(set)
    for sentence in dict.fromkeys(figure.sentence for figure in figures):
        for found in _NAME_AND_NOUN.finditer(sentence):
            words = found[1].strip(" -").split()
            while words and not (term_of(words[0]) and case.get(words[0].lower(), 0) >= 0):
                words.pop(0)
            is_verb = found.start(1) == 0 and found[2].endswith(("s", "ed", "id"))
            if words and not is_verb and (noun := term_of(found[2])):
                by_noun[noun].add(" ".join(words))
    yield from by_noun.values()
