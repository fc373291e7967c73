"""Measures how many wrong answers the screen catches, and how many right ones it fails.

    python -m benchmarks.screen.accuracy [--errors] [FOLDER...]

A folder holds `kb/` and `answers.jsonl`. Each is scored twice: with the documents that were
retrieved as context, and with the knowledge base alone. The naive baseline fails an answer that has
a number which is in neither its sources nor the conversation. The answers are model-labelled.
Without a folder, the sets that the rules were not tuned on are scored.
"""

import argparse
import json
import os
import re
from collections import Counter
from pathlib import Path

from ciagent.core.context import ContextDocument, HistoryMessage
from ciagent.core.files.text import read_text
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.screening import screen
from ciagent.mine.claims.sources import Library
from ciagent.mine.kb import read_kb

SETS = Path(__file__).with_name("sets")
HELD_OUT = ("greenholt", "ladlebox", "wattlow")
WRONG_FIGURES = ("num", "swap", "inv", "calc")


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line]


def numbers_in(text):
    text = re.sub(r"(?m)^\s*\d+[.)] ", "", text)  # list markers
    return {float(n.replace(",", "")) for n in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)}


def kb_folder(folder, rows):
    """Return the set's own knowledge base, or the public one that its answers name."""
    if (folder / "kb").exists():
        return folder / "kb"
    corpus = os.environ.get("CIAGENT_CORPUS")
    return Path(corpus, "kb", rows[0]["kb"]) if corpus else None


def score_set(folder, errors):
    """Return counts keyed by (method, kind of answer). The method "all" counts every answer."""
    rows = read_lines(folder / "answers.jsonl")
    counts = Counter()
    if (root := kb_folder(folder, rows)) is None:
        return counts
    kb = read_kb(root)
    library = Library(kb.blocks)
    texts = {name: read_text(root / name) for name in kb.documents}
    kb_numbers = numbers_in("\n".join(texts.values()))
    for row in rows:
        documents = [ContextDocument(texts[name]) for name in row["docs"]]
        history = [HistoryMessage(**message) for message in row["history"]]
        asked = numbers_in(" ".join([row["question"], *(m.content for m in history)]))
        counts["all", row["kind"]] += 1
        for mode, given in (("retrieved", documents), ("kb only", [])):
            answer = AnswerInContext(
                row["answer"], row["question"], given, history, mode != "kb only"
            )
            failures = [o.reason for o in screen(answer, library).outcomes if o.cause]
            known = numbers_in("\n".join(d.text for d in given)) if given else kb_numbers
            counts[f"screen, {mode}", row["kind"]] += bool(failures)
            counts[f"naive, {mode}", row["kind"]] += bool(numbers_in(row["answer"]) - known - asked)
            if row["kind"] != "soft" and bool(failures) == (row["kind"] == "ok"):
                errors.setdefault(row["id"], (row, failures, []))[2].append(mode)
    return counts


def share(counts, method, kinds):
    hits, total = (sum(counts[name, kind] for kind in kinds) for name in (method, "all"))
    return f"{hits}/{total} ({hits / total:.1%})" if total else "none"


def show(name, counts):
    print(name)
    for method in ("screen, retrieved", "screen, kb only", "naive, retrieved", "naive, kb only"):
        kinds = ", ".join(f"{k} {counts[method, k]}/{counts['all', k]}" for k in WRONG_FIGURES)
        print(
            f"  {method:18} wrong figures caught {share(counts, method, WRONG_FIGURES)} [{kinds}]; "
            f"right answers failed {share(counts, method, ['ok'])}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--errors", action="store_true", help="List misses and false alarms.")
    options = parser.parse_args()
    total = Counter()
    for folder in options.folders or [SETS / name for name in HELD_OUT]:
        errors = {}
        if not (counts := score_set(folder, errors)):
            print(f"{folder.name}: skipped, because CIAGENT_CORPUS is not set")
            continue
        show(folder.name, counts)
        total += counts
        for row, failures, modes in errors.values() if options.errors else ():
            history = [message["content"] for message in row["history"]]
            print(f"    {row['kind']} {row['id']} {modes}: {history or ''} {row['question']!r}")
            print(f"      {row['answer']!r}", *failures, sep="\n      ! ")
    show("Together", total)


if __name__ == "__main__":
    main()
