"""Resolves the addresses and keys of an agent's models, and builds its process's environment."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ciagent.agents.remote.address import is_web_address
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.usercode.interpreter import find_python
from ciagent.workflows.rehearse.live_folders import FileTree
from ciagent.workflows.rehearse.profile import AgentProfile, ModelChoice, ProfileFile
from ciagent.workflows.rehearse.record import ModelRole


class _Sdk(NamedTuple):
    url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    url: str | None = None


_SDKS = {
    "openai": _Sdk(
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY",), "https://api.openai.com/v1"
    ),
    "azure": _Sdk(("AZURE_OPENAI_ENDPOINT",), ("AZURE_OPENAI_API_KEY",)),
    "anthropic": _Sdk(
        ("ANTHROPIC_BASE_URL",),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "https://api.anthropic.com",
    ),
    "google": _Sdk(
        ("GOOGLE_GEMINI_BASE_URL",),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "https://generativelanguage.googleapis.com",
    ),
}
_PLACEHOLDER = re.compile(r"\$\{([^{}]*)\}")


@dataclass(frozen=True, kw_only=True)
class ModelEndpoint:
    role: ModelRole
    provider: str
    model: str
    settings: dict[str, Any]
    url: str | None = field(repr=False)
    """The provider's address. If it is not known, the calls cannot go through the gateway."""
    url_variables: tuple[str, ...]
    key_env: str | None
    key: str | None = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def route(self) -> tuple[str, str | None]:
        return self.provider, self.url


@dataclass(frozen=True)
class ResolvedAgent:
    """An agent of the profile, with its models' addresses and keys read from the environment."""

    name: str
    profile: AgentProfile
    endpoints: tuple[ModelEndpoint, ...]
    """The primary and then the fallback, if it has them."""
    profile_name: str
    env: Mapping[str, str] = field(repr=False)
    """The profile's variables, whose placeholders are not yet filled in."""
    python: Path | None = None

    @property
    def primary(self) -> ModelEndpoint | None:
        return self.endpoints[0] if self.endpoints else None

    @property
    def venv(self) -> Path | None:
        """The virtual or conda environment that `python` belongs to."""
        folder = self.python.parent.parent if self.python else None
        is_venv = folder and any((folder / name).exists() for name in ("pyvenv.cfg", "conda-meta"))
        return folder if is_venv else None

    @property
    def fallback(self) -> ModelEndpoint | None:
        return self.endpoints[1] if len(self.endpoints) > 1 else None

    def environment(
        self, copy: Path, live: FileTree, urls: Mapping[ModelRole, str], port: int
    ) -> dict[str, str]:
        """The variables of the agent's process. `urls` replace the models' own addresses."""
        values = {"copy": str(copy), "agent": self.name, "profile": self.profile_name}
        sdk_variables: dict[str, str] = {}
        if self.profile.command:
            values["port"] = sdk_variables["PORT"] = str(port)
        for endpoint in reversed(self.endpoints):  # the primary wins a variable that both use
            role, url = endpoint.role, urls.get(endpoint.role) or endpoint.url or ""
            values |= {
                f"{role}.provider": endpoint.provider,
                f"{role}.model": endpoint.model,
                f"{role}.base_url": url,
                f"{role}.api_key": endpoint.key or "",
                f"{role}.settings": json.dumps(endpoint.settings),
            }
            sdk_variables |= dict.fromkeys(endpoint.url_variables if url else (), url)
            variables = _SDKS.get(endpoint.provider, _Sdk()).key_variables
            if endpoint.key and variables:
                name = endpoint.key_env if endpoint.key_env in variables else variables[0]
                sdk_variables[name] = endpoint.key
        known = {**os.environ, **values}
        for endpoint in self.endpoints:
            for name, value in endpoint.settings.items():
                text = value if isinstance(value, str) else json.dumps(value)
                known[f"{endpoint.role}.settings.{name}"] = text
        own = {name: _fill_placeholders(value, known) for name, value in self.env.items()}
        inherited = {
            name: value for name, value in os.environ.items() if not _is_model_variable(name)
        }
        environment = {
            name: _moved_to_copy(text, copy, live) for name, text in (inherited | own).items()
        }
        environment |= {variable_of(name): value for name, value in values.items()}
        direct = environment.get("no_proxy") or environment.get("NO_PROXY")
        direct = direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
        environment |= sdk_variables | {"PWD": str(copy), "NO_PROXY": direct, "no_proxy": direct}
        return environment


