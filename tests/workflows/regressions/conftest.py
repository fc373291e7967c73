import shutil
import sys
from pathlib import Path

import pytest

UPSTREAM = Path(__file__).parents[3] / "fixtures/peers/ciagent"


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Changes a file of the project, so that the next command imports it afresh."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", sys.path[:])

    def forget():
        for name, module in list(sys.modules.items()):
            if str(tmp_path) in (vars(module).get("__file__") or ""):
                del sys.modules[name]

    def change(path, old, new):
        text = Path(path).read_text()
        assert old in text
        Path(path).write_text(text.replace(old, new))
        forget()

    yield change
    forget()


@pytest.fixture
def kettle_shop(edit):
    shutil.copytree(UPSTREAM, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture
def project(edit):
    def write(spec, agent):
        Path("desk.py").write_text(
            "from ciagent import AgentResponse, ToolCall\nfrom ciagent.world import world_tool\n"
            + agent
        )
        Path("ciagent_spec.yaml").write_text("agent: desk\n" + spec)

    return write
