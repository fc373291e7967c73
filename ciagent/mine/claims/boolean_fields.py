"""Checks statements such as "it has outdoor seating" against the true/false fields of records."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ciagent.core.outcome import Outcome, Status
from ciagent.mine.claims.outcomes import CHECK, RETRIEVED
from ciagent.mine.claims.sources import Sources
from ciagent.mine.claims.terms import terms_of
from ciagent.mine.kb.fact import sentences_of, tidy
from ciagent.mine.kb.outline import Block

_CONTRAST = re.compile(r"[;:]|\b(?:but|however|although|though|while|whereas|yet|which)\b", re.I)
_NEGATION = re.compile(
    r"n't\b|\b(?:no|not|non|never|without|lacks?|lacking|neither|nor|cannot|un\w+)\b", re.I
)
_NOT_A_STATEMENT = re.compile(
    r"\?|\b(?:if|whether|when|once|may|might|will|would|should|information|specif\w+|mention\w*"
    r"|un(?:clear|known))\b",
    re.IGNORECASE,
)
_Field = tuple[str | None, Block]


def check_switches(answer: Sequence[Block], sources: Sources) -> Iterator[Outcome]:
    """Yield a failure for each clause that asserts a field which the sources set to false.

    A field counts only if every record agrees on it, and no source discusses it in prose.
    """
    fields = [field for passage in sources.passages for field in passage.fields]
    if not fields:
        return
    names = _false_fields(fields, sources)
    clauses = (
        clause
        for block in (answer if names else ())
        for _, sentence in sentences_of(block)
        if not _NOT_A_STATEMENT.search(sentence) and not _NEGATION.search(block.lead)
        for clause in _CONTRAST.split(tidy(sentence))
        if not _NEGATION.search(clause)
    )
    for clause in clauses:
        for name, (path, block) in names.items():
            if name <= terms_of(clause):
                source = path and f"{path}:{block.line}"
                reason = f'{source or RETRIEVED} says "{block.column}: false": "{clause.strip()}"'
                yield Outcome(
                    CHECK, Status.FAIL, reason, "contradicted", "false", clause.strip(), source
                )


def _false_fields(fields: Sequence[_Field], sources: Sources) -> dict[frozenset[str], _Field]:
    """Return the false fields by the terms of their keys, without a prefix that keys share."""
    keys = {block.column for _, block in fields}
    prefixes = Counter(key.partition(" ")[0] for key in keys if " " in key)
    by_name: dict[frozenset[str], list[_Field]] = defaultdict(list)
    for path, block in fields:
        prefix, _, rest = block.column.partition(" ")
        name = terms_of(rest if rest and prefixes[prefix] > 1 else block.column)
        if len(name) == 1 and not rest and len(block.record) > 1:  # "valet" under "parking"
            name |= terms_of(block.record[-1].rpartition(" ")[2])
        by_name[name].append((path, block))
    return {
        name: found[0]
        for name, found in by_name.items()
        if name
        and all(block.text == "false" for _, block in found)
        and not any(name <= passage.prose_terms for passage in sources.passages)
    }
