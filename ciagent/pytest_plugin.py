"""pytest collects a spec's queries as items. This module loads with every pytest: keep it light."""

from pathlib import Path

import pytest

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


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # Other plug-ins collect YAML too, so another name must say "spec" and be asked for.
    is_named = file_path.name.endswith(("spec.yaml", "spec.yml"))
    if file_path.name in _SPEC_NAMES or (is_named and parent.session.isinitpath(file_path)):
        from ciagent.cli.pytest_items import SpecCollector

        return SpecCollector.from_parent(parent, path=file_path)
    return None
