"""Merging imported scores, and the scales and cut-offs that go by their names."""

from collections.abc import Callable
from dataclasses import dataclass

from ciagent.core.scale import YES_OR_NO, Scale
from ciagent.store import Connection
from ciagent.store.merge.scripts import run_script

_MAX_CATEGORIES_LISTED = 8


@dataclass(frozen=True)
class ScoreColumn:
    """A summary of all the scores with one name that have no scale of their own."""

    name: str
    low: float | None
    """The smallest number among the scores that hold no verdict, if there is one."""
    high: float | None
    only_0_and_1: bool
    has_yes_or_no: bool
    other_categories: list[str]
    """The first few categories that say neither pass nor fail, and come without a number."""
    categories: list[str]
    lower_is_better: bool | None
    """The direction that the source gave."""
    stored_scale: Scale | None
    declared: bool
    """True if the user declared the kind or the range of `stored_scale`."""


ChooseScale = Callable[[ScoreColumn], tuple[Scale, bool]]
"""Returns the scale of a column, and whether the user declared it."""


@dataclass(frozen=True)
class ScoreFindings:
    """What the user should be told about the scores of an import."""

    columns: list[tuple[ScoreColumn, Scale, bool]]
    """Each column, with what `ChooseScale` returned for it."""
    names: set[str]
    """The names and criteria of all imported scores."""
    unreadable: int
    unknown_words: list[str]
    """The most common values among the unreadable scores."""
    without_trace: int
    files_with_binary_labels: list[str]
    """Files whose labels were read as pass and fail, although the judge's scale goes above 1."""


def merge_scores(
    db: Connection, choose_scale: ChooseScale, labels_have_own_scale: bool
) -> ScoreFindings:
    """Leaves `judgment_changes` and `label_changes`."""
    run_script(db, "stage_scores")
    binary_files = []
    if not labels_have_own_scale:
        run_script(db, "find_binary_labels")
        query = "SELECT DISTINCT file FROM binary_label_columns WHERE worth_a_note ORDER BY 1"
        binary_files = [file for (file,) in db.sql(query).fetchall()]
    columns = [(column, *choose_scale(column)) for column in _score_columns(db)]
    for column, scale, declared in columns:
        _save_scale(db, column.name, scale, declared)
    for script in ("reject_off_scale", "merge_judgments", "stage_labels"):
        run_script(db, script)
    run_script(db, "merge_labels", arriving="latest_labels", changes="label_changes")
    _apply_pass_values(db, [column.name for column, scale, _ in columns if scale.pass_values])
    [(names, unreadable, words, without_trace)] = db.execute(
        """SELECT list_concat(list(DISTINCT name), list(DISTINCT criterion)),
                  count(*) FILTER (verdict = 'error'),
                  approx_top_k(category, ?) FILTER (verdict = 'error'),
                  count(*) FILTER (lacks_trace)
           FROM staged_scores""",
        [_MAX_CATEGORIES_LISTED],
    ).fetchall()
    return ScoreFindings(columns, set(names), unreadable, words or [], without_trace, binary_files)


def _score_columns(db: Connection) -> list[ScoreColumn]:
    rows = db.execute(
        """WITH arriving AS (
               SELECT name, verdict, score, category, lower_is_better FROM staged_scores
               WHERE scale IS NULL
                 AND (verdict IS NULL OR (verdict <> 'error' AND category IS NOT NULL))
           ), stored AS (
               SELECT judge_id AS name, verdict, score, category FROM data.judgments
               WHERE scale IS NULL
               UNION ALL SELECT name, label, score, category FROM data.labels WHERE scale IS NULL
           ), summaries AS (
               SELECT name, min(score) FILTER (verdict IS NULL),
                      max(score) FILTER (verdict IS NULL),
                      coalesce(bool_and(score IN (0, 1)) FILTER (verdict IS NULL), true),
                      count(*) FILTER (list_contains($1, category)) > 0,
                      coalesce(list_sort(list(DISTINCT category) FILTER (
                          verdict IS NULL AND score IS NULL AND NOT list_contains($1, category)
                      ))[:$2], []),
                      list_distinct(list(DISTINCT category)), mode(lower_is_better)
               FROM (FROM arriving UNION ALL BY NAME FROM stored SEMI JOIN arriving USING (name))
               GROUP BY name
           )
           SELECT summaries.*, rule.scale, coalesce(rule.declared, false)
           FROM summaries LEFT JOIN data.named_scales USING (name) ORDER BY name""",
        [list(YES_OR_NO), _MAX_CATEGORIES_LISTED],
    ).fetchall()
    return [
        ScoreColumn(*summary, scale and Scale.from_stored(scale), declared)  # type: ignore[call-arg]
        for *summary, scale, declared in rows
    ]


def _save_scale(db: Connection, name: str, scale: Scale, declared: bool) -> None:
    for table in ("scales", "cutoffs"):
        db.execute(f"DELETE FROM data.{table} WHERE name = ?", [name])
    db.execute(
        "INSERT INTO data.scales VALUES (?, ?, ?, ?, ?, ?)",
        [name, scale.kind.value, scale.low, scale.high, list(scale.pass_values), declared],
    )
    if scale.pass_at is not None:
        db.execute(
            "INSERT INTO data.cutoffs VALUES (?, ?, ?, ?)",
            [name, scale.pass_at, scale.lower_is_better, scale.assumed],
        )


def _apply_pass_values(db: Connection, names: list[str]) -> None:
    """The user's list of passing categories also overrides words such as "correct"."""
    if not names:
        return
    for table, name, verdict in (("judgments", "judge_id", "verdict"), ("labels", "name", "label")):
        db.execute(
            f"UPDATE data.{table} SET {verdict} = NULL WHERE list_contains(?, {name}) "
            f"AND scale IS NULL AND category IS NOT NULL AND {verdict} IN ('pass', 'fail')",
            [names],
        )
