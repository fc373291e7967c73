"""Finds the answers that people have labelled right or wrong."""

import json

from ciagent.core.scale import rates_conduct
from ciagent.store.duckdb_helpers import Connection


def find_agreed_labels(db: Connection) -> None:
    """Leaves `agreed_labels(trace_id, is_wrong)`, for the answers whose raters agree.

    Labels on conduct, such as toxicity, are left out: they say nothing about an answer's facts.
    """
    names = db.sql("SELECT DISTINCT coalesce(criterion, name) FROM labels").fetchall()
    db.execute(
        """CREATE OR REPLACE TEMP TABLE agreed_labels AS
           SELECT trace_id, bool_and(label = 'fail') AS is_wrong FROM labels
           WHERE about_answer AND NOT stale AND label IN ('pass', 'fail')
             AND NOT list_contains(?::JSON::VARCHAR[], coalesce(criterion, name))
           GROUP BY trace_id HAVING count(DISTINCT label) = 1""",
        [json.dumps([name for (name,) in names if rates_conduct(name)])],
    )
