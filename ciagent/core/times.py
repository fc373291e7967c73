"""The current time as the store keeps it, and times as users give them in options."""

import re
from datetime import UTC, datetime, timedelta

from ciagent.core.errors import CiagentError

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def utc_now() -> datetime:
    """The time in UTC, without a time zone, as in the store's TIMESTAMP columns."""
    return datetime.now(UTC).replace(tzinfo=None)


def parse_since(since: str) -> datetime:
    """The UTC time that `--since` names: a period before now, such as 7d, or a date."""
    now = datetime.now(UTC)
    hint = "Write 30m, 12h, 7d, 2w, or a past date such as 2026-01-31."
    try:
        if ago := re.fullmatch(r"(\d+)\s*([mhdw])", since):
            return now - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        time = datetime.fromisoformat(since)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise CiagentError(f"--since {since} is not a time", hint=hint) from None
    if time > now:
        raise CiagentError(f"--since {since} is in the future", hint=hint)
    return time
