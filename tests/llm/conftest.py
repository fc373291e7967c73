import pytest

from tests.llm.server import serving


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server
