"""Converts judgments to and from the rows that the store keeps."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from ciagent.core.outcome import Status
from ciagent.judge.base import Criterion, JudgeCall, Judgment, identity_of
from ciagent.store.journal import timestamp_now
from ciagent.store.judgments import CallKey

_SESSION_PREFIX = "session:"


def judge_row(judge_id: str, call: JudgeCall) -> dict[str, Any]:
    identity = json.dumps(identity_of(call.judge, call.case.criterion))
    return {"judge_id": judge_id, "name": call.judge.name, "identity": identity}


def failure_row(key: CallKey, reason: str | None) -> dict[str, Any]:
    return {**key._asdict(), "reason": reason, "failed_at": timestamp_now()}


def judgment_row(
    key: CallKey, content_hash: str, call: JudgeCall, judgment: Judgment
) -> dict[str, Any]:
    case, scale = call.case, call.case.criterion.rating_scale
    on_session = key.trace_id.startswith(_SESSION_PREFIX)
    on_answer = not on_session and key.span_id is None and case.answer_b is None
    answer_hash = hashlib.md5(case.answer.encode(errors="replace"), usedforsecurity=False)
    return {
        **key._asdict(),
        "session_id": key.trace_id.removeprefix(_SESSION_PREFIX) if on_session else None,
        "content_hash": content_hash,
        "answer_hash": answer_hash.hexdigest() if on_answer else None,
        "judged_at": timestamp_now(),
        # On a scale, the verdict follows from the cut-off, which the user may change later.
        "verdict": None if scale and judgment.verdict is not Status.ERROR else judgment.verdict,
        "scale": scale.to_stored() if scale else None,
        "score": judgment.score,
        "category": judgment.category,
        "reason": judgment.reason,
        "reply": judgment.reply,
        "attributes": '{"contradictory": true}' if judgment.contradictory else None,
        "input_tokens": judgment.input_tokens,
        "output_tokens": judgment.output_tokens,
        "cost_usd": judgment.cost_usd,
    }


def stored_judgment(columns: Mapping[str, Any], criterion: Criterion) -> Judgment:
    """Return a stored judgment without its usage, because replaying it costs nothing."""
    verdict = columns["verdict"] and Status(columns["verdict"])
    if verdict is None and criterion.rating_scale:
        verdict = criterion.rating_scale.verdict(columns["score"], columns["category"])
    return Judgment(
        verdict or Status.SKIP,
        columns["reason"],
        columns["score"],
        columns["reply"],
        contradictory="contradictory" in (columns["attributes"] or ""),
        category=columns["category"],
    )
