"""Queries for a new spec, from the user's list or from a knowledge base."""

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

Entry = dict[str, Any]
"""A query as a spec writes it."""

_QUESTION = ("query", "question", "input", "prompt")
_ANSWER = ("reference", "answer", "expected", "expected_answer", "output")
_COMMENT = re.compile(r"#+ ")
_LIST_MARK = re.compile(r"^([-*•]|\d+[.)])\s+")
_MOST_OF_A_KIND = 40
_LONGEST_LABEL = 6
# Unlike "Want to know more?", which the page asks its reader.
_ASKED_BY_A_USER = re.compile(
    r"(.*[.,] )?(how|wh\w+|can|could|do|does|is|are|am|will|should|may|must) (\S+ )+\S+\?", re.I
)


def read_questions(path: Path) -> list[Entry]:
    """One question a line; or a table, JSON or YAML of questions, with or without answers."""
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
                raise CiagentError("an answer without a question", hint="Add one, or remove it.")
        except CiagentError as error:
            cause = error.cause if line else f"entry {number:,}: {error.cause}"
            raise CiagentError(cause, file=path, line=line, hint=error.hint) from None
        if question:
            entry = entries.setdefault(question_key(question), {"query": question})
            entry |= {"reference": answer} if answer and "reference" not in entry else {}
    if not entries:
        raise CiagentError("it holds no question", file=path, hint="Write one on each line.")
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
    """One document or one on each line, whichever ending the file was given."""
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
        raise CiagentError(cause, file=path, line=line, hint="Mend that line.") from None


def _listed(data: object) -> list[object]:
    """A list, a mapping that wraps one, a single record, or a mapping from question to answer."""
    if not isinstance(data, dict):
        return data if isinstance(data, list) else [data] * (data is not None)
    lists = [value for value in data.values() if isinstance(value, list)]
    if any(column_key(str(key)) in _QUESTION for key in data):
        return [data]
    return lists[0] if len(lists) == 1 else [{"query": q, "reference": a} for q, a in data.items()]


def draft_questions(kb: KnowledgeBase) -> list[Entry]:
    """The questions that it asks itself, those that its tables answer, and TODOs for other facts.

    The documents and the kinds take turns, so that a long one does not crowd out the others.
    """
    ranks: list[dict[str, list[Entry]]] = [defaultdict(list) for _ in range(3)]
    seen = set()
    openings: dict[object, Block] = {}
    for path, block in kb.blocks:
        if tidy(block.text) != tidy("".join(block.headings[-1:])):
            openings.setdefault((path, block.headings), block)
    for fact in kb.facts:
        rank, entry = _draft(fact, openings.get((fact.path, fact.block.headings)) == fact.block)
        if entry and (key := question_key(entry["query"])) not in seen:
            seen.add(key)
            ranks[rank][fact.path].append(entry | {"description": f"From {fact.source}"})
    return _in_turns(_in_turns(rank.values())[:_MOST_OF_A_KIND] for rank in ranks)


def _in_turns(lists: Iterable[list[Entry]]) -> list[Entry]:
    return [entry for turn in zip_longest(*lists) for entry in turn if entry]


def _draft(fact: KbFact, opens_section: bool) -> tuple[int, Entry | None]:
    block, heading = fact.block, tidy("".join(fact.block.headings[-1:]))
    if (
        fact.value.kind in (ValueKind.NAME, ValueKind.URL, ValueKind.NUMBER)
        or tidy(block.text) == heading
    ):
        return 0, None
    row, column = tidy(block.row), tidy(block.column)
    if row and column and max(len(row.split()), len(column.split())) <= _LONGEST_LABEL:
        return 1, {"query": f'What is the "{column}" for {row}?', "reference": fact.passage}
    if _ASKED_BY_A_USER.fullmatch(heading) and opens_section and not block.row_text:
        return 0, {"query": heading, "reference": tidy(block.text)}
    return 2, {"query": f"TODO: ask what this answers: {fact.passage}", "reference": fact.passage}
