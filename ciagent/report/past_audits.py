"""The list of past audits on the console."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from ciagent.audit.history import PastAudit
from ciagent.report.terminal import excerpt

_MAX_ROWS = 30


def render_past_audits(audits: Sequence[PastAudit], console: Console) -> None:
    if not audits:
        console.print("The store holds no audit yet. Next: ciagent judge-audit")
        return
    table = Table("Audit", "When (UTC)", "Verdict", "Judge", "Answers", box=None, pad_edge=False)
    for audit in audits[:_MAX_ROWS]:
        answers = f"{audit.answers:,} of {excerpt(audit.source, 20)}"
        when = f"{audit.audited_at:%Y-%m-%d %H:%M}"
        table.add_row(audit.audit_id, when, audit.verdict, excerpt(audit.judge, 30), answers)
    console.print(table)
    if len(audits) > _MAX_ROWS:
        console.print(
            f"Showing the {_MAX_ROWS} newest of {len(audits):,}. Use --format json to see all."
        )
    console.print(f"\nNext: ciagent report {audits[0].audit_id}")
