"""The rows of `bench.py` that are held against upstream CIAgent.

Upstream is installed into an environment of its own, `.venv/upstream`, and only ever run.
"""

import shutil
import subprocess
import sys

import yaml

from benchmarks.harness import CIAGENT, ROOT, Unmeasured, compare

UPSTREAM = "ciagent==0.16.2"
QUERIES, RUNS = 2000, 3
AGENT = """
def answer(query):
    return f"Item {query.split()[3]} costs $9.95, and ships in 3-5 business days."
"""


def upstream():
    programs = ROOT / ".venv" / "upstream" / "bin"
    if not (programs / "ciagent").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        # pip compiles what it installs.
        if subprocess.run([programs / "pip", "install", "--quiet", UPSTREAM]).returncode:
            raise Unmeasured("upstream could not be installed")
    return [programs / "ciagent"]


def suite(bench):
    theirs, total = upstream(), bench.scaled(QUERIES)
    queries = [
        {
            "query": f"What does item {n} cost?",
            "correctness": {
                "expected_in_answer": [f"Item {n}", "$9.95"],
                "not_in_answer": ["sorry"],
            },
        }
        for n in range(total)
    ]
    spec = {"agent": "instant", "adapter": "instant:answer", "queries": queries}
    (bench.folder / "ciagent_spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    (bench.folder / "instant.py").write_text(AGENT)

    def test(program):
        shutil.rmtree(bench.folder / ".ciagent", ignore_errors=True)
        command = [*program, "test", "--runs", RUNS, "--yes"]
        return bench.run(command, env={"PYTHONPATH": str(bench.folder)})

    baseline, ours = bench.alternate(lambda: test(theirs), lambda: test(CIAGENT))
    passed = "SELECT count(*) FROM attempts JOIN traces USING (trace_id) WHERE status = 'pass'"
    if bench.run([*CIAGENT, "sql", passed, "--format", "csv"]).stdout.split()[-1] != str(
        total * RUNS
    ):
        raise Unmeasured("not every attempt passed and was stored")
    work = f"`test --runs {RUNS}`, {total:,} queries, an instant agent"
    yield compare(work, ours, "upstream 0.16.2", baseline, must=1.0, aim=0.5)


def start(bench):
    theirs = upstream()
    ours, baseline = bench.alternate(
        lambda: bench.run([*CIAGENT, "--help"]), lambda: bench.run([*theirs, "--help"])
    )
    yield compare("`ciagent --help`", ours, "upstream 0.16.2", baseline, must=0.35, aim=0.2)


ROWS = {"test": suite, "help": start}
