"""Saving each audit in the store, and reading past audits back."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from ciagent.audit.flags import flags_to_repeat
from ciagent.audit.load import LoadedAudit
from ciagent.audit.options import AuditOptions
from ciagent.audit.result import Audit, AuditReport
from ciagent.audit.verdict import Verdict
from ciagent.core.errors import CiagentError
from ciagent.core.times import utc_now
from ciagent.store import Store
from ciagent.store.audit_history import add_audit, audit_report, audit_rows

# An audit is worth more than its record, so it does not wait long for a store that is held.
_MAX_WAIT_S = 5.0


@dataclass(frozen=True)
class PastAudit:
    """One row of the view `audits`, without its report."""

    audit_id: str
    audited_at: datetime
    judge: str
    verdict: Verdict
    source: str
    answers: int
    judges: list[dict[str, Any]]
    scope: dict[str, Any]


def save_audit(
    store: Store, report: AuditReport, loaded: LoadedAudit, options: AuditOptions
) -> None:
    judges = [
        {
            "judge": audit.judge,
            "criterion": audit.criterion,
            "level": audit.level,
            "verdict": audit.verdict,
            "scale": audit.judge_scale,
            "judge_id": found.judge.stored and found.judge.stored.judge_id,
            "identities": found.identities,
        }
        for audit, found in zip(report.judges or [report], loaded.judges, strict=True)
    ]
    scope = {
        "datasets": loaded.scope.datasets,
        "since": options.since,
        "sample": options.sample,
        "left_out": len(options.leave_out),
        "repeats": options.repeats,
        "plant": options.plant,
        "label_name": report.label_name,
        "label_files": options.label_files,
        "spec": options.spec_file and options.spec_file.path,
        "by": options.by,
        "flags": flags_to_repeat(options),
    }
    documents = {"judges": judges, "scope": scope, "report": report}
    row = {
        "audit_id": f"audit-{os.urandom(5).hex()}",
        "audited_at": utc_now(),
        "judge": report.title,
        "verdict": report.verdict,
        "source": report.source,
        "answers": report.answers_judged,
        **{k: msgspec.json.encode(data, enc_hook=str).decode() for k, data in documents.items()},
    }
    with store.write(wait_s=_MAX_WAIT_S) as db:
        add_audit(db, row)


def list_audits(store: Store, limit: int | None = None) -> list[PastAudit]:
    """The past audits, newest first."""
    if not store.exists():
        return []
    with store.read() as db:
        rows = audit_rows(db, "", limit)
    parsed = [
        row | {key: msgspec.json.decode(row[key]) for key in ("judges", "scope")} for row in rows
    ]
    return msgspec.convert(parsed, list[PastAudit])


def load_past_audit(store: Store, audit_id: str = "") -> Audit:
    """The audit whose id starts with `audit_id`, or else the newest. It holds no evidence."""
    with store.read() as db:
        rows = audit_rows(db, audit_id, 2 if audit_id else 1)
        if len(rows) != 1:
            problem = "several audits" if rows else "no audit"
            raise CiagentError(
                f"the store has {problem}"
                + (f" whose id starts with {audit_id!r}" if audit_id else ""),
                hint="`ciagent report audits` lists them, and `ciagent judge-audit` makes one.",
            )
        report = audit_report(db, rows[0]["audit_id"])
    return Audit(msgspec.json.decode(report, type=AuditReport))
