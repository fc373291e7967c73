import csv
import json
import sys
from pathlib import Path

import pytest

from tests.judge.llm.server import serving


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def audit(ciagent):
    """The JSON report, with the exit code under "exit"."""

    def run(*args):
        done = ciagent("judge-audit", "--format", "json", *args)
        return done.json | {"exit": done.code}

    return run


@pytest.fixture
def table(ciagent):
    """Imports rows as a CSV file."""

    def load(rows, *args, name="evals"):
        with Path(f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        done = ciagent("import", f"{name}.csv", *args)
        assert done.code == 0, done.text

    return load


@pytest.fixture
def python_judge(monkeypatch):
    """Writes the module `judges` from its source, and returns the name of its `judge`."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source, folder="."):
        sys.modules.pop("judges", None)
        Path(folder, "judges.py").write_text(source)
        return "python:judges:judge"

    yield write
    sys.modules.pop("judges", None)


@pytest.fixture
def results():
    """Writes a `test --format json` file in which item N costs $N, and returns its flags."""

    def write(count):
        rows = [{"query": f"Item {n}?", "answer": f"It costs ${n}."} for n in range(count)]
        Path("results.json").write_text(json.dumps({"results": rows}))
        return "--answers", "results.json", "--rubric", "Is right"

    return write
