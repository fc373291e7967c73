"""What is stored of a rehearsal, beside the runner's rows."""

from enum import StrEnum

from msgspec import Struct

from ciagent.core.outcome import FaultKind

WITNESS_SPAN = "ciagent.rehearsal"


class ProviderFailure(StrEnum):
    """A way in which a primary model is made to fail."""

    AUTH = "auth"
    RATE_LIMIT = "429"
    OUTAGE = "5xx"
    TIMEOUT = "timeout"


class Touch(Struct, kw_only=True):
    """What a change does to one file."""

    file: str
    summary: str
    lines: list[int] = []
    """The first hundred; in Parquet, rows."""


class Leftover(Struct, kw_only=True, frozen=True):
    """A place where the old name or value still stands."""

    file: str
    line: int | None
    """In Parquet the row, and in a PDF the page. Null in a file's name, or in a binary file."""
    text: str
    blocking: bool = False
    """It stops the sweep, unless the change has `allow_leftovers`."""


class PlannedChange(Struct, kw_only=True):
    kind: str
    touches: list[Touch]
    leftovers: list[Leftover] = []
    """The first thousand."""


class ChangedFact(Struct, kw_only=True):
    old: str
    new: str
    about: str | None
    source: str
    """`path:line` in the copy."""


class PlannedQuestion(Struct, kw_only=True):
    id: str
    """Its `case_id` in the store."""
    agent: str
    question: str
    failure: ProviderFailure | None = None
    control_id: str | None = None


class PlannedScenario(Struct, kw_only=True):
    name: str
    file: str | None
    description: str | None
    warm_up: bool
    fact: ChangedFact | None
    """With --from-facts."""
    changes: list[PlannedChange]
    questions: list[PlannedQuestion]


class SkippedFact(Struct, kw_only=True):
    query: str
    value: str
    reason: str


class PlannedAgent(Struct, kw_only=True):
    name: str
    primary: str
    fallback: str | None


class SweepPlan(Struct, kw_only=True):
    """What a sweep will do, as `--dry-run` shows it."""

    profile: str
    runs: int
    quorum: int
    attempts: int
    files: int
    bytes: int
    """Of each copy."""
    agents: list[PlannedAgent]
    scenarios: list[PlannedScenario]
    skipped_facts: list[SkippedFact] | None
    """Null without --from-facts."""
    problems: list[str]
    """What stops the sweep."""
    warnings: list[str]


class Choices(Struct, kw_only=True):
    """What was asked for, which --resume asks for again."""

    scenarios: list[str] = []
    tags: list[str] = []
    agents: list[str] = []
    from_facts: bool = False
    spec: str | None = None
    sample: int | None = None
    control: bool = False
    failures: list[ProviderFailure] = []
    warm_up: bool = False
    strict: bool = False
    judges: list[str] = []


class LiveCheck(Struct, kw_only=True):
    before: str
    after: str | None = None
    """Both are SHA-256 checksums. Null if the sweep was killed."""
    changed: list[str] = []


class SweepRecord(Struct, kw_only=True):
    profile_path: str
    choices: Choices
    plan: SweepPlan
    fingerprint: str
    """Of the profile and the scenarios."""
    live: LiveCheck
    seconds: float = 0
    """Spent in all its sittings."""


class Role(StrEnum):
    PRIMARY = "primary"
    FALLBACK = "fallback"


class Incident(Struct, kw_only=True, frozen=True):
    """A call that a provider did not answer, and that no retry made good."""

    kind: FaultKind
    role: Role | None
    provider: str | None
    model: str | None
    key_env: str | None
    message: str

    def whose(self, agent: str, profile: str) -> str:
        model = ":".join(filter(None, (self.provider, self.model)))
        parts = (
            f"agent {agent}",
            f"profile {profile}",
            model and f"{self.role or 'model'} {model}",
            self.key_env and f"key ${self.key_env}",
        )
        return ", ".join(filter(None, parts))


class Witness(Struct, kw_only=True):
    """What was seen of one attempt from outside the agent. It is stored with the trace."""

    calls: int = 0
    answered_by: list[Role] = []
    other_models: list[str] = []
    """Those that answered, and that the profile does not name."""
    other_settings: list[str] = []
    sabotaged: int = 0
    """The calls that were made to fail."""
    incidents: list[Incident] = []
    refused_writes: list[str] = []
    has_timed_out: bool = False
    setup_calls: int = 0
    setup_cost_usd: float | None = 0
    """Of the calls before the question: on import, to warm up, to refresh."""
