import csv
import re
import socket
from pathlib import Path

from ciagent.workflows.setup import demo


def test_the_demo_runs_the_core_offline_and_leaves_nothing(ciagent, monkeypatch):
    monkeypatch.setenv("CIAGENT_STORE", str(Path("mine.duckdb").absolute()))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: 1 / 0)
    run = ciagent("demo")
    assert run.code == 0, run.text
    commands = re.findall(r"^\$ .*?ciagent (\S+)", run.out, re.M)
    assert commands == ["import", "mine-checks", "judge-audit", "judge-align"]
    assert all(text in run.text for text in ("contradicted", "UNRELIABLE", "held-out answers"))
    assert "Import more traces, then label" in run.text  # every answer has a label already
    assert len(run.out.splitlines()) < 80
    assert "Synthetic:" in run.out
    assert list(Path().iterdir()) == []


def test_its_figures_come_from_its_files(ciagent):
    assert ciagent("demo", "--dir", ".").code == 0
    report = ciagent(*demo.STEPS[2].arguments, "--format", "json").json

    def rows(name):
        return list(csv.DictReader(Path(name).read_text(encoding="utf-8").splitlines(True)))

    def judge_passes(trace_id):
        votes = [row["verdict"] for row in rows("verdicts.csv") if row["trace_id"] == trace_id]
        return votes.count("pass") > votes.count("fail")

    wrong = [row["trace_id"] for row in rows("labels.csv") if row["label"] == "fail"]
    assert report["labels"]["false_pass"] == sum(map(judge_passes, wrong)) > 0
    # Of the 11 wrong answers, 8 have a wrong figure, and the screen fails no other answer.
    query = "SELECT DISTINCT trace_id FROM outcomes WHERE status = 'fail'"
    failed = ciagent("sql", query, "--format", "csv").out.split()[1:]
    assert (len(failed), set(failed) - set(wrong)) == (8, set())
    assert report["checks"]["false_pass"] + report["checks"]["both_fail"] == 8


def test_it_overwrites_nothing(ciagent):
    Path("ciagent_spec.yaml").write_text("mine")
    run = ciagent("demo", "--dir", ".")
    assert (run.code, [path.read_text() for path in Path().iterdir()]) == (2, ["mine"])
