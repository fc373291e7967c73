"""The judgments that `trend` stores when it asks a judge again about a fixed set of answers."""

from collections.abc import Collection

from ciagent.store.connection import Store

RECHECK_SUFFIX = "#recheck"
"""Follows the answer's trace id. The `repeat` of such a judgment is the ordinal of its date."""


def past_rechecks(store: Store, judge_ids: Collection[str]) -> tuple[list[int], list[str]]:
    """The days on which these judges were asked again, and the answers that they were shown."""
    with store.read() as db:
        [(days, subjects)] = db.execute(
            """SELECT list(DISTINCT repeat), list(DISTINCT trace_id ORDER BY trace_id) FROM (
                   SELECT trace_id, judge_id, repeat FROM data.judgments
                   UNION ALL SELECT trace_id, judge_id, repeat FROM data.failed_calls
               ) WHERE ends_with(trace_id, ?) AND judge_id IN (SELECT unnest(?::VARCHAR[]))""",
            [RECHECK_SUFFIX, list(judge_ids)],
        ).fetchall()
    return days or [], [subject.removesuffix(RECHECK_SUFFIX) for subject in subjects or ()]
