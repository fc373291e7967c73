"""The example agents, through their real SDKs and `ciagent test`."""

import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openai", "anthropic", "langgraph"])
def test_an_example_passes_every_layer(name, provider, ciagent, sql, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    spec = EXAMPLES / f"{name}_agent" / "ciagent_spec.yaml"
    try:
        run = ciagent("test", "-c", spec, "--store", "store.duckdb", "--format", "json")
    finally:
        sys.modules.pop("agent", None)
    assert run.code == 0, run.text
    for result in run.json["results"]:
        layers = [result[layer]["status"] for layer in ("correctness", "path", "retrieval", "cost")]
        assert layers == ["pass"] * 4, result
    totals = "SELECT tools, llm_calls, input_tokens FROM traces"
    row = {"tools": ["search_policies"], "llm_calls": 2, "input_tokens": 200}
    assert sql(totals, "--store", "store.duckdb") == [row] * 2
