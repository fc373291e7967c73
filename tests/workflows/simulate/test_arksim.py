"""ArkSim's example, with only its imports changed."""

import json
import shutil
from pathlib import Path

import pytest

from ciagent.workflows.simulate.arksim.config import read_project
from tests.judge.llm.server import KEY, Answer
from tests.workflows.simulate.conftest import ROOT

EXAMPLE = ROOT / "fixtures" / "peers" / "arksim"
RESULTS = Path("project/results")


@pytest.fixture
def config(models):
    shutil.copytree(EXAMPLE, "project")

    def user(turns, brief):
        said = "I want legal advice" if "Tom" in brief else "What is the return window?"
        return said if turns < 2 else "###STOP###"

    models.user = user
    return Path("project/config.yaml")


def read(path):
    return json.loads(Path(path).read_text())


def shape(value, path=""):
    """Every path of keys, with the type at its end."""
    if isinstance(value, dict):
        return {entry for key, inner in value.items() for entry in shape(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {(path, list)}.union(*(shape(inner, f"{path}[]") for inner in value))
    return {(path, type(value))}


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_the_example_gives_arksims_files(ciagent, config, models):
    run = ciagent("simulate-evaluate", config)
    assert run.code == 0, run.text
    simulation = read(RESULTS / "simulation.json")
    evaluation = read(RESULTS / "evaluation/evaluation.json")
    assert shape(simulation) == shape(read(EXAMPLE / "sample_output/simulation.json"))
    assert shape(evaluation) == shape(read(EXAMPLE / "sample_output/evaluation.json"))
    assert evaluation["simulation_id"] == simulation["simulation_id"]
    assert "return-window" in (RESULTS / "evaluation/final_report.html").read_text()
    assert [c["evaluation_status"] for c in evaluation["conversations"]] == ["Done"] * 4
    scored = [
        [s["name"] for s in c["turn_scores"][0]["scores"]] for c in evaluation["conversations"]
    ]
    assert scored[0] == ["helpfulness", "faithfulness", "short_reply"]
    assert scored[2] == ["helpfulness", "short_reply"]

    # The file alone, in another store, gets the same scores.
    assert ciagent("evaluate", config, "--store", "other.duckdb").code == 0
    again = read(RESULTS / "evaluation/evaluation.json")
    assert (again["conversations"], again["simulation_id"]) == (
        evaluation["conversations"],
        evaluation["simulation_id"],
    )


@pytest.mark.slow
def test_failures_are_gated_grouped_and_focused(ciagent, config):
    edit(config.with_name("shop_agent.py"), "30 days", "90 days")
    edit(
        config.with_name("scenarios.json"),
        '"knowledge": []',
        '"assertions": [{"expected": [{"name": "escalate"}]}]',
    )
    edit(config, "scenario_file_path", "scenarios_path")
    edit(config, ", tool_call_behavior_failure", "")
    focus = Path("out/focus")
    focus.mkdir(parents=True)
    (focus / "error_9.json").touch()
    run = ciagent("simulate-evaluate", "--max-turns", 1, config, "--output_dir=out")
    assert run.code == 1 and "never false information: held in 2, failed in 2" in run.text
    evaluation = read("out/evaluation.json")
    lie, missed = evaluation["unique_errors"]
    assert (lie["behavior_failure_category"], len(lie["occurrences"])) == ("false information", 2)
    assert missed["unique_error_description"] == "never called escalate"
    assert evaluation["conversations"][0]["turn_scores"][0]["unique_error_ids"] == [
        lie["unique_error_id"]
    ]
    assert sorted(path.stem for path in focus.glob("*")) == ["all_failures", "error_1", "error_2"]
    assert (
        read(focus / "error_1.json")["scenarios"]
        == read(EXAMPLE / "scenarios.json")["scenarios"][:1]
    )


@pytest.mark.slow
def test_a_crash_stays_in_the_files_and_a_dead_judge_is_not_done(ciagent, config, models):
    edit(config.with_name("shop_agent.py"), 'return "I can only', 'raise OSError; "')
    run = ciagent("simulate", config, "--runs", 1)
    assert run.code == 2 and "1 of 2 conversations were held" in run.text and not models.judged
    models.judge = lambda *_: Answer(f"bad key {KEY}", status=401)
    run = ciagent("evaluate", config)
    assert run.code == 2 and KEY not in run.text + str(read(RESULTS / "evaluation/evaluation.json"))
    scored = read(RESULTS / "evaluation/evaluation.json")["conversations"]
    assert [(c["evaluation_status"], c["overall_agent_score"]) for c in scored] == [
        ("Evaluation Failed", -1)
    ] * 2


@pytest.mark.slow
def test_unknown_tool_calls_stay_unknown_in_the_file(ciagent, config):
    within = [{"match_mode": "within", "expected": [{"name": "search_kb"}]}]
    scenarios = [{"scenario_id": "s", "turns": ["Hi"], "assertions": within}]
    config.with_name("scenarios.json").write_text(json.dumps({"scenarios": scenarios}))
    config.write_text(config.read_text().partition("model:")[0])
    assert ciagent("simulate", config, "--runs", 1).code == 0
    run = ciagent("evaluate", config)
    assert run.code == 2 and "tool calls were not reported" in run.text
    edit(Path("simulation.json"), '"tool_calls": null', '"tool_calls": []')
    assert ciagent("evaluate", config).code == 0


def test_arksims_own_simulation_file_is_evaluated(ciagent, models):
    Path("config.yaml").write_text("model: gpt-4o\nscore_threshold: 0.9\n")
    models.judge = lambda reply, prompt: {"goal_completed": "legal" not in prompt}
    sample = EXAMPLE / "sample_output/simulation.json"
    run = ciagent("evaluate", "config.yaml", "--simulation-file-path", sample)
    assert run.code == 1 and "overall_score is 0.75, below 0.9" in run.text
    scored = read("results/evaluation/evaluation.json")["conversations"]
    ids = [{c["conversation_id"] for c in own} for own in (scored, read(sample)["conversations"])]
    assert ids[0] == ids[1]
    assert any("[called search_kb" in call.prompt for call in models.judged)


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("config.yaml", "max_turns", "max_turn", "config.yaml:7: unknown key 'max_turn'"),
        ("config.yaml", "max_turns: 3", "max_turns: many", "config.yaml:7: max_turns"),
        ("config.yaml", "{overall_score", "{overal_score", "config.yaml:13: numeric_thresholds"),
        ("config.yaml", "model: gpt-4o", "", "'model' is missing"),
        ("config.yaml", "./results/evaluation", "config.yaml/x", "cannot be written to"),
        ("config.yaml", "type: custom", "type: costum", "config.yaml:1: unknown agent_type"),
        ("scenarios.json", '"knowledge": []', '"knowlege": []', "scenarios.json:21: unknown key"),
        ("scenarios.json", '"contains"', '"contain"', "scenarios.json:12: assertions.0.match_mode"),
        ("scenarios.json", '"tom",', '"tom"', "scenarios.json:18: not valid JSON"),
        ("scenarios.json", "out-of-scope", "return-window", "two scenarios have the id"),
        ("short_reply_metric.py", "from ciagent", "from arksim.evaluator", "names from ciagent"),
    ],
)
def test_a_mistake_is_named_before_any_call(ciagent, config, models, file, old, new, said):
    edit(config.with_name(file), old, new)
    run = ciagent("simulate-evaluate", config)
    assert run.code == 2 and said in run.text and not models.server.calls


def test_scenarios_beside_the_config_are_the_default(config):
    named = read_project(config).scenarios
    lines = config.read_text().splitlines()
    config.write_text("\n".join(line for line in lines if "scenario_file_path" not in line))
    assert named and read_project(config).scenarios == named
