import json
import shutil
from pathlib import Path

import pytest
import yaml

from ciagent.workflows.rehearse.scenario import Change
from tests.agents.provider import KEY, model, serving
from tests.workflows.rehearse.conftest import ROOT, check_fits


@pytest.fixture(autouse=True)
def _in_the_example():
    shutil.copytree(ROOT / "examples" / "rehearsal", ".", dirs_exist_ok=True)


def test_its_eight_scenarios_make_every_kind_of_change(ciagent):
    run = ciagent("rehearse", "--dry-run", "--format", "json")
    plan = run.json
    assert (run.code, len(plan["agents"]), len(plan["scenarios"])) == (0, 2, 8)
    changes = [change for scenario in plan["scenarios"] for change in scenario["changes"]]
    assert {change["kind"] for change in changes} == set(Change.model_fields)
    touched = {Path(touch["file"]).suffix for change in changes for touch in change["touches"]}
    assert touched == {".md", ".csv", ".jsonl", ".parquet"}


def test_its_files_fit_the_published_schemas():
    for kind, files in (("profile", "[lr]*.yaml"), ("scenario", "scenarios/*")):
        for path in Path().glob(files):
            written = json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))
            check_fits(written, f"rehearsal-{kind}")


@pytest.mark.slow
def test_a_real_sdk_calls_through_the_gateway(ciagent, monkeypatch):
    with serving(model) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        run = ciagent("rehearse", "missing-rows", "--runs", 1, "--format", "json")
    [attempt] = run.json["scenarios"][0]["questions"][0]["attempts"]
    assert (run.code, attempt["answered_by"]) == (0, ["primary"])
    assert "Porto: 240" in attempt["answer"] and attempt["cost_usd"] > 0
