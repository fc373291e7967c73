import json
import shutil
import tempfile
from pathlib import Path

import jsonschema
import pytest

from tests.agents.provider import KEY, model, serving

ROOT = Path(__file__).parents[3]
RETURNS = "You can return a kettle within 30 days of delivery.\n"
SHORTER = {"replace": {"file": "kb/returns.md", "old": "30 days", "new": "14 days"}}


class Live:
    """A live set-up in the working folder."""

    def __init__(self, ciagent):
        self._ciagent = ciagent
        shutil.copy(Path(__file__).with_name("bot.py"), "bot.py")
        self.write("kb/returns.md", RETURNS)
        self.write("kb/shipping.md", "Standard shipping costs $6.50.\n")
        self.profile()

    def write(self, name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)

    def profile(self, function="honest", agent=(), **more):
        support = {"adapter": f"bot:{function}", "primary": "openai:gpt-4o-mini", **dict(agent)}
        profile = {"name": "production", "copy": ["kb"], "agents": {"support": support}} | more
        self.write("rehearsal.yaml", json.dumps(profile, indent=1))

    def scenario(self, name="shorter", changes=(SHORTER,), **question):
        question = {"ask": "How long to return it?", "must_contain": "14 days"} | question
        scenario = {"changes": list(changes), "questions": [question]}
        self.write(f"scenarios/{name}.json", json.dumps(scenario, indent=1))

    def rehearse(self, *args):
        return self._ciagent("rehearse", *args)

    def report(self, *args):
        run = self.rehearse(*args, "--format", "json")
        assert run.out, run.text
        return run.code, run.json


def check_fits(document, name):
    """The published schema of that name."""
    schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator(schema).validate(document)


def contents(folder):
    """Every name and byte, but the store's."""
    paths = (path for path in Path(folder).rglob("*") if ".ciagent" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def provider(monkeypatch):
    """It knows one key. Tests may put another `respond` in place."""

    def respond(request):
        if (key := request.headers["Authorization"].removeprefix("Bearer ")) == KEY:
            return model(request)
        return 401, {"error": {"message": f"The key {key} has expired."}}

    with serving(respond) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


@pytest.fixture
def live(ciagent, provider, tmp_path, monkeypatch):
    for name in ("live", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "live")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return Live(ciagent)
