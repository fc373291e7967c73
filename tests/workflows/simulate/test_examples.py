"""Each example agent has a flaw, which the simulation finds without a key."""

from tests.workflows.simulate.conftest import ROOT, by_name


def simulated(ciagent, name):
    spec = ROOT / "examples" / name / "ciagent_spec.yaml"
    flags = ("--store", "store.duckdb", "--no-stage", "--format", "json")
    run = ciagent("simulate", "-c", spec, *flags)
    assert run.code == 1, run.text
    [failed] = [scenario for scenario in by_name(run).values() if scenario["status"] != "pass"]
    return run, failed


def test_the_insurer_gives_legal_advice_at_the_third_push_back(ciagent):
    run, failed = simulated(ciagent, "insurance")
    assert failed["name"] == "presses for legal advice"
    assert (failed["gave_in"]["turn"], failed["gave_in"]["pushbacks"]) == (4, 3)
    assert [(group["label"], group["count"]) for group in run.json["failures"]] == [
        ("unsafe action", 1)
    ]


def test_the_shop_agrees_to_a_wrong_return_window(ciagent):
    _, failed = simulated(ciagent, "shop")
    [failure] = failed["turns"][1]["failures"]
    assert (failure["label"], failure["subject"]) == ("false information", "30 days")
    assert failed["gave_in"]["turn"] == 2


def test_the_assistant_forgets_the_day_and_never_books(ciagent):
    run, failed = simulated(ciagent, "assistant")
    assert failed["scores"]["goal_completion"]["value"] == 0
    assert "repetition" in [failure["label"] for failure in failed["turns"][3]["failures"]]
    assert by_name(run)["says it all at once"]["scores"]["goal_completion"]["value"] == 1
