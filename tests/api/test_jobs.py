"""The core jobs as Python functions."""

import inspect

import click
import pytest

import ciagent as package
from ciagent.cli.main import cli
from ciagent.workflows.setup.demo import copy_shop

# Flags about the terminal or the output file, and those that a function names differently.
NOT_IN_PYTHON = {"format", "output", "open", "yes", "verbose", "help"}
RENAMED = {"from": "from_"}


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("mine-checks", "mine_checks"),
        ("judge-audit", "audit_judge"),
        ("judge-align", "align_judge"),
        ("trend", "trend"),
        ("import", "import_traces"),
    ],
)
def test_a_function_has_every_option_of_its_command(command, function):
    options = (p for p in cli.get_command(None, command).params if isinstance(p, click.Option))
    flags = {next(o for o in p.opts if o[1] == "-")[2:].replace("-", "_") for p in options}
    wanted = {RENAMED.get(flag, flag) for flag in flags - NOT_IN_PYTHON}
    assert wanted - set(inspect.signature(getattr(package, function)).parameters) == set()


@pytest.mark.slow
def test_results_show_themselves_in_a_notebook(tmp_path):
    copy_shop(tmp_path)
    package.import_traces(["traces.jsonl", "verdicts.csv", "labels.csv"])
    results = {
        "130 days": package.screen_answers(kb="kb"),
        "validated": package.mine_checks(config="ciagent_spec.yaml", dry_run=True),
        "held-out": package.align_judge(offline=True),
        "judge passes": package.trend(by="day"),
    }
    assert [text for text, each in results.items() if text not in each._repr_html_().lower()] == []
    assert package.sql("SELECT count(*) AS n FROM answers").n.tolist() == [31]
    with pytest.raises(package.CiagentError, match="read-only"):
        package.sql("DELETE FROM data.traces")