def variable_of(placeholder: str) -> str:
    """The environment variable that has a placeholder's value."""
    return f"CIAGENT_{placeholder.upper().replace('.', '_')}"


def _is_model_variable(variable: str) -> bool:
    return variable.startswith(("CIAGENT_PRIMARY_", "CIAGENT_FALLBACK_"))


def _fill_placeholders(text: str, known: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] not in known:
            hint = did_you_mean(found[1], known) or "Set it in your shell or in .env."
            raise CiagentError(f"{found[0]} is not set", hint=hint)
        return known[found[1]]

    return _PLACEHOLDER.sub(value, text)


def _moved_to_copy(value: str, copy: Path, live: FileTree) -> str:
    """Replaces each live path in a variable's value with the same path in the copy."""

    def moved(path: str) -> str:
        place = live.place_of(Path(os.path.realpath(path))) if path.startswith("/") else None
        is_copied = place in live.files or place in live.folders
        return str(copy / place) if place and is_copied and path[:2] != "//" else path

    return os.pathsep.join(map(moved, value.split(os.pathsep)))


def resolve_agents(profile_file: ProfileFile) -> dict[str, ResolvedAgent]:
    profile, agents = profile_file.profile, {}
    for name, agent in profile.agents.items():
        choices = {ModelRole.PRIMARY: agent.primary, ModelRole.FALLBACK: agent.fallback}
        # A shared variable about a model that this agent does not have is meant for the others.
        absent = [f"${{{role}." for role, choice in choices.items() if not choice]
        env = {k: v for k, v in profile.env.items() if not any(text in v for text in absent)}
        env |= agent.env
        try:
            python = find_python(agent.python or profile.python, profile_file.path.parent)
            endpoints = [_endpoint(role, c, agent, env) for role, c in choices.items() if c]
            agents[name] = ResolvedAgent(name, agent, tuple(endpoints), profile.name, env, python)
        except CiagentError as error:
            raise profile_file.error_at(error, "agents", name) from None
    return agents


def _endpoint(
    role: ModelRole, choice: ModelChoice, agent: AgentProfile, env: Mapping[str, str]
) -> ModelEndpoint:
    def value_of(variable: str) -> str | None:
        written = env.get(variable, "")
        is_ours = re.search(r"\$\{(primary|fallback)\.", written)
        return (
            _fill_placeholders(written, os.environ)
            if written and not is_ours
            else os.environ.get(variable)
        )

    provider, _, model = choice.model.partition(":")
    sdk = _SDKS.get(provider, _Sdk())
    url_variables = (choice.base_url_env,) if choice.base_url_env else sdk.url_variables
    url = choice.base_url and _fill_placeholders(choice.base_url, os.environ)
    url = url or next(filter(None, map(value_of, url_variables)), sdk.url)
    if url and not is_web_address(url := url.strip().rstrip("/")):
        cause = f"the address of {choice.model} is not an http:// or https:// URL"
        raise CiagentError(cause, hint="Correct its `base_url`, or the variable that holds it.")
    key_variables = sdk.key_variables if choice.key_env is None else (choice.key_env,)
    key_env = next(filter(value_of, key_variables), "".join(key_variables[:1])) or None
    return ModelEndpoint(
        role=role,
        provider=provider,
        model=model,
        settings=agent.settings | choice.settings,
        url=url,
        url_variables=url_variables,
        key_env=key_env,
        key=(key_env and value_of(key_env)) or None,
    )
