"""The stored verdicts and labels of an audit's items, as arrays."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ciagent.core.outcome import Status
from ciagent.core.scale import Rating, Scale
from ciagent.store.audit import LEVEL_OF_FAILED_CALL
from ciagent.store.audit_items import AuditItems, Columns

_VERDICTS = f"""(
    SELECT subject_id AS item_id, repeat, verdict, score, category, readable, scale, stale, reason,
           coalesce(swapped, false) AS swapped, repeat_given, judged_at, attributes
    FROM judgments
    WHERE judge_id = $name AND level = $level AND criterion IS NOT DISTINCT FROM $criterion
    UNION ALL BY NAME
    SELECT concat_ws('/', trace_id, span_id) AS item_id, repeat, 'error' AS verdict, reason,
           false AS readable, false AS stale, coalesce(swapped, false) AS swapped
    FROM failed_calls WHERE judge_id = $name AND {LEVEL_OF_FAILED_CALL} = $level
)"""
_LABELS = """(
    SELECT subject_id AS item_id, label AS verdict, * FROM labels
    WHERE name = $name AND level = $level AND criterion IS NOT DISTINCT FROM $criterion
)"""
_STATE = """(CASE WHEN NOT readable THEN -3 WHEN verdict = 'error' THEN -2
                  WHEN verdict = 'pass' THEN 1 WHEN verdict = 'fail' THEN 0 ELSE -1 END)::TINYINT"""


class RatingState(IntEnum):
    UNREADABLE = -3
    UNEXPLAINED = -2
    """A score or category for which nobody gave a scale or a rule for passing."""
    ON_SCALE = -1
    """A value on a declared scale that has no rule for passing."""
    FAIL = 0
    PASS = 1


@dataclass(frozen=True)
class RatingRows:
    """Verdicts or labels in any order. Each array has one entry for each of them."""

    items: NDArray[np.int64]
    states: NDArray[np.int8]
    scores: NDArray[np.float64]
    """NaN where there is no score."""
    category_codes: NDArray[np.int64]
    """Indexes into `categories`, or -1."""
    sources: NDArray[Any]
    """For a verdict, whether the pair was swapped. For a label, the rater's name."""
    categories: tuple[str, ...] = ()
    scales: tuple[Scale, ...] = ()
    """The scales of the readable rows, the most common first."""

    @classmethod
    def of(cls, rows: Sequence[tuple[int, Rating | None, object]], scale: Scale) -> Self:
        """Build rows from (item, rating, source). The rating None is an unreadable one."""
        ratings = [rating or Rating() for _, rating, _ in rows]
        names = tuple(sorted({r.category for r in ratings if r.category is not None}))
        of_verdict = {Status.PASS: RatingState.PASS, Status.FAIL: RatingState.FAIL}
        states = [
            of_verdict.get(rating.verdict or Status.SKIP, RatingState.ON_SCALE)
            if rating
            else RatingState.UNREADABLE
            for _, rating, _ in rows
        ]
        return cls(
            np.array([item for item, _, _ in rows], np.int64),
            np.array(states, np.int8),
            np.array([rating.score for rating in ratings], float),
            np.array([-1 if r.category is None else names.index(r.category) for r in ratings], int),
            np.array([source for _, _, source in rows], object),
            names,
            (scale,) if rows else (),
        )

    def __getitem__(self, chosen: NDArray[Any]) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)[:5]})

    def __add__(self, other: Self) -> Self:
        names = tuple(sorted({*self.categories, *other.categories}))
        parts = [part.recoded(names) for part in (self, other) if len(part.items)] or [self]
        joined = {
            f.name: np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(self)[:5]
        }
        scales = tuple(dict.fromkeys(scale for part in parts for scale in part.scales))
        return replace(self, **joined, categories=names, scales=scales)

    def recoded(self, categories: tuple[str, ...]) -> Self:
        """The same rows, with their codes pointing into `categories`, which must hold them all."""
        if categories == self.categories:
            return self
        codes = np.array([*map(categories.index, self.categories), -1])[self.category_codes]
        return replace(self, category_codes=codes, categories=categories)


@dataclass(frozen=True)
class StoredVerdicts:
    rows: RatingRows
    stale: int
    """The number of verdicts that were left out because the answer's text has changed since."""
    copies: int
    """The number of repeats that were left out because they may be pasted copies of a row."""
    error_causes: list[tuple[int, str, int]]
    """For unreadable verdicts: the item, the cause, and how often it occurred."""
    contradictory: list[int]
    """The item of each reply whose score and verdict disagree."""


