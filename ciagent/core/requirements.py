"""Finds the packages that are missing or too old, from the requirements that ciagent declares.

Beside an agent, a later install of the agent's own packages can downgrade those of ciagent.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import Requirement

from ciagent.core.errors import CiagentError
from ciagent.core.install import install_hint

_MODEL_CLIENT = "pydantic-ai-slim"
# These providers speak OpenAI's protocol, through its SDK.
_EXTRA_OF_PROVIDER = {"azure": "openai", "ollama": "openai"}


@dataclass(frozen=True)
class UnmetRequirement:
    name: str
    versions: str
    installed: str | None

    def __str__(self) -> str:
        state = f"{self.installed} is installed" if self.installed else "it is not installed"
        return f"{self.name}{self.versions}, but {state}"


def unmet_requirements(extra: str = "") -> list[UnmetRequirement]:
    """Those of an extra of ciagent or of a model provider; by default, those of ciagent itself."""
    extra = _EXTRA_OF_PROVIDER.get(extra, extra)
    return list(dict.fromkeys([*_unmet("ciagent", extra), *_unmet(_MODEL_CLIENT, extra)]))


def missing_sdk(feature: str, extra: str = "") -> CiagentError:
    """Explains an `ImportError` in a feature, such as a judge, by naming the version it needs."""
    if unmet := unmet_requirements() or unmet_requirements(extra):
        return CiagentError(f"{feature} needs {unmet[0]}", hint=how_to_meet(unmet))
    return CiagentError(
        f"{feature} needs a package that cannot be imported",
        hint="Install the provider's SDK in ciagent's environment. `ciagent doctor` checks it.",
    )


def how_to_meet(unmet: list[UnmetRequirement]) -> str:
    hint = install_hint(*(each.name + each.versions for each in unmet))
    if any(each.installed for each in unmet):
        hint += (
            " If your agent needs the installed version, install ciagent on its own"
            " (`uv tool install`), and set `python` in the spec."
        )
    return hint


def _unmet(distribution: str, extra: str) -> Iterator[UnmetRequirement]:
    try:
        requirements = map(Requirement, metadata.requires(distribution) or ())
    except metadata.PackageNotFoundError:
        return
    for requirement in requirements:
        marker = requirement.marker
        is_always_needed = marker is None or marker.evaluate({"extra": ""})
        is_for_extra = marker and not is_always_needed and marker.evaluate({"extra": extra})
        if is_for_extra if extra else is_always_needed:
            installed = _installed_version(requirement.name)
            if not (installed and requirement.specifier.contains(installed, prereleases=True)):
                versions = ",".join(sorted(map(str, requirement.specifier), reverse=True))
                yield UnmetRequirement(requirement.name, versions, installed)


def _installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
