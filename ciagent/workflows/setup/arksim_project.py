"""`ciagent init --arksim`: a first project in ArkSim's layout."""

from pathlib import Path
from typing import Any

from ciagent.workflows.setup.ci_files import find_repository
from ciagent.workflows.setup.init import ENDPOINTS, default_agent_name
from ciagent.workflows.setup.interpreter import project_python
from ciagent.workflows.setup.scaffold import NewFile, Scaffold, write_files
from ciagent.workflows.setup.template import render_template

_RUN = "ciagent simulate-evaluate config.yaml"


def init_arksim(agent_type: str, *, force: bool) -> Scaffold:
    agent: dict[str, Any] = {"agent_name": default_agent_name(), "agent_type": agent_type}
    head: dict[str, Any] = {"agent_config": agent}
    purposes = {"config.yaml": "the agent, the model and the gates", "scenarios.json": "the users"}
    if agent_type in ENDPOINTS:
        agent["api_config"] = {"endpoint": ENDPOINTS[agent_type]["url"]}
        if agent_type == "chat_completions":
            agent["api_config"]["body"] = {"messages": []}
        connect = "Set the endpoint in config.yaml"
    else:
        agent["custom_config"] = {"module_path": "./my_agent.py"}
        purposes["my_agent.py"] = "calls your agent"
        connect = "Call your agent in my_agent.py"
        if python := project_python(Path(), find_repository().root):
            head["python"] = python
    files = [
        NewFile(Path(name), render_template(name, head=head), purpose)
        for name, purpose in purposes.items()
    ]
    scaffold = write_files(files, force=force)
    scaffold.next_steps = [
        f"{_RUN} --mock",
        connect,
        "Describe your own users in scenarios.json, and set OPENAI_API_KEY",
        _RUN,
    ]
    return scaffold
