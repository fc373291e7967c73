import subprocess
import sys

import pytest

from ciagent.cli import sql
from ciagent.cli.main import SECTIONS


def test_help_lists_the_core_first_and_loads_nothing_heavy():
    script = (
        "import sys; from ciagent.cli.main import cli\n"
        "cli(['--help'], standalone_mode=False)\n"
        "print({'duckdb', 'rich', 'pydantic', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert [line.split()[0] for line in shown.split("Core:\n")[1].splitlines()[:3]] == [
        *("import", "mine-checks", "judge-audit")
    ]
    assert shown.endswith("set()\n")


@pytest.mark.parametrize("name", [name for section in SECTIONS.values() for name in section])
def test_every_command_has_help(name, ciagent):
    run = ciagent(name, "--help")
    assert (run.code, "Options:" in run.out) == (0, True)


def test_a_fault_of_ours_is_no_traceback_and_no_failed_gate(ciagent, monkeypatch):
    monkeypatch.delenv("CIAGENT_DEBUG")
    monkeypatch.setattr(sql, "run_query", lambda store, query: 1 / 0)
    run = ciagent("sql", "SELECT 1")
    assert (run.code, "CIAGENT_DEBUG=1" in run.err, "Traceback" in run.err) == (2, True, False)
