"""Makes the queries of a new spec, from the user's list or from a knowledge base."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ciagent.checks.facts.value import ValueKind
from ciagent.core.errors import CiagentError
from ciagent.core.files.tables import column_key, read_table
from ciagent.core.files.text import read_text
from ciagent.core.files.yaml import read_yaml
from ciagent.core.spec.schema import question_key
from ciagent.mine.kb.fact import KbFact, tidy
from ciagent.mine.kb.outline import Block
from ciagent.mine.kb.read import KnowledgeBase
from ciagent.mine.proof import KbLookup

Entry = dict[str, Any]
"""A query as a spec writes it."""

_QUESTION = ("query", "question", "input", "prompt")
_ANSWER = ("reference", "answer", "expected", "expected_answer", "output")
_COMMENT = re.compile(r"#+ ")
_LIST_MARK = re.compile(r"^([-*•]|\d+[.)])\s+")
_MAX_OF_A_KIND = 40
_MAX_LABEL_WORDS = 6
_MAX_EXTRA_WORDS = 2
_VALUE_COLUMNS = ("value", "detail", "details", "specification")
_NOT_ASKED_FOR = (ValueKind.NAME, ValueKind.URL, ValueKind.NUMBER)
# This leaves out headings such as "Want to know more?", which the page asks its reader.
_ASKED_BY_A_USER = re.compile(
    r"(.*[.,] )?(how|wh\w+|can|could|do|does|is|are|am|will|should|may|must) (\S+ )+\S+\?", re.I
)


def read_questions(path: Path) -> list[Entry]:
    """Read one question per line, or a table, JSON or YAML of questions and optional answers."""
    entries: dict[str, Entry] = {}
    for number, (line, record) in enumerate(_records(path), 1):
        cells = {"query": record} if isinstance(record, str) else record
        named = {column_key(str(k)): v for k, v in cells.items()} if isinstance(cells, dict) else {}
        try:
            if not any(name in named for name in _QUESTION):
                hint = f"Call its column or key one of: {', '.join(_QUESTION)}."
                raise CiagentError("this entry has no question", hint=hint)
            question, answer = _text(named, _QUESTION), _text(named, _ANSWER)
            if answer and not question:
                raise CiagentError(
                    "this entry has an answer but no question", hint="Add one, or remove it."
                )
        except CiagentError as error:
            cause = error.cause if line else f"entry {number:,}: {error.cause}"
            raise CiagentError(cause, file=path, line=line, hint=error.hint) from None
        if question:
            entry = entries.setdefault(question_key(question), {"query": question})
            entry |= {"reference": answer} if answer and "reference" not in entry else {}
    if not entries:
        raise CiagentError("the file has no questions", file=path, hint="Write one on each line.")
    return list(entries.values())


def _text(cells: dict[str, Any], names: tuple[str, ...]) -> str:
    name = next((name for name in names if cells.get(name) not in (None, "")), None)
    if name and isinstance(cells[name], dict | list):
        raise CiagentError(f"{name!r} is not text", hint="Give one string.")
    return str(cells[name]).strip() if name else ""


def _records(path: Path) -> Iterator[tuple[int | None, object]]:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".xlsx"):
        yield from ((row.line, row.cells) for row in read_table(path, (*_QUESTION, *_ANSWER)))
    elif suffix in (".yaml", ".yml"):
        document = read_yaml(path)
        for number, record in enumerate(_listed(document.data)):
            yield document.line_of([number]), record
    elif suffix in (".json", ".jsonl", ".ndjson"):
        yield from _json_records(path)
    else:
        lines = _lines(read_text(path))
        is_list = all(_LIST_MARK.match(line) for _, line in lines)
        yield from ((n, _LIST_MARK.sub("", line) if is_list else line) for n, line in lines)


def _lines(text: str) -> list[tuple[int, str]]:
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    return [(number, line) for number, line in numbered if line and not _COMMENT.match(line)]


def _json_records(path: Path) -> list[tuple[int | None, object]]:
    """Read JSON or JSON Lines, whichever extension the file has."""
    lines = _lines(text := read_text(path))
    first = lines[0][1] if lines else ""
    has_more = len(lines) > 1 and first.endswith("}")
    if first.startswith("[") or (first and path.suffix.lower() == ".json" and not has_more):
        return [(None, record) for record in _listed(_parsed(text, path, 1))]
    return [(number, _parsed(line, path, number)) for number, line in lines]


def _parsed(text: str, path: Path, first_line: int) -> object:
    try:
        return json.loads(text, parse_float=str, parse_int=str)
    except (json.JSONDecodeError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = f"not valid JSON: {getattr(error, 'msg', 'it is nested too deeply')}"
        raise CiagentError(cause, file=path, line=line, hint="Fix the JSON on that line.") from None


def _listed(data: object) -> list[object]:
    """Return the records of a list, a wrapped list, one record, or a question-to-answer mapping."""
    if not isinstance(data, dict):
        return data if isinstance(data, list) else [data] * (data is not None)
    lists = [value for value in data.values() if isinstance(value, list)]
    if any(column_key(str(key)) in _QUESTION for key in data):
        return [data]
    return lists[0] if len(lists) == 1 else [{"query": q, "reference": a} for q, a in data.items()]


def draft_questions(kb: KnowledgeBase) -> list[Entry]:
    """Draft queries from a knowledge base: its FAQ headings, its tables, and TODOs for the rest.

    Documents and kinds of query alternate, so that a long document does not crowd out the others.
    """
    lookup = KbLookup(kb)
    first_blocks: dict[object, Block] = {}
    for path, block in kb.blocks:
        if tidy(block.text) != _heading_of(block):
            first_blocks.setdefault((path, block.headings), block)
    facts = [f for f in kb.facts if f.value.kind not in _NOT_ASKED_FOR]
    facts = [f for f in facts if tidy(f.block.text) != _heading_of(f.block)]
    from_cells = {fact: question for fact in facts if (question := _cell_question(fact, lookup))}
    blocks = defaultdict(set)
    for fact, question in from_cells.items():
        blocks[question].add((fact.path, fact.block))
    kinds: list[dict[str, list[Entry]]] = [defaultdict(list) for _ in range(3)]
    seen = set()
    for fact in facts:
        block, heading, reference = fact.block, _heading_of(fact.block), fact.passage
        is_first = first_blocks.get((fact.path, block.headings)) == block and not block.row_text
        if is_first and _ASKED_BY_A_USER.fullmatch(heading):
            kind, query, reference = 0, heading, tidy(block.text)
        elif fact in from_cells:
            kind, query = 1, from_cells[fact]
            if len(blocks[query]) > 1:  # several tables answer it, so say which one is meant
                query = f"{', '.join(map(tidy, block.headings)) or fact.path}: {query}"
        else:
            kind, query = 2, f"TODO: ask what this answers: {fact.passage}"
        if (key := question_key(query)) not in seen:
            seen.add(key)
            entry = {"query": query, "reference": reference, "description": f"From {fact.source}"}
            kinds[kind][fact.path].append(entry)
    return _interleave(_interleave(kind.values())[:_MAX_OF_A_KIND] for kind in kinds)


def _interleave(lists: Iterable[list[Entry]]) -> list[Entry]:
    return [entry for turn in zip_longest(*lists) for entry in turn if entry]


def _heading_of(block: Block) -> str:
    return tidy("".join(block.headings[-1:]))


def _cell_question(fact: KbFact, lookup: KbLookup) -> str | None:
    """Return the question that a table cell answers, if its labels make one that a user would ask.

    The cell must be little more than one value, and neither label may be a value itself.
    """
    block = fact.block
    subject, attribute = tidy(" ".join(block.row_key) or block.row), tidy(block.column)
    extra_words = len(tidy(block.text).split()) - len(fact.value.text.split())
    if extra_words > _MAX_EXTRA_WORDS or not (_is_label(subject) and _is_label(attribute)):
        return None
    if attribute.lower() in _VALUE_COLUMNS:  # a list of properties, whose subject is the title
        subject, attribute = tidy("".join(block.headings[:1])), subject
    elif lookup.names_in(attribute) and not lookup.names_in(subject):  # a column for each plan
        subject, attribute = attribute, subject
    words = (w.lower() if w.istitle() else w for w in attribute.replace("_", " ").split())
    attribute = " ".join(words)
    verb = "are" if re.search(r"[^su]s$", attribute) else "is"
    return f"What {verb} the {attribute} for {subject}?" if _is_label(subject) else None


def _is_label(text: str) -> bool:
    return text[:1].isalpha() and len(text.split()) <= _MAX_LABEL_WORDS
