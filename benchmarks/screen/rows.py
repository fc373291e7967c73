"""The screen's speed rows. Every screening is checked against the number of wrong answers."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.harness import CIAGENT, Bench, Figure, Run, Unmeasured, compare

ANSWERS = 20_000
PRICE_LIST_BYTES = 100_000
_SCREEN = [*CIAGENT, "mine-checks", "--traces", "--kb", "kb", "--format", "json"]


def stored_answers(bench: Bench):
    count = bench.scaled(ANSWERS)
    added = max(count // 100, 1)
    bench.run([sys.executable, Path(__file__).with_name("make_answers.py"), ".", count + added])
    with (bench.folder / "traces.jsonl").open() as traces:
        for name, size in (("first.jsonl", count), ("added.jsonl", added)):
            with (bench.folder / name).open("w") as part:
                part.writelines(next(traces) for _ in range(size))

    def import_all() -> Run:
        shutil.rmtree(bench.folder / ".ciagent", ignore_errors=True)
        return bench.run([*CIAGENT, "import", "first.jsonl"])

    def add_and_screen() -> Run:
        bench.run([*CIAGENT, "import", "added.jsonl"])
        return _screen(bench, (count + added) // 10)

    imported, full, again = bench.alternate(
        import_all, lambda: _screen(bench, count // 10), add_and_screen
    )
    yield compare(f"Screen {count:,} answers", full, "importing them", imported, must=5, aim=2)
    gigabytes = full.peak_bytes / 10**9
    yield Figure("Its peak memory", f"{gigabytes:.2f} GB", "", gigabytes, 1, 0.5, " GB")
    yield compare("Screen again after adding 1%", again, "in full", full, must=0.15, aim=0.05)


def price_list(bench: Bench):
    """One answer that repeats a long price list, with one wrong price."""
    folder = bench.folder / "price-list"
    (folder / "kb").mkdir(parents=True)
    size = bench.scaled(PRICE_LIST_BYTES) // 25
    rows = [f"| Part P{n:04} | ${100 + n * 37 % 900}.{n % 100:02} |\n" for n in range(size)]
    table = "| Part | Price |\n|---|---|\n" + "".join(rows)
    (folder / "kb/prices.md").write_text(table)
    wrong = table.replace("$100.00", "$7.77", 1)
    for name, text in (("whole", wrong), ("short", "".join(wrong.splitlines(True)[:3]))):
        (folder / f"{name}.jsonl").write_text(
            json.dumps({"question": "List all prices", "answer": text})
        )
        bench.run([*CIAGENT, "import", f"{name}.jsonl", "--store", name], cwd=folder)
    whole, short = bench.alternate(
        lambda: _screen(bench, 1, folder, "--dry-run", "--store", "whole"),
        lambda: _screen(bench, 1, folder, "--dry-run", "--store", "short"),
    )
    yield Figure(
        f"Screen one answer of {size:,} prices: the time that it adds",
        f"{whole.seconds:.2f} s for the command",
        f"an answer of one price, same documents: {short.seconds:.2f} s",
        whole.seconds - short.seconds,
        2,
        1,
        " s",
    )


def _screen(bench: Bench, wrong: int, folder: Path | None = None, *options: str) -> Run:
    run = bench.run([*_SCREEN, *options], cwd=folder, watch_memory=True)
    summary = json.loads(run.stdout)["summary"]
    if (summary["contradicted"], summary["unsupported"]) != (wrong, 0):
        raise Unmeasured(f"expected {wrong} contradicted answers, and found {summary}")
    return run


ROWS = {"screen": stored_answers, "price-list": price_list}
