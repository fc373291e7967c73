"""The pytest plug-in, run in this process."""

import pytest

from tests.run.project import plan, project, says


def run_pytest():
    return pytest.main(["--disable-plugin-autoload", "-p", "ciagent.pytest_plugin", "-qq"])


@pytest.mark.slow
def test_drafts_are_no_items_and_a_spec_that_checks_nothing_does_not_pass(capsys):
    project([{"query": "TODO: ask something"}])
    assert run_pytest() == pytest.ExitCode.NO_TESTS_COLLECTED
    project([{"query": "q"}], "answer = str.upper")
    assert run_pytest() == pytest.ExitCode.TESTS_FAILED
    assert "no query was checked at all" in capsys.readouterr().out


@pytest.mark.slow
def test_the_spec_can_turn_staging_off(sql):
    project([says("a")], staging=False)
    plan(a=["90 days"])
    assert run_pytest() == pytest.ExitCode.TESTS_FAILED
    assert (len(sql("FROM attempts")), sql("FROM staged")) == (1, [])
