import json
from pathlib import Path

import pytest

PLANS = """\
# Plans

| Plan  | Price       | Storage |
| ----- | ----------- | ------- |
| Hobby | $5 / month  | 10 GB   |
| Pro   | $20 / month | 100 GB  |

The Pro plan includes $20 of usage credit.
"""
POLICY = """\
# Returns

Returns are accepted within 30 days of delivery. Refunds go out as store credit.

# Shipping

Standard shipping costs $6.50 per order. Express shipping costs $15 per order.

# Privacy

Server logs are deleted after 30 days.
"""


@pytest.fixture
def shop():
    """Writes a knowledge base, and returns a function that writes a spec of these queries."""
    Path("kb").mkdir()
    Path("kb/plans.md").write_text(PLANS)
    Path("kb/policy.md").write_text(POLICY)

    def write_spec(*queries):
        entries = [
            dict(zip(("query", "reference", "correctness"), query, strict=False))
            for query in queries
        ]
        lines = "".join(f"  - {json.dumps(entry)}  # kept\n" for entry in entries)
        Path("ciagent_spec.yaml").write_text(f"agent: shop\nqueries:\n{lines}")
        return Path("ciagent_spec.yaml")

    return write_spec
