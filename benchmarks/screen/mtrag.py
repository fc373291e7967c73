"""Measures the screen on MTRAG's conversations, which its own annotators labelled.

CIAGENT_CORPUS=... python -m benchmarks.screen.mtrag
"""

import os
from collections import Counter
from pathlib import Path

from benchmarks.screen.accuracy import read_lines, share
from ciagent.mine.screen import screen_answer


def score(corpus):
    counts = Counter()
    for row in read_lines(corpus / "judged/mtrag_answers.jsonl"):
        answer, question = row["answer"], row["question"]
        outcomes = screen_answer(answer, question, row["source"], None, earlier=row["history"])
        counts["all", row["human"]] += 1
        counts["screen", row["human"]] += any(outcome.cause for outcome in outcomes)
    return counts


if __name__ == "__main__":
    found = score(Path(os.environ["CIAGENT_CORPUS"]))
    print(f"wrong answers caught {share(found, 'screen', ['fail'])}")
    print(f"right answers failed {share(found, 'screen', ['pass'])}")
