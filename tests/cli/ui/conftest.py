import threading
from contextlib import contextmanager

import httpx2
import pytest

from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.server import UiServer
from ciagent.store import Store
from tests.report.html.shop import original, shop  # noqa: F401


@contextmanager
def serving_ui():
    """On the working folder. Gives the address with its token."""
    server = UiServer(UiProject(Store(), "sam"), 0)
    thread = threading.Thread(target=server.serve)
    thread.start()
    try:
        yield server.address
    finally:
        server.stop()
        thread.join()


@pytest.fixture
def address():
    with serving_ui() as own:
        yield own


@pytest.fixture
def client(address):
    """It has been let in, and posts as the UI's own pages do."""
    origin = address.partition("/?")[0]
    settings = {"trust_env": False, "verify": False, "timeout": 60, "follow_redirects": True}
    with httpx2.Client(base_url=origin, headers={"Origin": origin}, **settings) as own:
        own.get(address, follow_redirects=False)
        yield own
