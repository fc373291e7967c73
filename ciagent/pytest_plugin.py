"""pytest collects a spec's queries as items. This module loads with every pytest: keep it light."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ciagent.models import Trace

_SPEC_NAMES = ("ciagent_spec.yaml", "agentci_spec.yaml")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ciagent", "the queries of ciagent specs").addoption
    add("--ciagent-runs", type=int, metavar="N", help="run each query N times")
    add("--ciagent-quorum", metavar="K/N", help="run each query N times, and need K passes")
    add("--ciagent-fail-on-flaky", action="store_true", help="fail a query that flips")
    add("--ciagent-flaky-sources", metavar="A,B", help="fail on flips from these sources only")
    add("--ciagent-workers", type=int, default=4, metavar="N", help="calls at once (4)")
    add("--ciagent-mock", action="store_true", help="make answers up: no agent, key or cost")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ciagent: a query of a ciagent spec")


@pytest.fixture
def ciagent_trace(request: pytest.FixtureRequest) -> Iterator["Trace"]:
    """A trace of the model and tool calls that the test has made so far."""
    from ciagent.agents.capture.context import live_trace

    with live_trace(request.node.name) as trace:
        yield trace


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # Other plug-ins collect YAML too, so another name must say "spec" and be asked for.
    is_named = file_path.name.endswith(("spec.yaml", "spec.yml"))
    if file_path.name in _SPEC_NAMES or (is_named and parent.session.isinitpath(file_path)):
        from ciagent.cli.pytest_items import SpecCollector

        return SpecCollector.from_parent(parent, path=file_path)
    return None
