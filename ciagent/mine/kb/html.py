"""Reads HTML into blocks."""

import re
import warnings

from bs4 import BeautifulSoup
from bs4.element import NavigableString, PageElement, Tag

from ciagent.mine.kb.outline import Outline, TableRow

_HIDDEN_TAGS = frozenset(
    {"script", "style", "nav", "template", "noscript", "svg", "del", "s", "strike"}
)
_HEADING_LEVELS = {"title": 0, "summary": 7, "dt": 7, "caption": 7} | {
    f"h{level}": level for level in range(1, 7)
}
_INLINE = frozenset(
    {"a", "abbr", "b", "br", "code", "em", "font", "i", "kbd", "mark", "small", "span", "strong"}
    | {"sub", "sup", "time", "u"}
)
_MAX_CELL_SPAN = 100


def read_html(text: str) -> Outline:
    outline = Outline()
    add_html(outline, text, 1)
    return outline


def add_html(outline: Outline, text: str, first_line: int) -> None:
    closed = text.rfind(">") + 1  # the parser would search to the end from every "<" after it
    text = text[:closed] + text[closed:].replace("<", "&lt;")
    with warnings.catch_warnings(action="ignore"):  # it warns if a page looks like a file name
        soup = BeautifulSoup(text, "html.parser")  # the only parser that keeps line numbers
    _HtmlReader(outline, first_line - 1).add(soup)


class _HtmlReader:
    def __init__(self, outline: Outline, lines_before: int) -> None:
        self._outline = outline
        self._lines_before = lines_before
        self._previous = ""

    def add(self, root: Tag) -> None:
        # No recursion: paragraphs that are never closed nest as deep as the page is long.
        stack = [(iter(root.children), "")]
        line, run = 1, ""
        while stack:
            children, lead = stack[-1]
            child = next(children, None)
            if type(child) is NavigableString:
                run += child
            elif child is None:
                line, run = self._flush(line, run, lead), ""
                stack.pop()
            elif not isinstance(child, Tag) or _is_hidden(child):
                continue
            elif child.name in _INLINE:
                run += _words(child)
            else:
                self._flush(line, run, lead)
                line, run = child.sourceline or line, ""
                if not self._add_whole(child, line + self._lines_before):
                    is_list = child.name in ("ul", "ol") and self._previous.endswith(":")
                    stack.append((iter(child.children), self._previous if is_list else lead))

    def _flush(self, line: int, run: str, lead: str) -> int:
        if run.strip():
            if lead:
                self._outline.add_item(line + self._lines_before, run, lead)
            else:
                self._outline.add_paragraph(line + self._lines_before, run)
            self._previous = run.strip()
        return line + run.count("\n")

    def _add_whole(self, tag: Tag, line: int) -> bool:
        if tag.name in _HEADING_LEVELS and not tag.find(["p", "dd", "table"]):
            self._outline.add_heading(line, _HEADING_LEVELS[tag.name], _words(tag).strip())
            return True
        if tag.name != "table" or tag.find(["table", "h1", "h2", "h3"]):  # a layout table
            return False
        rows = self._rows(tag)
        if caption := tag.find("caption"):
            self._add_whole(caption, line)
        first = tag.find("tr")
        has_header = first is not None and (
            not first.find("td") or not re.search(r"\d", " ".join(rows[0][1]))
        )
        self._outline.add_table(rows[0][1] if has_header else [], rows[has_header:])
        return True

    def _rows(self, table: Tag) -> list[TableRow]:
        rows: list[TableRow] = []
        from_above: dict[tuple[int, int], str] = {}
        for number, row in enumerate(table.find_all("tr")):
            cells: list[str] = []
            for cell in row.find_all(["td", "th"]):
                if cell.find_parent("tr") is not row:
                    break
                while (number, len(cells)) in from_above:
                    cells.append(from_above[number, len(cells)])
                words = " ".join(_words(cell).split())
                for _ in range(_span(cell, "colspan")):
                    for below in range(1, _span(cell, "rowspan")):
                        from_above[number + below, len(cells)] = words
                    cells.append(words)
            while (number, len(cells)) in from_above:
                cells.append(from_above[number, len(cells)])
            rows.append(((row.sourceline or 1) + self._lines_before, cells))
        return rows


def _span(cell: Tag, name: str) -> int:
    written = str(cell.get(name, "1"))
    return min(int(written), _MAX_CELL_SPAN) or 1 if re.fullmatch(r"[0-9]{1,4}", written) else 1


def _is_hidden(tag: Tag) -> bool:
    return tag.name in _HIDDEN_TAGS or tag.has_attr("hidden")


def _words(tag: Tag) -> str:
    pieces: list[str] = []
    stack: list[PageElement] = [tag]
    while stack:
        node = stack.pop()
        if type(node) is NavigableString:
            pieces.append(str(node))
        elif isinstance(node, Tag) and not _is_hidden(node):
            if node is not tag and node.name in ("td", "th", "tr"):
                continue  # a cell that was never closed holds the ones after it
            if node.name in ("br", "li") or (node.name == "p" and pieces):
                pieces.append("<br>")
            stack += reversed(list(node.children))
    return "".join(pieces)
