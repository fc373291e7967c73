import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from ciagent.cli.main import cli

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

_CORPUS = os.environ.get("CIAGENT_CORPUS") and Path(os.environ["CIAGENT_CORPUS"]).resolve()
_SERVICES = (
    "CIAGENT_",
    "GITHUB_",
    "OPENAI_",
    "ANTHROPIC_",
    "GEMINI_",
    "GOOGLE_",
    "LANGFUSE_",
    "LANGSMITH_",
)


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """Everything shown, with line wrapping undone."""
        return " ".join((self.out + self.err).split())


@pytest.fixture(autouse=True)
def _empty_folder_and_no_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(_SERVICES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CIAGENT_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "100")  # the width of piped output, whatever runs the tests


@pytest.fixture
def ciagent():
    """Runs the command line in this process: ciagent("sql", "SELECT 1")."""

    def run(*args, stdin=None):
        result = CliRunner().invoke(cli, list(map(str, args)), input=stdin, catch_exceptions=False)
        return Run(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def sql(ciagent):
    """The rows of a query on the working folder's store."""

    def rows(query, *args):
        run = ciagent("sql", query, "--format", "json", *args)
        assert run.code == 0, run.text
        return run.json

    return rows


@pytest.fixture(scope="session")
def corpus():
    if not _CORPUS:
        pytest.skip("CIAGENT_CORPUS is unset: the public corpus is not part of the repository")
    return _CORPUS
