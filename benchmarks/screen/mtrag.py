"""Measures the screen on MTRAG's conversations, which its own annotators labelled.

CIAGENT_CORPUS=... python -m benchmarks.screen.mtrag
"""

import os
import re
from collections import Counter
from pathlib import Path

from benchmarks.screen.accuracy import read_lines, share
from ciagent.core.context import ContextDocument, HistoryMessage
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.screening import screen
from ciagent.mine.claims.sources import Library


def in_context(row):
    turns = re.findall(r"(?ms)^(user|agent): (.*?)(?=^(?:user|agent): |\Z)", row["history"])
    history = [HistoryMessage(role.replace("agent", "assistant"), text) for role, text in turns]
    documents = [ContextDocument(row["source"])]
    return AnswerInContext(row["answer"], row["question"], documents, history, True)


def score(corpus):
    counts = Counter()
    for row in read_lines(corpus / "judged/mtrag_answers.jsonl"):
        outcomes = screen(in_context(row), Library()).outcomes
        counts["all", row["human"]] += 1
        counts["screen", row["human"]] += any(outcome.cause for outcome in outcomes)
    return counts


if __name__ == "__main__":
    found = score(Path(os.environ["CIAGENT_CORPUS"]))
    print(f"wrong answers caught {share(found, 'screen', ['fail'])}")
    print(f"right answers failed {share(found, 'screen', ['pass'])}")
