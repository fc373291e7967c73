"""Splits tool results and prompts into documents, and finds the source of each."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from ciagent.core.context import ContextDocument, DocumentOrigin
from ciagent.core.damaged_text import is_message_repr, is_placeholder, parse_repr
from ciagent.core.jsontext import decoded, json_text

_EMPTY_RESULTS = ("", "[]", "{}", "null", "None")
_MAX_WORD_LENGTH = 4096
_ENCODED_FILE = re.compile(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{{_MAX_WORD_LENGTH},}}=*")
_CONTENT_KEYS = (
    *("documents", "docs", "results", "hits", "matches", "output", "result", "response"),
    *("page_content", "pageContent", "content", "text"),
)
_ENVELOPE_KEYS = {
    *("type", "id", "name", "role", "status", "tool_call_id", "artifact", "isError"),
    *("additional_kwargs", "response_metadata", "metadata", "score", "source"),
}
_SOURCE_KEYS = ("source", "url", "uri", "doc_uri", "file_path", "file_name", "filename", "title")
_DOCUMENTS_KEY = "retrieval.documents"
_NUMBERED_DOCUMENT = re.compile(r"retrieval\.documents\.(\d{1,9})\.(.+)")

# Shorter text counts as a document only if its layout or its figures show that it is one.
LONG_TEXT = 200
# Text that is set apart from the question by a blank line counts from this length.
_MIN_PARAGRAPHS_LENGTH = 120
_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]{0,40})(\s[^<>]{0,500})?>")
_DOCUMENT_TAG = re.compile(
    r"(?:\w+[_-])?(?:doc|document|source|passage|chunk|article|context)s?(?:[_-]\w+)?", re.I
)
_BLOCK_DELIMITER = re.compile(r'''^(?:<[A-Za-z][\w-]{0,40}>\n|"""|={3,}$)''', re.MULTILINE)
_SOURCE_NAMES = (*_SOURCE_KEYS, "file", "path", "name", "id")
_SOURCE_ATTRIBUTE = re.compile(r"""\b(\w+)=["']([^"']+)["']""")
_OWN_SOURCE_ELEMENT = re.compile(r"\s*<(source|url)>([^<>\n]{1,300})</\1>")
_MAX_TAG_DEPTH = 3
_FILE_OR_URL = r"(?:https?://[^\s\])>]+|[\w./-]{1,200}\.(?:md|mdx|txt|pdf|html?|docx?|rst|csv)\b)"
_HEADER = re.compile(
    rf"""^(?:
        (?:[\[(]|[-=\#]{{1,10}}\ )?(?:source|file|url):\ *(?P<labelled>[^\n\])|]{{1,300}})
            (?=[\])|]|\n[^\n])
      | (?:[\[(]|[-=\#]{{1,10}}\ )(?P<named>{_FILE_OR_URL})
      | (?:\[\d{{1,3}}\]
         | (?:\[|[-=\#]{{1,10}}\ )?(?:doc(?:ument)?|source|passage|chunk)\ ?\#?\d{{1,3}}\b)
            (?:[\]:\ (]{{1,4}}(?:source:\ *)?(?P<numbered>{_FILE_OR_URL}))?
    )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_LABELLED_QUESTION = re.compile(
    r"""<(question|query)>[^<]*</\1>
      | (?:^[\#*\ ]{0,6}(?:\w+\ )?(?i:question|query)|(?<=\s)Question)\*{0,2}:\s*.*
        (?:\s*^\w+(?:\ \w+)?:\s*\Z)?""",
    re.MULTILINE | re.VERBOSE,
)
_MATERIAL_LABEL = re.compile(
    r"^\W{0,4}(?:\w+ )?(?:context|documents?|sources?|passages?)\W{0,2}:", re.I | re.MULTILINE
)
_SIGN_OF_FACTS = re.compile(r"[\d:<\n]")


def result_documents(
    value: Any, origin: DocumentOrigin, source: str | None = None
) -> list[ContextDocument]:
    """Returns the documents in a tool's or a retriever's result. Structured data stays JSON."""
    value = decoded(value)
    if isinstance(value, str):
        if is_message_repr(value) and _holds_objects(value) and (data := parse_repr(value)):
            return result_documents(data, origin, source)
    elif isinstance(value, list):
        return [found for item in value for found in result_documents(item, origin, source)]
    elif isinstance(value, dict):
        if "lc" in value and "kwargs" in value:
            return result_documents(value["kwargs"], origin, source)
        if value.keys() == {"type", "data"} and value["type"] == "tool":
            return result_documents(value["data"], origin, source)
        source = _source_of(value) or source
        payload = value.keys() - _ENVELOPE_KEYS
        if len(payload) == 1 and (key := payload.pop()) in _CONTENT_KEYS:
            return result_documents(value[key], origin, source)
    text = _without_files(value if isinstance(value, str) else json_text(value))
    return [] if text.strip() in _EMPTY_RESULTS else [ContextDocument(text, source, origin)]


def documents_in_attributes(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Reads OpenInference's `retrieval.documents`, given as numbered attributes or as JSON."""
    numbered: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if found := _NUMBERED_DOCUMENT.fullmatch(key):
            numbered.setdefault(int(found[1]), {})[found[2]] = value
    entries = [numbered[n] for n in sorted(numbered)] or decoded(attributes.get(_DOCUMENTS_KEY))
    documents = []
    for entry in entries if isinstance(entries, list) else ():
        if not isinstance(entry, dict):
            entry = {"content": entry}
        elif isinstance(entry.get("document"), dict):
            entry = entry["document"]
        fields = {name.removeprefix("document."): value for name, value in entry.items()}
        if content := fields.get("content") or fields.get("page_content") or fields.get("text"):
            kept = {name: fields.get(name) for name in ("id", "source", "metadata")}
            documents.append({"content": content, **kept})
    return documents


@lru_cache(maxsize=64)
def system_documents(text: str) -> tuple[ContextDocument, ...]:
    """Splits a system message into documents.

    Facts cannot be told from instructions, so all of the text is kept. The exception is one short
    line without a figure or a label, such as "You are a helpful assistant."
    """
    if is_placeholder(text) and len(text) < LONG_TEXT:
        return ()
    pieces = list(_split(_without_files(text)))
    if len(pieces) == 1 and not (len(text) >= LONG_TEXT or _SIGN_OF_FACTS.search(text.strip())):
        return ()
    return tuple(ContextDocument(text, source, DocumentOrigin.SYSTEM) for text, source in pieces)


def pasted_documents(text: str, origin: DocumentOrigin) -> list[ContextDocument]:
    """Returns the documents in a user's message, without the question. Most messages have none."""
    if not ("\n" in text or "</" in text or "Question:" in text or _MATERIAL_LABEL.match(text)):
        return []
    rest, labelled = _without_question(_without_files(text))
    is_set_apart = len(rest) < len(text := text.strip()) and (
        text.startswith(rest + "\n\n") or text.endswith("\n\n" + rest)
    )
    pieces = list(_split(rest))
    is_material = (
        (labelled and len(rest.split()) > 3)
        or any(piece != rest for piece, _ in pieces)
        or any(source for _, source in pieces)
        or _MATERIAL_LABEL.search(rest)
        or _BLOCK_DELIMITER.search(rest)
        or (is_set_apart and len(rest) >= _MIN_PARAGRAPHS_LENGTH)
        or (len(rest) >= 2 * LONG_TEXT and "\n" in text)
    )
    return [ContextDocument(*piece, origin) for piece in pieces] if is_material else []


def _holds_objects(text: str) -> bool:
    """A plain dict's repr is readable as it is, and is left alone."""
    return not text.lstrip("[(").startswith("{")


def _source_of(document: Mapping[str, Any]) -> str | None:
    for fields in (document, decoded(document.get("metadata"))):
        if isinstance(fields, dict):
            for key in _SOURCE_KEYS:
                if isinstance(source := fields.get(key), str) and source:
                    return source
    # The id of a message or of a database record is not a source.
    is_passage = not document.keys().isdisjoint(("page_content", "content", "text"))
    if is_passage and document.keys().isdisjoint(("role", "tool_call_id")):
        return source if isinstance(source := document.get("id"), str) else None
    return None


def _without_files(text: str) -> str:
    return _ENCODED_FILE.sub("[binary data]", text) if len(text) > _MAX_WORD_LENGTH else text


def _without_question(text: str) -> tuple[str, bool]:
    """Returns the text without its question, and whether the question had a label."""
    if labelled := list(_LABELLED_QUESTION.finditer(text)):
        return (text[: labelled[-1].start()] + text[labelled[-1].end() :]).strip(), True
    lines = text.strip().split("\n")
    for place in (-1, 0):
        if lines[place].rstrip().endswith(("?", "\uff1f", "\u061f")):
            # On a single line, only the last sentence is the question.
            lines[place] = "".join(lines[place].rpartition(". ")[:2]) if len(lines) == 1 else ""
            break
    return "\n".join(lines).strip(), False


def _split(
    text: str, source: str | None = None, depth: int = 0
) -> Iterator[tuple[str, str | None]]:
    """Yields the text and source of each part, cutting at XML documents and at headers."""
    position = 0
    if "</" in text and depth < _MAX_TAG_DEPTH:
        for start, end, attributes, content in _document_elements(text):
            yield from _split_at_headers(text[position:start], source)
            position = end
            names = dict(_SOURCE_ATTRIBUTE.findall(attributes))
            if own := _OWN_SOURCE_ELEMENT.match(content):
                names["source"], content = own[2], content[own.end() :]
            named = next((names[key] for key in _SOURCE_NAMES if key in names), source)
            yield from _split(content, named, depth + 1)
    yield from _split_at_headers(text[position:], source)


def _document_elements(text: str) -> Iterator[tuple[int, int, str, str]]:
    """Yields the start, end, attributes and content of each outermost element that is a document.

    Other elements stay in the text, because a tag such as `<premium_plan>` says what it is about.
    """
    position, unclosed = 0, set()
    while tag := _OPENING_TAG.search(text, position):
        position, closing, attributes = tag.end(), f"</{tag[1]}>", tag[2] or ""
        if closing in unclosed or not (
            _DOCUMENT_TAG.fullmatch(tag[1]) or re.search(r"\b(?:source|url)=", attributes)
        ):
            continue
        if (end := text.find(closing, position)) < 0:
            unclosed.add(closing)
        elif len((content := text[position:end]).split(maxsplit=2)) > 2:
            position = end + len(closing)
            yield tag.start(), position, attributes, content


def _split_at_headers(text: str, source: str | None) -> Iterator[tuple[str, str | None]]:
    """A header such as `[2]` or `Source: faq.md` starts a document, and stays in its text."""
    start, own, header_end = 0, source, -1
    for header in _HEADER.finditer(text):
        named = (header["labelled"] or header["named"] or header["numbered"] or "").strip(" -=")
        if header_end >= 0 and len(text[header_end : header.start()].strip()) < 3:
            own = named or own  # a second line of the same header
        else:
            if piece := text[start : header.start()].strip():
                yield piece, own
            start, own = header.start(), named or source
        header_end = header.end()
    if piece := text[start:].strip():
        yield piece, own
