"""Timestamps as people and spreadsheets write them."""

import re
import warnings
from contextlib import suppress
from datetime import datetime
from typing import Any

from ciagent import CiagentError
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.importer import SHAPE_ERRORS

_SERIAL_OF_1970 = 25_569
_EARLIEST_EPOCH_S = 10**8


def read_time(cell: Any) -> int | None:
    """Microseconds since 1970, or None if the cell is unreadable or could mean several times."""
    serial = None if isinstance(cell, bool) else fields.number(cell)
    if serial is not None and serial < _EARLIEST_EPOCH_S:  # a spreadsheet's count of days
        in_range = _SERIAL_OF_1970 < serial < 3 * _SERIAL_OF_1970
        return round((serial - _SERIAL_OF_1970) * 86_400) * 10**6 if in_range else None
    with suppress(CiagentError, *SHAPE_ERRORS):
        return fields.microseconds(cell)
    from dateutil.parser import parse

    spelled = str(cell)[:60]
    # The cell is parsed under two sets of defaults. If the results differ, it is ambiguous.
    swappable = not re.match(r"\s*\d{4}", spelled)
    readings = ((False, datetime(2000, 1, 1)), (swappable, datetime(2004, 3, 2)))
    with suppress(*SHAPE_ERRORS), warnings.catch_warnings(action="ignore"):
        one, other = (parse(spelled, dayfirst=first, default=rest) for first, rest in readings)
        if re.match(r"\s*\d\d?\.\d", spelled):  # dots put the day first
            return fields.microseconds(other)
        return fields.microseconds(one) if one == other else None
    return None
