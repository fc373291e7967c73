"""The answers that were drawn to be labelled, and the labels that are given in the UI."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import msgspec

from ciagent.core.scale import Rating, Scale, ScaleKind
from ciagent.core.times import utc_now
from ciagent.store.audit_items import AuditItems
from ciagent.store.duckdb_helpers import Connection, insert_rows
from ciagent.store.runs import Row, query_rows

_FROM_THE_UI = '{"source":"ui"}'
_MAX_WAITING = 500
_MAX_EARLIER = 50
_OF_TARGET = "about_answer AND name = $name AND criterion IS NOT DISTINCT FROM $criterion"
_LABEL_COLUMNS = """trace_id, name, criterion, rater, label, score, category, scale, reason,
                    labelled_at, stale"""


class LabelTarget(msgspec.Struct, frozen=True):
    """What a label rates, and on which scale."""

    name: str
    criterion: str | None = None
    scale: Scale = Scale()


@dataclass(frozen=True)
class GivenLabel:
    """A row of the view `labels`."""

    trace_id: str
    name: str
    criterion: str | None
    rater: str | None
    label: str | None
    score: float | None
    category: str | None
    scale: Scale
    reason: str | None
    labelled_at: datetime | None
    stale: bool

    @property
    def value(self) -> str:
        """What the rater chose: pass or fail, a score, or a category."""
        if self.scale.kind is ScaleKind.GRADED and self.score is not None:
            return f"{self.score:g}"
        is_category = self.scale.kind is not ScaleKind.BINARY and self.category
        return (self.category if is_category else self.label) or ""


def _given(rows: list[Row]) -> list[GivenLabel]:
    return msgspec.convert(rows, list[GivenLabel])


def answers_by_hash(db: Connection, sha256_prefix: str) -> list[str]:
    query = "SELECT trace_id FROM answers WHERE starts_with(sha256(trace_id), ?) LIMIT 2"
    return [trace_id for (trace_id,) in db.execute(query, [sha256_prefix]).fetchall()]


def label_queue(items: AuditItems, target: LabelTarget, rater: str) -> tuple[list[int], int, int]:
    """The drawn items: the rater's latest labelled ones, and then those that need a label.

    Also returns how many the rater has labelled, and how many are waiting. The order does not tell
    how an answer was judged, or why it was drawn.
    """
    query = f"""
        WITH current AS (
            FROM labels WHERE {_OF_TARGET} AND NOT stale AND label IS DISTINCT FROM 'error'
        ), votes AS (
            SELECT trace_id, count(*) AS size FROM current
            GROUP BY trace_id, coalesce(label, category)
            QUALIFY rank() OVER (PARTITION BY trace_id ORDER BY size DESC) = 1
        ), decided AS (
            SELECT trace_id FROM votes GROUP BY trace_id HAVING count(*) = 1
        ), own AS (
            SELECT trace_id, max(labelled_at) AS labelled_at FROM current
            WHERE rater = $rater AND attributes::VARCHAR = $source GROUP BY trace_id
        )
        SELECT n, labelled_at IS NOT NULL
        FROM (SELECT n, item_id AS trace_id FROM audited)
        SEMI JOIN (FROM draws WHERE drawn) USING (trace_id) LEFT JOIN own USING (trace_id)
        WHERE labelled_at IS NOT NULL OR trace_id NOT IN (FROM decided)
        ORDER BY labelled_at, md5(trace_id)
    """
    values = _key(target) | {"rater": rater, "source": _FROM_THE_UI}
    rows = items.db.execute(query, values).fetchall()
    done = [row for row, is_labelled in rows if is_labelled]
    waiting = [row for row, is_labelled in rows if not is_labelled]
    return [*done[-_MAX_EARLIER:], *waiting[:_MAX_WAITING]], len(done), len(waiting)


def labels_on(db: Connection, trace_ids: Iterable[str]) -> list[GivenLabel]:
    """Every rater's labels on the current text of these answers."""
    query = f"""
        SELECT {_LABEL_COLUMNS} FROM labels WHERE about_answer AND NOT stale
        AND trace_id IN (SELECT unnest(?::JSON::VARCHAR[])) ORDER BY name, criterion, rater
    """
    return _given(query_rows(db, query, [json.dumps(list(trace_ids))]))


