"""Reads every document of a knowledge base, and lists the files that it could not read."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ciagent.checks.facts import Value, likeness, states
from ciagent.checks.facts.find import find_written
from ciagent.checks.facts.plain_text import plain_text
from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_text
from ciagent.mine.kb.data import IS_A_SPEC, read_rows, read_tree
from ciagent.mine.kb.fact import KbFact, facts_in, tidy
from ciagent.mine.kb.outline import Block, Outline
from ciagent.mine.kb.pages import read_docx, read_pdf, read_plain

if TYPE_CHECKING:
    from ciagent.mine.kb.index import FactIndex


@dataclass(frozen=True, slots=True)
class SkippedDocument:
    path: str
    cause: str
    unreadable: bool
    """False for a file that is no document, such as an image."""


@dataclass(frozen=True, eq=False)
class KnowledgeBase:
    root: Path
    documents: list[str]
    facts: list[KbFact]
    blocks: list[tuple[str, Block]]
    """All the text, as pairs of a document's path and a block."""
    skipped: list[SkippedDocument]

    @cached_property
    def index(self) -> "FactIndex":
        from ciagent.mine.kb.index import FactIndex

        return FactIndex(self.facts)

    def neighbour(self, value: Value, near: str = "") -> KbFact | None:
        """Return another value of the same kind, which an agent could mistake for `value`.

        `near` is the question. For "$20" and "How much is Pro?" this is the price of another plan;
        pass its `.value.text` to `ciagent.checks.facts.variants.replace_value`.
        """
        ranking = self.index.search({near: 1})
        own = next(iter(ranking.stating(value)), None)
        if own:  # search beside the true fact, so that other plans' values rank first
            ranking = self.index.search({_surroundings(own.fact): 1})
        others = [match.fact for match in ranking.differing(value)] or self.facts
        alike = (
            fact
            for fact in others
            if fact.value.kind is value.kind
            and likeness(fact.value, value)
            and not (states(fact.value, value) or states(value, fact.value))
        )
        return max(alike, key=lambda fact: likeness(fact.value, value), default=None)

    def find_phrase(self, phrase: str) -> KbFact | None:
        """Return the first place where a phrase such as "store credit" appears."""
        first_word = "".join(phrase.lower().split()[:1])
        for path, block in self.blocks:
            if first_word in block.text.lower():
                for value in find_written(plain_text(block.text), phrase):
                    line = block.line + block.text.count("\n", 0, value.start)
                    words = tidy(block.text[max(0, value.start - 100) : value.end + 100])
                    return KbFact(path, line, value, words, words, block)
        return None

    def summary(self) -> dict[str, object]:
        return {
            "path": str(self.root),
            "documents": len(self.documents),
            "facts": len(self.facts),
            "skipped": [{"path": file.path, "cause": file.cause} for file in self.skipped],
        }


def _surroundings(fact: KbFact) -> str:
    block = fact.block
    return f"{block.column if block.row else fact.clause} {' '.join(block.headings)} {fact.path}"


def read_kb(path: str | os.PathLike[str]) -> KnowledgeBase:
    """Read a folder, or one file. Raises CiagentError if no document can be read."""
    root = Path(path).expanduser()
    if not root.exists():
        raise CiagentError(
            "the knowledge base does not exist", file=root, hint="Name its folder with --kb."
        )
    kb = KnowledgeBase(root, [], [], [], [])
    for file in _files(root, kb.skipped) if root.is_dir() else [root]:
        name = file.relative_to(root).as_posix() if root.is_dir() else file.name
        name = name.encode("utf-8", "replace").decode()
        read = _READERS.get(file.suffix.lower())
        if read is None or not file.is_file():
            cause = "not a regular file" if read else "not a format that is read"
            kb.skipped.append(SkippedDocument(name, cause, unreadable=read is not None))
            continue
        try:
            outline = read(file)
        except CiagentError as error:
            where = f"line {error.line}: " if error.line else ""
            kb.skipped.append(
                SkippedDocument(name, f"{where}{error.cause}", error.cause != IS_A_SPEC)
            )
        except RecursionError:
            kb.skipped.append(SkippedDocument(name, "nested too deeply", unreadable=True))
        else:
            kb.documents.append(name)
            kb.blocks.extend((name, block) for block in outline.blocks)
            kb.facts.extend(fact for block in outline.blocks for fact in facts_in(name, block))
    if not kb.documents:
        listed = "; ".join(f"{file.path}: {file.cause}" for file in kb.skipped[:3])
        raise CiagentError(
            "the knowledge base has no readable document" + (f" ({listed})" if listed else ""),
            file=root,
            hint=f"Supported file types: {' '.join(_READERS)}.",
        )
    return kb


def facts_in_text(name: str, text: str) -> list[KbFact]:
    """Return the facts of a text that is not in a file, such as a retrieved passage."""
    return [fact for block in _markdown(text).blocks for fact in facts_in(name, block)]


def kb_from_texts(name: str, texts: Sequence[str]) -> KnowledgeBase:
    """Return a knowledge base of one document, `name`, whose line N is the Nth of `texts`."""
    blocks = [
        (name, replace(block, line=line, text=block.text.replace("\n", " ")))
        for line, text in enumerate(texts, 1)
        for block in _markdown(text).blocks
    ]
    facts = [fact for _, block in blocks for fact in facts_in(name, block)]
    return KnowledgeBase(Path(), [name], facts, blocks, [])


def _files(root: Path, skipped: list[SkippedDocument]) -> Iterator[Path]:
    def note(error: OSError) -> None:
        name = Path(error.filename).relative_to(root).as_posix()
        skipped.append(
            SkippedDocument(name, f"cannot be read: {error.strerror}".lower(), unreadable=True)
        )

    seen = set()
    for folder, folders, files in os.walk(root, onerror=note, followlinks=True):
        real = Path(folder).resolve()
        if real in seen:  # a link back to a folder above
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        yield from (Path(folder, name) for name in sorted(files) if not _is_hidden(name))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("node_modules", "__pycache__", "__MACOSX")


def _markdown(text: str) -> Outline:
    from ciagent.mine.kb.markdown import read_markdown

    return read_markdown(text)


def _html(path: Path) -> Outline:
    from ciagent.mine.kb.html import read_html

    return read_html(read_text(path))


_READERS: dict[str, Callable[[Path], Outline]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), lambda path: _markdown(read_text(path))),
    **dict.fromkeys((".txt", ".text", ".rst"), lambda path: read_plain(read_text(path))),
    **dict.fromkeys((".html", ".htm"), _html),
    **dict.fromkeys((".csv", ".tsv", ".xlsx"), read_rows),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".yaml", ".yml"), read_tree),
    ".pdf": read_pdf,
    ".docx": read_docx,
}


def usual_kb(folder: Path) -> Path | None:
    names = ("kb", "knowledge_base", "knowledge-base", "knowledge")
    return next(filter(Path.is_dir, (folder / name for name in names)), None)
