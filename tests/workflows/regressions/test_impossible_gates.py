"""`promote` writes no gate that an honest agent cannot pass, and weakens none without asking."""

import json
from pathlib import Path

import pytest

SPEC = "adapter: desk:answer\nqueries:\n- {query: Returns, correctness: {facts: [30 days]}}\n"
AGENT = """
{decorator}
def look_up_{name}(q): return {found}
def answer(query):
    found = look_up_{name}(query)
    call = ToolCall(id="1", name="look_up_{name}", arguments=dict(q=query), result=found)
    return AgentResponse(content="90 days", tool_calls=[call])
"""


@pytest.fixture
def staged(ciagent, project, sql):
    def stage(found, name="rule", decorator="@world_tool"):
        project(SPEC, AGENT.format(found=found, name=name, decorator=decorator))
        assert ciagent("test", "--runs", 2).code == 1
        return sql("SELECT max(stage_id) AS id FROM staged")[0]["id"]

    return stage


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "cause"),
    [(([],), "returned nothing"), ((["30 days"], "plain", ""), "cannot answer for look_up_plain")],
)
def test_a_world_that_no_agent_can_pass_is_refused(ciagent, staged, agent, cause):
    stage_id = staged(*agent)
    refused = ciagent("promote", stage_id, "--freeze")
    assert (refused.code, cause in refused.text) == (1, True)
    assert not (Path("golden").exists() or Path("worlds").exists())
    forced = ciagent("promote", stage_id, "--freeze", "--force", "--format", "json")
    assert cause in forced.json["warnings"][-1]


@pytest.mark.slow
def test_promoting_again_drops_the_world_and_asks_before_weakening_the_gate(ciagent, staged):
    stage_id = staged(["Returns: 30 days."])
    first = ciagent("promote", stage_id, "--freeze", "--format", "json").json
    golden = Path(first["promoted"])
    assert (first["warnings"], bool(json.loads(golden.read_text())["world"])) == ([], True)
    before = golden.read_text()
    assert (ciagent("promote", stage_id, "--xfail").code, golden.read_text()) == (1, before)
    again = ciagent("promote", stage_id, "--xfail", "--yes", "--format", "json").json
    assert (again["lifecycle"], json.loads(golden.read_text()).get("world")) == ("xfail", None)
    assert "--world" not in again["next_command"]
