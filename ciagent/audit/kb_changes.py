"""Finds the lines that checks quote and that the knowledge base no longer has."""

import re
from collections.abc import Iterable, Mapping

from ciagent.core.outcome import Outcome
from ciagent.core.spec.load import SpecFile
from ciagent.mine import Staleness, find_stale
from ciagent.mine.kb import KnowledgeBase
from ciagent.store import Store
from ciagent.store.passages import ChangedLines, passages_read_from


def stale_checks(spec_file: SpecFile | None, kb: KnowledgeBase) -> Staleness:
    """What `mine-checks --check` finds. A spec without mined checks has no stale ones."""
    if spec_file and has_mined_checks(spec_file):
        return find_stale(spec_file, kb)
    return Staleness(kb, [], 0)


def has_mined_checks(spec_file: SpecFile) -> bool:
    queries = spec_file.spec.queries
    return any(fact.source for q in queries if q.correctness for fact in q.correctness.facts)


def changed_lines(store: Store, staleness: Staleness, failures: Iterable[Outcome]) -> ChangedLines:
    """The changed lines that the spec's checks quote, and those that these failures quote."""
    kb = staleness.kb
    changed: ChangedLines = {
        (each.check.source or "", each.check.value): each.now.passage if each.now else None
        for each in staleness.stale
    }
    of_spec = {(checked.check.source, checked.check.value) for checked in staleness.checks}
    cited = {(o.source, o.expected) for o in failures if o.source and o.expected} - of_spec
    if not cited:
        return changed
    with store.read() as db:
        earlier = passages_read_from(db, str(kb.root.resolve()))
    current = {(fact.path, fact.passage) for fact in kb.facts}
    on_line = {fact.source: fact.passage for fact in kb.facts}
    texts, unreadable = _texts(kb), {file.path for file in kb.skipped}
    for source, value in cited:
        path = source.rpartition(":")[0]
        if (source, value) in earlier:
            is_gone = path not in unreadable and (path, earlier[source, value]) not in current
        else:  # the source may be a retrieved document that is not in the knowledge base
            is_gone = path in texts and _letters_and_digits(value) not in texts[path]
        if is_gone:
            changed[source, value] = on_line.get(source)
    return changed


def _texts(kb: KnowledgeBase) -> Mapping[str, str]:
    parts: dict[str, list[str]] = {}
    for path, block in kb.blocks:
        parts.setdefault(path, []).append(block.text)
    return {path: _letters_and_digits("".join(texts)) for path, texts in parts.items()}


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
