"""Measures the screen and the risk ranking on RAGTruth, which its own annotators labelled.

    CIAGENT_CORPUS=... python -m benchmarks.screen.ragtruth [--half tuning|held-out] [--errors]

The source documents are split in two by a hash of their id. The rules were tuned on one half.
"""

import argparse
import hashlib
import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import roc_auc_score

from benchmarks.screen.accuracy import numbers_in, read_lines, share
from ciagent.core.context import ContextDocument
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.screening import screen
from ciagent.mine.claims.signals import DEFAULT_WEIGHTS
from ciagent.mine.claims.sources import Library

HALVES = ("tuning", "held-out")
TASKS = ("qa", "data2txt", "summary")


def rows_of(corpus, task, half):
    rows = read_lines(corpus / f"judged/ragtruth_{task}.jsonl")
    return [
        r for r in rows if HALVES[hashlib.sha256(r["cluster"].encode()).digest()[0] % 2] == half
    ]


def screen_rows(rows):
    library = Library()
    for row in rows:
        documents = [ContextDocument(row["context"])]
        yield screen(AnswerInContext(row["answer"], row["question"], documents, (), True), library)


def count_new_words(row):
    """The baseline for `risk`: content words that are in neither the context nor the question."""
    known = set(re.findall(r"[a-z]{3,}", f"{row['context']} {row['question']}".lower()))
    words = re.findall(r"[a-z]{3,}", row["answer"].lower())
    return sum(word not in known and word not in ENGLISH_STOP_WORDS for word in words)


def kind_of(row):
    return "ok" if row["label"] == "pass" else "number" if row["number_in_span"] else "other"


def count(rows, screened):
    counts = Counter()
    for row, result in zip(rows, screened, strict=True):
        known = numbers_in(f"{row['context']} {row['question']}")
        counts["all", kind_of(row)] += 1
        counts["screen", kind_of(row)] += any(outcome.cause for outcome in result.outcomes)
        counts["naive", kind_of(row)] += bool(numbers_in(row["answer"]) - known)
    return counts


def show(name, counts):
    print(name)
    for method in ("screen", "naive"):
        print(
            f"  {method:7} wrong numbers caught {share(counts, method, ['number'])}; "
            f"other wrong answers {share(counts, method, ['other'])}; "
            f"right answers failed {share(counts, method, ['ok'])}"
        )


def show_errors(rows, screened):
    for row, result in zip(rows, screened, strict=True):
        failures = [outcome.reason for outcome in result.outcomes if outcome.cause]
        if kind_of(row) == ("ok" if failures else "number"):
            spans = [span["text"][:150] for span in row["wrong_spans"]]
            print(f"    {kind_of(row)} {row['id']}", *(failures or spans), sep="\n      ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--errors", action="store_true", help="List misses and false alarms.")
    options = parser.parse_args()
    total = Counter()
    for task in TASKS:
        rows = rows_of(Path(os.environ["CIAGENT_CORPUS"]), task, options.half)
        screened = list(screen_rows(rows))
        total += (counts := count(rows, screened))
        show(task, counts)
        wrong = [row["label"] == "fail" for row in rows]
        scores = np.array([result.signals for result in screened]) @ DEFAULT_WEIGHTS
        plain = roc_auc_score(wrong, [count_new_words(row) for row in rows])
        print(f"  risk AUC, without labels {roc_auc_score(wrong, scores):.3f}; naive {plain:.3f}")
        if options.errors:
            show_errors(rows, screened)
    show("Together", total)


if __name__ == "__main__":
    main()
