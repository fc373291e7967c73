"""Random pairs of commands share one store, and some are killed. Nothing may be lost, doubled or
falsely passed. Set CIAGENT_PAIR_SEEDS=20 for a longer search.
"""

import os
import random
from collections import Counter
from pathlib import Path

import pandas
import pytest

from tests.run.project import project, says
from tests.store.command_process import start

SEEDS = range(int(os.environ.get("CIAGENT_PAIR_SEEDS", "1")))
ROWS, WRONG, QUERIES = 12, 4, 6
AUDIT = "judge-audit --dataset a --judge python:shop:judge --repeats 2 -w 1"
COMMANDS = [
    "test -w 1",
    "test --resume -w 1",
    "test --rescore latest",
    "import b.csv",
    AUDIT,
    "export out",
    "mine-checks --traces --kb kb",
    "report --format json",
]
KEYS = {
    "traces": "trace_id",
    "spans": "trace_id, span_id",
    "attempts": "run_id, case_id, run",
    "judgments": "trace_id, span_id, judge_id, repeat",
    "labels": "trace_id, name, rater",
    "outcomes": "trace_id, run_id, origin, check_name",
}
CODE = f"""
    def answer(query):
        time.sleep(0.08)
        return "90 days" if int(query[1:]) < {WRONG} else "30 days"

    def judge(case):
        time.sleep(0.02)
        with open("paid", "a") as log:
            log.write(case.question + "\\n")
        return True
"""


@pytest.fixture
def workplace(ciagent):
    project([says(f"q{number}") for number in range(QUERIES)], CODE)
    Path("kb").mkdir()
    Path("kb/returns.md").write_text("# Returns\n\nReturns are accepted within 30 days.\n")
    for name in "ab":
        rows = "".join(f"{name}{n},Returns take {n + 25} days.,fail\n" for n in range(ROWS))
        Path(f"{name}.csv").write_text("question,answer,label\n" + rows)
    assert ciagent("import", "a.csv").code == 0


def run_pair(rng):
    """Returns each command with its exit code, which is negative if it was killed."""
    first = rng.choice(COMMANDS)
    commands = [first, first if rng.random() < 0.3 else rng.choice(COMMANDS)]
    processes = [start(command.split(), f"log{n}") for n, command in enumerate(commands)]
    if rng.random() < 0.5:
        processes[0].join(rng.uniform(0.1, 1.5))
        processes[0].kill()
    for n, process in enumerate(processes):
        process.join()
        assert "Traceback" not in Path(f"log{n}").read_text(), commands
    return [
        (command, process.exitcode) for command, process in zip(commands, processes, strict=True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_pairs_of_commands(workplace, ciagent, sql, seed):
    rng, history = random.Random(seed), []
    doubled = " + ".join(
        f"(SELECT count(*) - count(DISTINCT ({key})) FROM {view})" for view, key in KEYS.items()
    )
    for _ in range(8):
        history += (pair := run_pair(rng))
        assert not any(command.startswith("test") and code == 0 for command, code in pair), history
        assert sql(f"SELECT {doubled} AS n") == [{"n": 0}], history
        [imported] = sql("SELECT count(*) AS n FROM answers WHERE dataset = 'b'")
        assert imported["n"] in ((ROWS,) if ("import b.csv", 0) in history else (0, ROWS)), history
        if ("export out", 0) in pair and all(code >= 0 for _, code in pair):
            assert pandas.read_parquet("out/traces").trace_id.is_unique, history

    for run in sql("SELECT run_id FROM runs WHERE ended_at IS NULL"):
        assert ciagent("test", "--resume", run["run_id"]).code == 1, history
    counts = "SELECT count(status) AS graded, count_if(status = 'fail')::INT AS failed"
    for run in sql(f"{counts} FROM runs LEFT JOIN attempts USING (run_id) GROUP BY run_id"):
        assert run == {"graded": QUERIES, "failed": WRONG}, history
    assert ciagent(*AUDIT.split(), "--format", "json").json["answers_judged"] == ROWS
    paid = Counter(Path("paid").read_text().split())
    kills = sum(command == AUDIT and code < 0 for command, code in history)
    assert (len(paid), min(paid.values())) == (ROWS, 2), history
    assert paid.total() <= 2 * ROWS + kills, history  # a kill may lose the one call in flight
