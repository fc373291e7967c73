from importlib import metadata

import pytest

from ciagent.core.requirements import missing_sdk, unmet_requirements


@pytest.fixture
def installed(monkeypatch):
    """Set a package's version here to pretend that it is installed."""
    versions, real = {}, metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: versions.get(name) or real(name))
    return versions


def test_an_old_sdk_is_named_with_the_version_that_is_needed(installed, ciagent):
    assert unmet_requirements("openai") == []
    installed["openai"] = "1.109.1"
    [unmet] = unmet_requirements("azure")
    assert (unmet.name, unmet.versions[:2], unmet.installed) == ("openai", ">=", "1.109.1")
    assert f"openai{unmet.versions}, but 1.109.1" in missing_sdk("the judge", "openai").cause

    installed["pydantic-ai-slim"] = "1.30.1"
    run = ciagent("doctor", "--format", "json")
    found = {(c["area"], c["status"]): c["finding"] for c in run.json["checks"]}
    assert (run.code, "pydantic-ai-slim>=" in found["packages", "error"]) == (2, True)
    assert f"openai{unmet.versions}" in found["extras", "warn"]
