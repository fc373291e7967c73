"""The audit's rows of `bench.py`."""

import json
import sys
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import pandas

from benchmarks.harness import CIAGENT, Run, Unmeasured, compare
from tests.judge.llm.server import Answer, serving

ANSWERS, REPEATS = 200_000, 5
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

GRADED_BASELINE = """
import json, pandas
from scipy.stats import kendalltau, pearsonr, spearmanr
from sklearn import metrics
rows = pandas.read_parquet("rows.parquet", columns=["id", "verdict", "label"])
answers = rows.groupby("id").agg(
    score=("verdict", "mean"), variance=("verdict", "var"), label=("label", "first")
)
score, label, grade = answers.score, answers.label, (answers.score + 0.5).astype(int)
print(json.dumps({
    "cohens_kappa": metrics.cohen_kappa_score(label, grade),
    "weighted": metrics.cohen_kappa_score(label, grade, weights="quadratic"),
    "matrix": metrics.confusion_matrix(label, grade).tolist(),
    "spearman": spearmanr(score, label)[0],
    "kendall": kendalltau(score, label)[0],
    "pearson": pearsonr(score, label)[0],
    "mae": metrics.mean_absolute_error(label, score),
    "rmse": metrics.root_mean_squared_error(label, score),
    "retest_spread": answers.variance.mean() ** 0.5,
}))
"""


def verdict_table(answers, graded):
    random = np.random.default_rng(0)
    number = np.repeat(np.arange(answers), REPEATS)
    if graded:
        label = random.integers(1, 6, answers)[number]
        noise = random.normal(0, 0.6, answers)[number] + random.normal(0, 0.3, len(number))
        verdict = np.clip(np.round(label + noise), 1, 5).astype(int)
    else:
        right = (random.random(answers) < 0.7)[number]
        errs = (random.random(answers) < 0.08)[number] ^ (random.random(len(number)) < 0.01)
        verdict, label = (np.where(side, "pass", "fail") for side in (right ^ errs, right))
    text = pandas.Series(number).astype(str)
    rows = {
        "id": "answer-" + text,
        "question": "What does item " + text + " cost?",
        "answer": "Item " + text + " costs $9.95, and ships within 3-5 business days.",
        "cluster": number // 4,
        "repeat": np.tile(np.arange(1, REPEATS + 1), answers),
    }
    return pandas.DataFrame(rows | {"verdict": verdict, "label": label})


def offline(bench, graded=False):
    answers, store = bench.scaled(ANSWERS), ["--store", f"graded-{graded}.duckdb"]
    verdict_table(answers, graded).to_parquet(bench.folder / "rows.parquet")
    bench.run([*CIAGENT, "import", "rows.parquet", *store, *(["--scale", "1-5"] if graded else [])])
    command = [*CIAGENT, "judge-audit", "--offline", "--format", "json", *store]
    ours, theirs = bench.alternate(
        lambda: bench.run(command, codes=(0, 1)),
        lambda: bench.run([sys.executable, "-c", GRADED_BASELINE if graded else BASELINE]),
    )
    measures, expected = json.loads(ours.stdout)["measures"], json.loads(theirs.stdout)
    if any(abs(measures[k]["value"] - expected[k]) > 1e-9 for k in expected.keys() & measures):
        raise Unmeasured("the audit's figures are not scikit-learn's")
    work = f"`judge-audit --offline`, {answers:,} answers × {REPEATS}{', graded' * graded}"
    yield compare(work, ours, "pandas and scikit-learn", theirs, must=1.0, aim=0.5)


def calls(bench):
    total, stores = bench.scaled(CALLS), count()
    results = [{"query": f"What does item {n} cost?", "answer": f"${n}."} for n in range(total)]
    (bench.folder / "answers.json").write_text(json.dumps({"results": results}))
    command = [*CIAGENT, "judge-audit", "--answers", "answers.json", "--rubric", "Gives a price"]
    command += ["--judge", "openai:gpt-4o-mini", "--repeats", "1", "--workers", WORKERS]
    reply = Answer('{"reason": "It does.", "verdict": "pass"}', delay_s=LATENCY_S)

    def first_request_to_last_reply():
        with serving() as server:
            server.respond = lambda call: reply
            run = bench.run([*command, "--store", f"{next(stores)}.duckdb"], env=server.environment)
        if len(server.calls) != total:
            raise Unmeasured(f"{len(server.calls)} calls were made")
        return replace(run, seconds=server.calls[-1].at + LATENCY_S - server.calls[0].at)

    [ours] = bench.alternate(first_request_to_last_reply)
    work = f"{total:,} judge calls of 200 ms, {WORKERS} at a time"
    yield compare(work, ours, "the ideal", Run(total * LATENCY_S / WORKERS), must=1.25, aim=1.1)


ROWS = {"audit": offline, "graded": partial(offline, graded=True), "calls": calls}
