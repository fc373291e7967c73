"""Measures how often fact checks and mined checks are right.

    CIAGENT_CORPUS=... python benchmarks/facts/accuracy.py [--misses] [PART...]

The cases in cases/ are model-labelled. Parts that need the public corpus are skipped without it.
"""

import json
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ciagent.checks.fact_check import check_facts
from ciagent.core.outcome import Status
from ciagent.core.spec.load import load_spec_file
from ciagent.core.spec.schema import FactCheck
from ciagent.mine import Standing, mine_spec
from ciagent.mine.kb import read_kb

HERE = Path(__file__).parent
CORPUS = Path(os.environ["CIAGENT_CORPUS"]) if os.environ.get("CIAGENT_CORPUS") else None


class Tally:
    """Counts hits under several names, and lists the cases that were decided wrongly."""

    def __init__(self):
        self.hits, self.totals, self.misses = Counter(), Counter(), []

    def add(self, name, hit, *, wanted=True, note=""):
        self.hits[name] += bool(hit)
        self.totals[name] += 1
        if bool(hit) != wanted and note:
            self.misses.append(f"{name}: {note}")

    def share(self, name):
        return self.hits[name] / self.totals[name]

    def lines(self) -> Iterator[str]:
        for name, total in self.totals.items():
            yield f"  {name}: {self.hits[name]}/{total} ({self.share(name):.1%})"


def read_cases(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def passes(checks, answer, question=""):
    return all(outcome.status is Status.PASS for outcome in check_facts(checks, answer, question))


@cache
def kb_named(name):
    """Return a knowledge base of this benchmark, of the screen's benchmark, or of the corpus."""
    paths = [*HERE.glob(f"kb/{name}"), *HERE.parent.glob(f"screen/sets/{name}/kb")]
    return read_kb(paths[0] if paths else CORPUS / "kb" / name)


def score_facts(cases):
    tally = Tally()
    for case in cases:
        check = FactCheck(value=case["fact"], about=case.get("about"))
        right = passes([check], case["answer"]) == case["match"]
        tally.add("right", right, note=f"{case['fact']!r} in {case['answer']!r} is {case['match']}")
        tally.add(
            "right by substring", (case["fact"].lower() in case["answer"].lower()) == case["match"]
        )
    return tally


def mined(cases, standing, fields):
    """Yield each case with its checks of that standing, mined through a real spec file."""
    for name in dict.fromkeys(case["kb"] for case in cases):
        own = [case for case in cases if case["kb"] == name]
        queries = [{key: case[field] for key, field in fields.items()} for case in own]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "spec.yaml")
            path.write_text(json.dumps({"agent": name, "queries": queries}))
            mining = mine_spec(load_spec_file(path), kb_named(name))
        for case, query in zip(own, mining.queries, strict=True):
            yield case, [c.check for c in query.candidates if c.status is standing]


def score_miner(cases):
    tally = Tally()
    for case, checks in mined(
        cases, Standing.VALIDATED, {"query": "question", "reference": "reference"}
    ):
        note = f"{case['id']} {[(check.value, check.about) for check in checks]}"
        name = "wrong answers" if case["checkable"] else "wrong answers to other questions"
        for wrong in case["wrong"]:
            caught = not passes(checks, wrong["answer"], case["question"])
            tally.add(f"{name} caught", caught, note=f"{note} {wrong['answer']}")
        for right in case["right"]:
            failed = not passes(checks, right, case["question"])
            tally.add("right answers failed", failed, wanted=False, note=f"{note} {right}")
        if case["checkable"]:
            tally.add("checkable questions with a check", checks, note=note)
        else:
            tally.add("other questions with a check", checks, wanted=False, note=note)
    for case, checks in mined(cases, Standing.UNVALIDATED, {"query": "question"}):
        if checks:
            note = f"{case['question']} {[(check.value, check.source) for check in checks]}"
            tally.add(
                "right guesses with no reference", passes(checks, case["reference"]), note=note
            )
    return tally


def add_against_people(tally, row, failed, note, suffix=""):
    if row["human"] == "fail":
        tally.add(f"caught{suffix}", failed)
    else:
        tally.add(f"false alarms{suffix}", failed, wanted=False, note=note)


def score_evouna(rows):
    """An answer fails if it states none of the gold answers, each taken as a fact."""
    tally = Tally()
    for row in rows:
        if all(re.search(r"\d", gold) for gold in row["gold_answers"]):
            golds = row["gold_answers"]
            failed = not any(passes([FactCheck(value=gold)], row["answer"]) for gold in golds)
            add_against_people(tally, row, failed, f"{golds} {row['answer'][:200]!r}")
    return tally


def naive_figures(*keys):
    figures = json.loads((CORPUS / "judged/expected.json").read_text())
    for key in keys:
        figures = figures[key]
    shown = (figures["human_fails_caught"], figures["false_alarms_on_human_passes"])
    caught, alarms = (f"{share['k']}/{share['n']} ({share['rate']:.1%})" for share in shown)
    return f"  naive, {' '.join(keys[-2:])}: caught {caught}, false alarms {alarms}"


def parts():
    """Yield each part's name, scorer and file, and whether it needs the corpus."""
    for path in sorted((HERE / "cases").glob("facts*.jsonl")):
        yield path.stem, score_facts, path, False
    for path in sorted((HERE / "cases").glob("miner*.jsonl")):
        yield path.stem, score_miner, path, path.stem == "miner"
    yield "evouna", score_evouna, (CORPUS or HERE) / "judged/evouna_nq.jsonl", True


def main(arguments):
    chosen = [argument for argument in arguments if argument != "--misses"]
    for name, score, path, needs_corpus in parts():
        if chosen and name not in chosen:
            continue
        if needs_corpus and CORPUS is None:
            print(f"{name}: skipped, CIAGENT_CORPUS is unset")
            continue
        tally = score(read_cases(path))
        print(name, *tally.lines(), sep="\n")
        if name == "evouna":
            print(
                naive_figures("evouna_nq", "checks", "numeric_gold_subset", "gold_numbers_missing")
            )
        for miss in tally.misses if "--misses" in arguments else ():
            print(f"    {miss}")


if __name__ == "__main__":
    main(sys.argv[1:])