def any_label(db: Connection, dataset: str, name: str) -> GivenLabel | None:
    """One of a dataset's labels with this name and no criterion. It shows their scale."""
    query = f"""
        SELECT {_LABEL_COLUMNS} FROM labels
        WHERE about_answer AND name = ? AND criterion IS NULL AND readable AND NOT stale
        AND trace_id IN (SELECT trace_id FROM answers WHERE coalesce(dataset, source) = ?) LIMIT 1
    """
    return next(iter(_given(query_rows(db, query, [name, dataset]))), None)


def own_labels(
    db: Connection, rater: str, start: int, limit: int
) -> tuple[int, list[tuple[GivenLabel, Row]]]:
    """How many labels a rater has given, and a page of them with their answers, newest first."""
    own = "labels SEMI JOIN answers USING (trace_id) WHERE about_answer AND rater = ?"
    [(total,)] = db.execute(f"SELECT count(*) FROM {own}", [rater]).fetchall()
    query = f"""
        SELECT {_LABEL_COLUMNS} FROM {own}
        ORDER BY labelled_at DESC NULLS LAST, trace_id, name, criterion LIMIT ? OFFSET ?
    """
    labels = _given(query_rows(db, query, [rater, limit, start]))
    texts = query_rows(
        db,
        """SELECT trace_id, coalesce(dataset, source) AS dataset, question, answer,
                  answer_a, answer_b
           FROM answers LEFT JOIN pairs USING (trace_id)
           WHERE trace_id IN (SELECT unnest(?::JSON::VARCHAR[]))""",
        [json.dumps([label.trace_id for label in labels])],
    )
    by_id = {row["trace_id"]: row for row in texts}
    return total, [(label, by_id[label.trace_id]) for label in labels]


def categories_beside(db: Connection, label: GivenLabel) -> list[str]:
    """The categories that raters, and the judges they are compared with, use in its dataset."""
    query = """
        SELECT DISTINCT category FROM (
            SELECT trace_id, criterion, category, scale FROM labels WHERE name = $name
            UNION ALL
            SELECT trace_id, criterion, category, scale FROM judgments
            WHERE $name IN (judge, 'label')
        ) JOIN answers USING (trace_id)
        WHERE criterion IS NOT DISTINCT FROM $criterion AND scale.kind = 'categories'
        AND category IS NOT NULL AND coalesce(dataset, source) IN (
            SELECT coalesce(dataset, source) FROM answers WHERE trace_id = $trace)
    """
    values = {"name": label.name, "criterion": label.criterion, "trace": label.trace_id}
    return [category for (category,) in db.execute(query, values).fetchall()]


def set_label(
    db: Connection,
    trace_id: str,
    target: LabelTarget,
    rater: str,
    rating: Rating | None,
    note: str = "",
) -> None:
    """Replace the rater's label on one answer. The rating None removes it."""
    db.execute(
        """DELETE FROM data.labels WHERE trace_id = $trace AND name = $name AND rater = $rater
           AND criterion IS NOT DISTINCT FROM $criterion AND session_id IS NULL
           AND (span_id IS NULL OR span_id IN (
               SELECT unnest(answer_span_ids) FROM data.traces WHERE trace_id = $trace))""",
        _key(target) | {"trace": trace_id, "rater": rater},
    )
    if rating is None:
        return
    row = _key(target) | {"trace_id": trace_id, "rater": rater, "reason": note or None}
    given: dict[str, object] = {"label": rating.verdict}
    if target.scale.kind is not ScaleKind.BINARY:
        given = {"score": rating.score, "category": rating.category, "scale": target.scale}
    now = utc_now()
    insert_rows(db, "data.labels", [row | given | {"labelled_at": now, "attributes": _FROM_THE_UI}])


def count_picked(items: AuditItems, name: str, criterion: str | None) -> int:
    """The items that were never drawn, and have labels only because somebody opened them."""
    query = f"""
        WITH picked AS (
            SELECT trace_id FROM data.labels WHERE name = $name AND attributes::VARCHAR = $source
            EXCEPT SELECT trace_id FROM draws WHERE drawn
        )
        SELECT count(*) FROM (
            SELECT trace_id FROM labels SEMI JOIN picked USING (trace_id)
            SEMI JOIN audited ON item_id = trace_id WHERE {_OF_TARGET} AND NOT stale
            GROUP BY trace_id HAVING bool_and(attributes::VARCHAR IS NOT DISTINCT FROM $source))
    """
    values = {"name": name, "criterion": criterion, "source": _FROM_THE_UI}
    return int(items.db.execute(query, values).fetchall()[0][0])


def _key(target: LabelTarget) -> dict[str, object]:
    return {"name": target.name, "criterion": target.criterion}
