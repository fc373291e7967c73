"""What the store says of given traces, for a page that shows them."""

from collections import defaultdict
from collections.abc import Sequence

from ciagent.jsontext import json_text
from ciagent.outcome import Outcome, Status
from ciagent.store.connection import Connection, sql_literal


def _among(trace_ids: Sequence[str]) -> str:
    return f"trace_id IN (SELECT unnest({sql_literal(json_text(trace_ids))}::JSON::VARCHAR[]))"


def screen_failures(db: Connection, trace_ids: Sequence[str]) -> dict[str, list[Outcome]]:
    """What `mine-checks --traces` found wrong with each."""
    found = defaultdict(list)
    for trace_id, check, *details in db.execute(f"""
        SELECT trace_id, check_name, reason, cause, expected, found, source FROM outcomes
        WHERE origin = 'screen' AND status = 'fail' AND {_among(trace_ids)} ORDER BY ALL
    """).fetchall():
        found[trace_id].append(Outcome(check, Status.FAIL, *details))
    return found


def judge_reasons(
    db: Connection, judge: str, trace_ids: Sequence[str]
) -> dict[tuple[str, str], str]:
    """The first reason for each verdict, where the name leaves no doubt which judge gave it."""
    rows = db.execute(f"""
        SELECT trace_id, verdict, arg_min(reason, repeat) FROM (
            FROM judgments WHERE about_answer AND {_among(trace_ids)}
            AND {sql_literal(judge)} IN (judge, concat(judge, '@', judge_id[:8]))
            QUALIFY count(DISTINCT judge_id) OVER (PARTITION BY trace_id) = 1
        ) WHERE reason IS NOT NULL GROUP BY ALL
    """).fetchall()
    return {(trace_id, verdict): reason for trace_id, verdict, reason in rows}
