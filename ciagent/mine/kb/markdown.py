"""Reads Markdown and MDX into blocks."""

import re
from collections.abc import Iterator
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ciagent.mine.kb.outline import Outline, TableRow

_FRONT_MATTER = re.compile(r"\A\s{0,9}(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*$", re.S | re.M)
_FIELD = re.compile(r"\s*([\w -]+?)\s*[:=]\s*[\"']?(.*?)[\"']?\s*$")
_PAGE_FIELDS = re.compile(r"slug|id|url|image|icon|layout|sidebar|order|weight|nav|permalink|draft")
_TABLE = re.compile(r"<table\b.*?(?:</table>|\Z)", re.S | re.I)
_HIDDEN = re.compile(
    r"<!--.*?(?:-->|\Z)|\{/\*.*?(?:\*/\}|\Z)|<(script|style)\b.*?(?:</\1>|\Z)"
    r"|\{\{[^{}\n]{0,200}\}\}|\{%[^{}\n]{0,200}%\}"
    r"|^(?:import [^\n]{0,200}['\"];?|export (?:const|default) [^\n]*)$"
    r"|^ {0,3}\[[^\]^\n]{1,200}\]: +\S+$|^\s{0,9}:::[^\n]*$"
    r"|!\[[^\[\]]{0,500}\]\([^()]{0,2000}\)",
    re.S | re.M,
)
_TITLED = re.compile(r"<[A-Z]\w*\s[^<>]{0,200}?\b(?:title|label|question)=\"([^\"\n]+)\"[^<>\n]*>")
_TAG = re.compile(
    r"""</?(?!(?:br|s|del)\b)[A-Za-z][\w.]*
    (?:\s(?:"[^"]{0,2000}"|\{[^{}]{0,2000}\}|[^<>]){0,1000}+)?/?>""",
    re.VERBOSE,
)
_LINK = re.compile(r"\[([^\[\]]{0,500})\](?:\((?:[^()\n]|\([^()\n]*\)){0,2000}\)|\[[\w -]{0,50}\])")
_PADDING = re.compile(r"(?<=\S) {2,}+\|")  # the parser takes as long over a space as over a letter
_BOLD_LINE = re.compile(r"(\*\*|__)([^*_\n.!]{1,60})\1:?[ \t]*(?:\n|\Z)")
_BOLD_LEVEL = 7
_PLAIN_LINE = re.compile(r"[^\W\d_][^\n<\[{|]*")
_MAILTO = re.compile(r"\((?:mailto|tel):([^?)]+)")


@cache
def _parser() -> MarkdownIt:
    # Inline parsing would triple the time, and values are found through Markdown anyway.
    # MDX indents ordinary text inside components, so indented code is off.
    return MarkdownIt("commonmark").enable("table").disable(["inline", "code", "html_block"])


def read_markdown(text: str, outline: Outline | None = None) -> Outline:
    """Read a document, or continue `outline` with the next part of one."""
    outline = outline or Outline()
    if _PLAIN_LINE.fullmatch(text) and not text.startswith(("import ", "export ")):
        outline.add_paragraph(1, text.rstrip())  # most answers are one line, and need no parser
        return outline
    if front := _FRONT_MATTER.match(text):
        _add_front_matter(outline, front[2], text.count("\n", 0, front.start(2)) + 1)
        text = _blank(front) + text[front.end() :]
    text = _HIDDEN.sub(_blank, text)
    html_tables = {}
    line = position = 0
    for table in _TABLE.finditer(text):
        line, position = line + text.count("\n", position, table.start()), table.start()
        html_tables[line + 1] = table[0]
    text = _TABLE.sub(lambda table: "###### \0" + _blank(table), text)
    text = _TAG.sub(_blank, _TITLED.sub(r"###### \1", text))
    text = _LINK.sub(_link_words, _PADDING.sub("|", text))
    _add_tokens(outline, iter(_parser().parse(text)), html_tables)
    return outline


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")  # later lines keep their numbers


def _link_words(link: re.Match[str]) -> str:
    address = _MAILTO.search(link[0], link.end(1) - link.start())
    return f"{link[1]} ({address[1]})" if address and address[1] not in link[1] else link[1]


def _add_front_matter(outline: Outline, text: str, first_line: int) -> None:
    for line, written in enumerate(text.split("\n"), first_line):
        field = _FIELD.match(written[:2000].rstrip())
        if field and field[1].lower() == "title":
            outline.add_heading(line, 0, field[2])
        elif field and field[1].lower() in ("description", "summary"):
            outline.add_paragraph(line, field[2])
        elif field and not _PAGE_FIELDS.match(field[1].lower()):
            outline.add_table([field[1].replace("_", " ")], [(line, [field[2]])])


def _add_tokens(outline: Outline, tokens: Iterator[Token], html_tables: dict[int, str]) -> None:
    leads: list[str] = []
    previous = ""
    for token in tokens:
        line = token.map[0] + 1 if token.map else 0
        if token.type == "heading_open":
            heading = next(tokens).content
            if line in html_tables:
                from ciagent.mine.kb.html import add_html

                add_html(outline, html_tables[line], line)
            else:
                outline.add_heading(line, int(token.tag[1]), heading)
            previous = ""
        elif token.type == "table_open":
            (_, header), *rows = _table_rows(tokens)
            outline.add_table(header, rows)
        elif token.type.endswith("list_open"):
            leads.append(previous if previous.rstrip("*_ ").endswith(":") or leads else "")
        elif token.type.endswith("list_close"):
            leads.pop()
            previous = ""
        elif token.type == "inline":
            previous = token.content
            if leads:
                outline.add_item(line, token.content, " ".join(leads).strip())
            elif bold := _BOLD_LINE.match(token.content):  # a bold line serves as a heading
                outline.add_heading(line, _BOLD_LEVEL, bold[2])
                outline.add_paragraph(line + 1, token.content[bold.end() :])
            else:
                outline.add_paragraph(line, token.content)


def _table_rows(tokens: Iterator[Token]) -> list[TableRow]:
    rows: list[tuple[int, list[str]]] = []
    for token in tokens:
        if token.type == "table_close":
            break
        if token.type == "tr_open":
            rows.append((token.map[0] + 1 if token.map else 0, []))
        elif token.type == "inline":
            rows[-1][1].append(token.content)
    return list(rows)
