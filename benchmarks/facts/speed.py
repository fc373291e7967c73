"""How long `mine-checks --yes` takes, from start to exit, as the knowledge base and the spec grow.

python benchmarks/facts/speed.py [DOCUMENTS...]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAGE = """---
title: {name}
---

The {name} is one of our {family} models. It is built to last, and our team is glad to help you
choose the right one. Read this page before you order, as the terms differ between products.

## Prices

| Plan | Price | Storage | Support |
| --- | --- | --- | --- |
| Starter | ${low} / month | {size} GB | Email |
| Premium | ${high} / month | {large} GB | Phone and email |

## Delivery and returns

Delivery of the {name} takes {days}-{later} business days. You can return the {name} within {window}
days, as long as it is unused and in its box. We charge a restocking fee of {fee}% on opened items.

- The warranty of the {name} lasts {years} years.
- Write to {slug}@example.com, or see [the guide](https://example.com/{slug}).

## Care

Keep it dry and away from heat, and clean it with a soft cloth. If something seems wrong, stop
using it and tell us what happened, so that we can find the cause. Spare parts are kept in stock
for as long as the model is sold, and repairs are done in our own workshop by trained staff.
"""
QUERIES = [
    ("How long is the warranty of the {name}?", "The warranty lasts {years} years."),
    ("How long do I have to return the {name}?", "You have {window} days. The fee is {fee}%."),
    ("How long does delivery of the {name} take?", "It takes {days} to {later} business days."),
    ("How much is Premium for the {name}?", "Premium is ${high} a month, and Starter is ${low}."),
]


def product(number):
    rng = random.Random(number)
    name = "".join(rng.choice("bdfgklmnprtvz") + rng.choice("aiou") for _ in range(5)).title()
    days, low, size = rng.randint(2, 5), rng.randint(3, 19), rng.randint(2, 50)
    return {
        "name": name,
        "slug": name.lower(),
        "family": rng.choice(["home", "office", "travel"]),
        "low": low,
        "high": low * 4,
        "size": size,
        "large": size * 10,
        "fee": rng.randint(5, 25),
        "days": days,
        "later": days + 3,
        "window": rng.randint(14, 90),
        "years": rng.randint(2, 9),
    }


def measure(documents):
    with tempfile.TemporaryDirectory() as folder:
        kb = Path(folder, "kb")
        kb.mkdir()
        products = [product(number) for number in range(documents)]
        size = sum((kb / f"{p['slug']}.md").write_text(PAGE.format(**p)) for p in products)
        lines = ["agent: shop", "queries:"]
        for number, asked in enumerate(products[::2]):
            query, reference = (text.format(**asked) for text in QUERIES[number % len(QUERIES)])
            lines += [f"  - query: {query}", f"    reference: {reference}"]
        Path(folder, "ciagent_spec.yaml").write_text("\n".join(lines) + "\n")
        command = [sys.executable, "-m", "ciagent", "mine-checks", "--yes", "--format", "json"]
        started, used = time.perf_counter(), sum(os.times()[2:4])
        run = subprocess.run(command, cwd=folder, capture_output=True, check=True)
        seconds, used = time.perf_counter() - started, sum(os.times()[2:4]) - used
    report = json.loads(run.stdout)
    print(
        f"{documents:,} documents ({size / 1e6:.1f} MB, {report['kb']['facts']:,} facts), "
        f"{report['summary']['queries']:,} queries: {seconds:.1f} s ({used:.1f} s of CPU), "
        f"{report['summary']['written']:,} checks written, {len(report['kb_conflicts'])} conflicts"
    )


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (1000, 2000, 4000)):
        measure(count)
