"""The audit's two speed targets, each beside its baseline.

python benchmarks/audit/speed.py [offline] [calls]
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))
from tests.llm.server import Answer, serving  # noqa: E402

CIAGENT = [sys.executable, "-m", "ciagent"]
ANSWERS, REPEATS, RUNS = 200_000, 5, 5
CALLS, WORKERS, LATENCY_S = 1000, 32, 0.2

BASELINE = """
import json, pandas
from sklearn.metrics import cohen_kappa_score, confusion_matrix
rows = pandas.read_parquet("rows.parquet", columns=["id", "verdict", "label"])
rows = rows.assign(verdict=rows.verdict == "pass", label=rows.label == "pass")
answers = rows.groupby("id").agg(share=("verdict", "mean"), label=("label", "first"))
passed = answers.share > 0.5
print(json.dumps({
    "cohens_kappa": cohen_kappa_score(answers.label, passed),
    "matrix": confusion_matrix(answers.label, passed).tolist(),
    "flip_rate": answers.share.between(0, 1, inclusive="neither").mean(),
}))
"""


def timed(command, **options):
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return time.perf_counter() - started, done.stdout


def offline():
    random = np.random.default_rng(0)
    number = np.repeat(np.arange(ANSWERS), REPEATS)
    right = (random.random(ANSWERS) < 0.7)[number]
    passed = right ^ (random.random(ANSWERS) < 0.08)[number] ^ (random.random(len(number)) < 0.01)
    text = pandas.Series(number).astype(str)
    rows = {
        "id": "answer-" + text,
        "question": "What does item " + text + " cost?",
        "answer": "Item " + text + " costs $9.95, and ships within 3-5 business days.",
        "cluster": number // 4,
        "repeat": np.tile(np.arange(1, REPEATS + 1), ANSWERS),
        "verdict": np.where(passed, "pass", "fail"),
        "label": np.where(right, "pass", "fail"),
    }
    pandas.DataFrame(rows).to_parquet("rows.parquet")
    timed([*CIAGENT, "import", "rows.parquet"])
    ours, theirs = [], []
    for _ in range(RUNS):
        ours.append(timed([*CIAGENT, "judge-audit", "--offline", "--format", "json"]))
        theirs.append(timed([sys.executable, "-c", BASELINE]))
    audit, expected = json.loads(ours[0][1]), json.loads(theirs[0][1])
    assert all(abs(audit[key] - expected[key]) < 1e-9 for key in ("cohens_kappa", "flip_rate"))
    ours_s, theirs_s = (statistics.median(s for s, _ in runs) for runs in (ours, theirs))
    print(f"offline audit: {ours_s:.2f} s, baseline {theirs_s:.2f} s, {ours_s / theirs_s:.2f}×")


def calls():
    results = [{"query": f"What does item {n} cost?", "answer": f"${n}."} for n in range(CALLS)]
    Path("answers.json").write_text(json.dumps({"results": results}))
    command = [*CIAGENT, "judge-audit", "--answers", "answers.json", "--rubric", "Gives a price"]
    command += ["--judge", "openai:gpt-4o-mini", "--repeats", "1", "--workers", str(WORKERS)]
    spans = []
    for run in range(RUNS):
        with serving() as server:
            reply = Answer('{"reason": "It does.", "verdict": "pass"}', delay_s=LATENCY_S)
            server.respond = lambda call, reply=reply: reply
            timed([*command, "--store", f"{run}.duckdb"], env=os.environ | server.environment)
            assert len(server.calls) == CALLS
            spans.append(server.calls[-1].at + LATENCY_S - server.calls[0].at)
    taken, ideal = statistics.median(spans), CALLS * LATENCY_S / WORKERS
    print(f"{CALLS:,} judge calls: {taken:.2f} s, ideal {ideal:.2f} s, {taken / ideal:.2f}×")


if __name__ == "__main__":
    compileall.compile_dir(ROOT / "ciagent", quiet=1)
    for name in sys.argv[1:] or ["offline", "calls"]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            {"offline": offline, "calls": calls}[name]()
            os.chdir(ROOT)
