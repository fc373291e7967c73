"""A profile: the agents as production runs them, and the folders that they live in."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    StringConstraints,
    model_validator,
)

from ciagent.core.errors import CiagentError
from ciagent.core.files.validation import LineOf
from ciagent.core.spec.load import FileWithLines, load_model
from ciagent.core.spec.schema import Endpoint, JudgeConfig, Layers, Text
from ciagent.judge.llm import full_name

DEFAULT_NAME = "rehearsal.yaml"
PORT = "${port}"
_LOCAL_URL = re.compile(rf"https?://(127\.0\.0\.1|localhost|\[::1]):{re.escape(PORT)}(/|$)")

Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


def _with_provider(name: str) -> str:
    if (known := full_name(name)) is None:
        raise ValueError(f"{name!r} names no provider; write provider:model")
    return known


class _ProfileModel(BaseModel):
    model_config = Layers.model_config


class ModelChoice(_ProfileModel):
    model: Annotated[Text, AfterValidator(_with_provider)]
    """`provider:model`."""
    settings: dict[str, Any] = {}
    """Settings that are added to the agent's `settings`, or replace some of them."""
    key_env: Variable | Literal[""] | None = None
    """The variable that holds its key: by default the SDK's usual one, and "" for none."""
    base_url: Text | None = None
    """By default, the value of `base_url_env`, or else the provider's own address."""
    base_url_env: Variable | None = None
    """The variable that tells the agent where to call. By default, the SDK's usual one."""


_ModelEntry = Annotated[
    ModelChoice,
    BeforeValidator(
        lambda entry: {"model": entry} if isinstance(entry, str) else entry,
        json_schema_input_type=str | ModelChoice,
    ),
]


class AgentProfile(_ProfileModel):
    adapter: Text | None = None
    """`module:function` or `module:Class`, as in a spec."""
    command: Text | None = None
    """Instead of `adapter`, a shell command that starts the agent's server on `${port}`."""
    endpoint: Endpoint | None = None
    """How to call that server, as in a spec. Its `url` begins with `http://127.0.0.1:${port}`."""
    python: Text | None = None
    """The agent's interpreter. By default, the profile's `python`."""
    primary: _ModelEntry | None = None
    """The model that answers in production. Leave it out for an agent that calls no model."""
    fallback: _ModelEntry | None = None
    settings: dict[str, Any] = {}
    """What production sends with each call, such as its temperature and its thinking."""
    env: dict[Variable, str] = {}
    """Variables that are added to the profile's `env`, or replace some of them."""
    refresh: Text | None = None
    """A job to run after the changes: `module:function`, or with `command` a shell command."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.adapter) == bool(self.command) or bool(self.command) != bool(self.endpoint):
            raise ValueError("give either `adapter`, or both `command` and `endpoint`")
        if self.endpoint and not _LOCAL_URL.match(self.endpoint.url):
            raise ValueError(
                f"the endpoint's url must begin with http://127.0.0.1:{PORT}, "
                "because each attempt starts a server of its own"
            )
        if self.fallback and not self.primary:
            raise ValueError("`fallback` needs a `primary`")
        return self


class CopyEntry(_ProfileModel):
    path: Text
    """A folder or a file, relative to `root`."""
    to: Text | None = None
    """Its path in the copy. This is required if `path` is outside `root`."""


_PathOrCopyEntry = Annotated[
    CopyEntry,
    BeforeValidator(
        lambda entry: {"path": entry} if isinstance(entry, str) else entry,
        json_schema_input_type=str | CopyEntry,
    ),
]


class Profile(_ProfileModel):
    name: Text
    version: Literal[1] = 1
    root: Text = "."
    """The live folder that is copied from, relative to the profile."""
    copied: list[_PathOrCopyEntry] = Field(alias="copy", min_length=1)
    ignore: list[Text] = []
    """Patterns of what is neither copied nor checked, such as logs."""
    derived: list[Text] = []
    """Patterns of caches and indexes: they are copied, but no change touches or searches them."""
    scenarios: Text = "scenarios"
    """The scenarios' folder, relative to the profile."""
    python: Text | None = None
    """The interpreter that runs the agents, as in a spec. ciagent need not be installed there."""
    agents: dict[Text, AgentProfile] = Field(min_length=1)
    env: dict[Variable, str] = {}
    """Variables for the agents. Placeholders such as `${primary.model}` are filled in."""
    warm_up: bool = False
    """Ask each question once before the changes too, so that the agent's caches are full."""
    timeout_s: PositiveFloat = 120
    """The deadline of each answer, and of each call to a judge."""
    start_timeout_s: PositiveFloat = 300
    """The deadline of starting an agent, and of its `refresh`."""
    retries: NonNegativeInt = 0
    """How often an attempt is made again after a rate limit or an outage."""
    judge_config: JudgeConfig | None = None


@dataclass(frozen=True)
class ProfileFile(FileWithLines):
    path: Path
    profile: Profile
    line_of: LineOf

    @property
    def root(self) -> Path:
        return (self.path.parent / Path(self.profile.root).expanduser()).resolve()

    @property
    def scenarios(self) -> Path:
        return self.path.parent / Path(self.profile.scenarios).expanduser()


def load_profile(path: Path | None) -> ProfileFile:
    if path is None and not Path(DEFAULT_NAME).exists():
        raise CiagentError(
            f"there is no {DEFAULT_NAME} in this folder",
            hint="Name a profile with --profile; `ciagent rehearse --help` shows one.",
        )
    path = path or Path(DEFAULT_NAME)
    what = "A profile is a mapping with `name`, `copy` and `agents`."
    return ProfileFile(path, *load_model(path, Profile, what, typed_keys={"settings", "body"}))
