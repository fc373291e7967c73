"""Reads source text into passages. Retrieved text repeats, so each passage is read only once."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from operator import itemgetter
from pathlib import PurePosixPath

from ciagent.checks.facts import language_of
from ciagent.core.context import ContextDocument
from ciagent.core.errors import CiagentError
from ciagent.mine.claims.figures import Figure, read_figures
from ciagent.mine.claims.subjects import letter_case
from ciagent.mine.claims.terms import numerals, vocabulary, word_starts
from ciagent.mine.kb.data import add_csv_text, add_json_text
from ciagent.mine.kb.markdown import read_markdown
from ciagent.mine.kb.outline import Block, Heading, Outline

_MAX_CACHED_CHARS = 2_000_000
# A list or a table stays with the paragraph before it.
_PASSAGE_START = re.compile(r"\n(?:\n(?=[^\s|*+\d>-])|(?=#{1,6} |---\n\w+: |\{\"))")
_HAS_TITLE = re.compile(r"\s*(?:# |---\n)")
_LINK_TARGET = re.compile(r"(?:\]\(|\]: |href=[\"'])([^\s)\"']+)")
_SOURCE_LEVEL = 0
_Headings = tuple[Heading, ...]
_BlockKey = tuple[str, str, str]


@dataclass(frozen=True, eq=False)
class Passage:
    """What the screen needs to know of some source text."""

    figures: list[Figure]
    fields: list[tuple[str | None, Block]]
    """The true/false fields of JSON and YAML, each with its document's path."""
    case: Counter[str]
    word_starts: frozenset[str]
    prose_terms: frozenset[str]
    """The terms outside the true/false fields, if there are such fields."""
    unread: frozenset[str]
    """The numbers in the text that belong to no figure, such as those in code."""
    links: str
    """The addresses behind the text's links, which the blocks leave out."""
    languages: frozenset[str]


def read_passage(blocks: Iterable[tuple[str | None, Block]], text: str) -> Passage:
    """Read `blocks`. `text` holds all their words, and may hold more."""
    figures: list[Figure] = []
    fields, prose = [], []
    blocks = list(blocks)
    languages = {
        path: language_of(" ".join(block.text for _, block in islice(group, 200)))
        for path, group in groupby(blocks, key=itemgetter(0))
    }
    for path, block in blocks:
        if block.text in ("true", "false") and block.column and not block.row_text:
            fields.append((path, block))
        else:
            figures += read_figures(path, block, languages[path])
            prose.append(block.text)
    unread = numerals(text) - numerals(" ".join(figure.value.text for figure in figures))
    links = " ".join(_LINK_TARGET.findall(text)).lower()
    terms = vocabulary(text)
    prose_terms = vocabulary(" ".join(prose)) if fields else terms
    return Passage(
        figures,
        fields,
        letter_case(text),
        word_starts(terms),
        prose_terms,
        unread,
        links,
        frozenset(languages.values()),
    )


def words_in(blocks: Iterable[Block]) -> str:
    """Return the text of the blocks and of their labels."""
    parts = (text for b in blocks for text in (b.text, b.column, *b.headings[-1:], *b.record))
    return "\n".join(dict.fromkeys(parts))


class PassageReader:
    """Reads retrieved documents, and remembers the passages that it has read.

    A block that is also in the knowledge base is left out. The knowledge base's copy has a line
    number, and the title and headings that a retrieved excerpt often lacks.
    """

    def __init__(self, kb_blocks: Iterable[tuple[str, Block]]) -> None:
        self._kb_headings: dict[_BlockKey, set[tuple[str, ...]]] = {}
        for _, block in kb_blocks:
            self._kb_headings.setdefault(_key_of(block), set()).add(block.headings)
        self._cache: dict[tuple[str, _Headings], tuple[Passage, _Headings]] = {}
        self._cached_chars = 0

    def read(self, document: ContextDocument) -> Iterator[Passage]:
        text = document.text.replace("\r\n", "\n") if "\r" in document.text else document.text
        headings: _Headings = ()
        if document.source and not _HAS_TITLE.match(text):
            headings = ((_SOURCE_LEVEL, _title_of(document.source)),)
        is_whole = text.startswith(("[\n", "{\n")) or "```" in text or "<table" in text
        for piece in [text] if is_whole else _PASSAGE_START.split(text):
            key = (piece, headings)
            passage, headings = self._cache.get(key) or self._read_new(*key)
            yield passage

    def _read_new(self, text: str, headings: _Headings) -> tuple[Passage, _Headings]:
        outline = _outline_of(text, headings)
        from_source = {title for level, title in headings if level == _SOURCE_LEVEL}
        own = [block for block in outline.blocks if not self._is_in_kb(block, from_source)]
        passage = read_passage(((None, block) for block in own), text)
        if len(own) < len(outline.blocks):  # the knowledge base accounts for the other numbers
            passage = replace(passage, unread=passage.unread & numerals(words_in(own)))
        self._cached_chars += len(text) + 200
        if self._cached_chars > _MAX_CACHED_CHARS:
            self._cache.clear()
            self._cached_chars = len(text)
        self._cache[text, headings] = passage, outline.open_headings
        return passage, outline.open_headings

    def _is_in_kb(self, block: Block, ignored: set[str]) -> bool:
        headings = set(block.headings) - ignored
        return any(map(headings.issubset, self._kb_headings.get(_key_of(block), ())))


def _key_of(block: Block) -> _BlockKey:
    return " ".join(block.text.split()), block.row, block.column


def _title_of(source: str) -> str:
    """Return "aero 14" for "products/aero-14.md". A title stays as it is."""
    return source if " " in source else re.sub(r"[-_]", " ", PurePosixPath(source).stem)


def _outline_of(text: str, headings: _Headings) -> Outline:
    if text.lstrip().startswith(("{", "[")):
        outline = Outline(open_headings=headings)
        try:
            add_json_text(outline, text, 1)
        except (CiagentError, RecursionError):
            pass  # it only starts like JSON, as "[1] Returns take..." does
        else:
            return outline
    outline = Outline(open_headings=headings)
    is_table = text.count("\n") > 1 and add_csv_text(outline, text)
    return outline if is_table else read_markdown(text, outline)
