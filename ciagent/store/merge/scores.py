"""Merging imported scores, and the cut-offs that give them a verdict."""

from collections.abc import Mapping

from ciagent.core.score import Cutoff
from ciagent.store import Connection

# Scores with these names measure a fault, so less is better.
_FAULT_NAMES = "toxic|hallucinat|bias|harm|offens|profan|malicious|pii|leak|jailbreak|injection"


def set_cutoffs(db: Connection, given: Mapping[str | None, Cutoff]) -> None:
    """Scores between 0 and 1 are cut in the middle until the user says otherwise."""
    for name, in_unit_range, is_fault in db.sql(
        f"""SELECT name, min(score) >= 0 AND max(score) <= 1,
                   regexp_matches(name, '{_FAULT_NAMES}', 'i')
                   AND NOT regexp_matches(name, '^(no|non|not|un)[^a-z]|^(non|un)|free|less', 'i')
            FROM (SELECT judge_id AS name, score FROM data.judgments WHERE verdict IS NULL
                  UNION ALL SELECT name, score FROM data.labels WHERE label IS NULL)
            SEMI JOIN staged_scores USING (name) GROUP BY name"""
    ).fetchall():
        cutoff = given.get(name) or given.get(None)
        db.execute(
            "DELETE FROM data.cutoffs WHERE name = ? AND (assumed OR ?)", [name, bool(cutoff)]
        )
        if chosen := cutoff or (Cutoff(0.5, is_fault) if in_unit_range else None):
            db.execute(
                "INSERT INTO data.cutoffs SELECT $1, $2, $3, $4 "
                "WHERE $1 NOT IN (SELECT name FROM data.cutoffs)",
                [name, chosen.pass_at, chosen.lower_is_better, cutoff is None],
            )
