from pathlib import Path

import pytest

from ciagent.core.spec.load import load_spec_file
from ciagent.store import Store
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.run_scenarios import simulate
from tests.workflows.simulate.conftest import ACTOR, JUDGE, write_project

JSON = ("--format", "json")


def interrupt(unit, done, total):
    raise KeyboardInterrupt


@pytest.fixture
def interrupted(models):
    """A run of 20 conversations that stopped after the first, which made two calls of $0.00045."""
    scenario = {"goal": "g", "outcome": {"correctness": {"not_in_answer": ["x"]}}}
    write_project("return 'No.'", [scenario], persona_config={"model": ACTOR})
    options = SimulateOptions(
        runs=20, workers=1, user_model=JUDGE, max_cost_usd=0.0017, progress=interrupt
    )
    with pytest.raises(KeyboardInterrupt):
        simulate(Store(), load_spec_file(Path("ciagent_spec.yaml")), options)
    assert len(models.server.calls) == 2


def test_a_resumed_run_keeps_its_model_its_limit_and_what_it_spent(ciagent, models, interrupted):
    run = ciagent("simulate", "--resume", "-w", 1, *JSON)
    assert (run.code, run.json["cost_aborted"], len(models.server.calls)) == (2, True, 4)
    assert {call.body["model"] for call in models.server.calls} == {"gpt-4o"}
    assert run.json["run_id"] in run.err


def test_a_resumed_run_takes_a_new_limit_but_no_other_model(ciagent, models, interrupted):
    assert ciagent("simulate", "--resume", "--user-model", ACTOR).code == 2
    assert len(models.server.calls) == 2
    assert ciagent("simulate", "--resume", "--max-cost", 1).code == 0
