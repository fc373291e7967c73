import re
import subprocess
import sys
from collections import defaultdict

import click
import pytest

from ciagent.cli.main import SECTIONS, cli


def test_help_lists_the_core_first_and_loads_nothing_heavy():
    script = (
        "import sys; from ciagent.cli.main import cli\n"
        "cli(['--help'], standalone_mode=False)\n"
        "[cli.get_command(None, name) for name in cli.list_commands(None)]\n"
        "print({'duckdb', 'rich', 'pydantic', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    first = shown.split("\n\n")[3].splitlines()[1:]
    assert [line.split()[0] for line in first if line[2] != " "] == [
        *("import", "mine-checks", "judge-audit", "judge-align", "trend")
    ]
    assert shown.endswith("set()\n")


@pytest.mark.parametrize("name", [name for section in SECTIONS.values() for name in section])
def test_every_command_has_help(name, ciagent):
    run = ciagent(name, "--help")
    assert (run.code, "-h, --help" in run.out) == (0, True)


def test_long_help_is_grouped_and_loses_no_option(ciagent):
    for command in commands():
        options = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
        if len(options) < 15:
            continue
        shown = ciagent(command.name, "--help").out
        groups = [block for block in shown.split("\n\n") if re.match(r"[A-Z].*:\n  -", block)]
        flags = [re.findall(r"^  (?:-\w, )?(--[\w-]+)", group, re.M) for group in groups]
        assert max(map(len, flags)) <= 9, command.name
        assert sum(map(len, flags)) == len(options) + 1, command.name


def commands(group=cli):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from commands(command) if isinstance(command, click.Group) else [command]


def test_flags_are_even_across_commands():
    meanings = defaultdict(set)
    for command in commands():
        options = [each for each in command.params if isinstance(each, click.Option)]
        flags = {flag for option in options for flag in option.opts}
        assert "--format" not in flags or "--output" in flags or command.name == "export"
        for option in options:
            assert (option.help or "[")[0] != "[", (command.name, option.opts)
            for short in (flag for flag in option.opts if len(flag) == 2):
                meanings[short].add(frozenset(option.opts))
    twice = {short for short, uses in meanings.items() if len(frozenset.intersection(*uses)) < 2}
    assert twice == {"-c", "-p"}  # diff's --compare; --port and --profile


def test_a_fault_of_ours_is_no_traceback_and_no_failed_gate(ciagent, monkeypatch):
    monkeypatch.delenv("CIAGENT_DEBUG")
    monkeypatch.setattr("ciagent.store.query.run_query", lambda store, query: 1 / 0)
    run = ciagent("sql", "SELECT 1")
    assert (run.code, "CIAGENT_DEBUG=1" in run.err, "Traceback" in run.err) == (2, True, False)