def read_verdicts(
    items: AuditItems, judge_id: str, criterion: str | None, repeats: int | None
) -> StoredVerdicts:
    """With `repeats`, only the first so many, whatever numbers a table gave them."""
    key = {"name": judge_id, "level": items.level.value, "criterion": criterion}
    extra = """swapped AS source, repeat, coalesce(repeat_given, true) AS repeat_given,
               coalesce((attributes ->> 'contradictory') = 'true', false) AS contradictory"""
    rows, found = _read(items, _VERDICTS, key, extra)
    kept = ~found["stale"]
    if repeats:
        kept &= np.isin(found["repeat"], np.unique(found["repeat"])[:repeats])
    copies = kept & ~found["repeat_given"] & (found["repeat"] > 1)
    if copies.any() and _repeats_differ(items, key):
        copies[:] = False
    kept &= ~copies
    causes = []
    if np.any(rows.states[kept] == RatingState.UNREADABLE):
        query = f"""
            SELECT n, coalesce(left(reason, 500), 'no verdict was recorded'), count(*)
            FROM {_VERDICTS} JOIN chosen USING (item_id)
            WHERE NOT readable AND NOT stale AND repeat <= $last GROUP BY ALL
        """
        causes = items.about_rows(query, None, **key, last=int(found["repeat"][kept].max()))
    return StoredVerdicts(
        rows if kept.all() else rows[kept],
        int(found["stale"].sum()),
        int(copies.sum()),
        causes,
        rows.items[kept & found["contradictory"]].tolist(),
    )


def _repeats_differ(items: AuditItems, key: dict[str, Any]) -> bool:
    """Whether any repeats differ in value, reason or time, which shows that calls were made."""
    query = f"""
        SELECT 1 FROM {_VERDICTS} JOIN chosen USING (item_id) WHERE readable AND NOT stale
        GROUP BY n, swapped
        HAVING count(DISTINCT hash(verdict, score, category, reason, judged_at)) > 1 LIMIT 1
    """
    return bool(items.about_rows(query, None, **key))


def label_names(items: AuditItems) -> list[tuple[str, str | None]]:
    """The names and criteria of the items' labels."""
    query = """
        SELECT DISTINCT name, criterion FROM labels SEMI JOIN audited ON item_id = subject_id
        WHERE level = ? ORDER BY ALL
    """
    return items.db.execute(query, [items.level.value]).fetchall()


def read_labels(items: AuditItems, name: str, criterion: str | None) -> tuple[RatingRows, int]:
    """The labels, and the number left out because the answer's text has changed since."""
    key = {"name": name, "level": items.level.value, "criterion": criterion}
    rows, found = _read(items, _LABELS, key, "coalesce(rater, '') AS source")
    return rows[~found["stale"]], int(found["stale"].sum())


def _read(
    items: AuditItems, source: str, key: dict[str, Any], extra: str
) -> tuple[RatingRows, Columns]:
    found = items.columns(
        f"""SELECT n, {_STATE} AS state, coalesce(score, 'NaN') AS score, stale, {extra},
                   if(readable AND NOT stale, hash(scale, category), 0) AS kind
            FROM {source} JOIN audited USING (item_id)""",
        key,
    )
    kinds, codes, counts = np.unique(found["kind"], return_inverse=True, return_counts=True)
    known = _look_up(items, source, key, set(kinds.tolist()) - {0})
    scales, categories = zip(
        *(known.get(k, (None, None)) for k in [*kinds.tolist(), 0]), strict=True
    )
    names = tuple(sorted({name for name in categories if name is not None}))
    category_codes = np.array([-1 if name is None else names.index(name) for name in categories])
    by_count = (scales[n] for n in np.argsort(-counts, kind="stable") if scales[n])
    columns = (found["n"], found["state"], found["score"], category_codes[codes], found["source"])
    return RatingRows(*columns, names, tuple(dict.fromkeys(by_count))), found


def _look_up(
    items: AuditItems, source: str, key: dict[str, Any], kinds: set[int]
) -> dict[int, tuple[Scale, str | None]]:
    """The scale and category behind each hash. They are too slow to fetch for a million rows."""
    query = f"""
        SELECT DISTINCT * FROM (
            SELECT hash(scale, category) AS kind, scale, category FROM {source}
            WHERE list_contains($kinds::JSON::UBIGINT[], kind) LIMIT 10000
        )
    """
    known: dict[int, tuple[Scale, str | None]] = {}
    while missing := kinds - known.keys():
        rows = items.db.execute(query, key | {"kinds": json.dumps(list(missing))}).fetchall()
        assert rows, "the hashes come from the same rows"
        known |= {kind: (Scale.from_stored(scale), category) for kind, scale, category in rows}
    return known


def judge_reasons(
    items: AuditItems, judge_id: str, criterion: str | None, rows: Iterable[int] | None
) -> dict[tuple[int, str | None], str]:
    """For each item and each verdict that the judge gave it, the first reason."""
    query = f"""
        SELECT n, verdict, arg_min(reason, (swapped, repeat))
        FROM {_VERDICTS} JOIN chosen USING (item_id)
        WHERE reason IS NOT NULL AND readable AND NOT stale GROUP BY ALL
    """
    key = {"name": judge_id, "level": items.level.value, "criterion": criterion}
    return {(row, verdict): reason for row, verdict, reason in items.about_rows(query, rows, **key)}


def label_reasons(
    items: AuditItems, name: str, criterion: str | None, rows: Iterable[int] | None
) -> dict[int, list[str]]:
    query = f"""
        SELECT n, list(reason ORDER BY rater) FROM {_LABELS} JOIN chosen USING (item_id)
        WHERE reason IS NOT NULL AND NOT stale GROUP BY n
    """
    key = {"name": name, "level": items.level.value, "criterion": criterion}
    return dict(items.about_rows(query, rows, **key))
