"""The records of a rehearsal that are stored in addition to the runner's rows."""

from enum import StrEnum

from msgspec import Struct, field

from ciagent.core.outcome import FaultKind

CALL_SUMMARY_SPAN = "ciagent.rehearsal"


class ProviderFailure(StrEnum):
    """A way in which a primary model is made to fail."""

    AUTH = "auth"
    RATE_LIMIT = "429"
    OUTAGE = "5xx"
    TIMEOUT = "timeout"


class FileChange(Struct, kw_only=True):
    """What a change does to one file."""

    file: str
    summary: str
    lines: list[int] = []
    """The first 100 changed lines, or rows in a Parquet file."""


class Leftover(Struct, kw_only=True, frozen=True):
    """A place that still has the old name or value."""

    file: str
    line: int | None
    """The row in Parquet, and the page in a PDF. Null for a file's name or a binary file."""
    text: str
    blocking: bool = False
    """Whether it stops the sweep. With `allow_leftovers`, none does."""


class PlannedChange(Struct, kw_only=True):
    kind: str
    touches: list[FileChange]
    leftovers: list[Leftover] = []
    """The first 1,000 places that still have the old text."""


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
    """The fact that --from-facts changed."""
    changes: list[PlannedChange]
    questions: list[PlannedQuestion]


class SkippedFact(Struct, kw_only=True):
    query: str
    value: str
    reason: str


class PlannedAgent(Struct, kw_only=True):
    name: str
    primary: str | None
    """Null for an agent that calls no model."""
    fallback: str | None


class SweepPlan(Struct, kw_only=True):
    """What a sweep will do, as `--dry-run` shows it."""

    profile: str
    runs: int
    quorum: int
    attempts: int
    files: int
    bytes: int
    """The size of each copy."""
    agents: list[PlannedAgent]
    scenarios: list[PlannedScenario]
    skipped_facts: list[SkippedFact] | None
    """Null without --from-facts."""
    problems: list[str]
    """The mistakes that prevent the sweep."""
    warnings: list[str]


class SweepChoices(Struct, kw_only=True):
    """The user's selection and flags, which --resume restores."""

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
    choices: SweepChoices
    plan: SweepPlan
    fingerprint: str
    """A hash of the profile and the scenarios."""
    live: LiveCheck
    seconds: float = 0
    """The sweep's duration, including the time before any --resume."""


class ModelRole(StrEnum):
    PRIMARY = "primary"
    FALLBACK = "fallback"


class ProviderIncident(Struct, kw_only=True, frozen=True):
    """A call that a provider did not answer, and that was not retried successfully."""

    kind: FaultKind
    role: ModelRole | None
    provider: str | None
    model: str | None
    key_env: str | None
    message: str

    def describe_caller(self, agent: str, profile: str) -> str:
        model = ":".join(filter(None, (self.provider, self.model)))
        parts = (
            f"agent {agent}",
            f"profile {profile}",
            model and f"{self.role or 'model'} {model}",
            self.key_env and f"key ${self.key_env}",
        )
        return ", ".join(filter(None, parts))


class CallSummary(Struct, kw_only=True):
    """One attempt's model calls as the gateway saw them. It is stored with the trace."""

    calls: int = 0
    answered_by: list[ModelRole] = []
    other_models: list[str] = []
    """The models that answered although the profile does not name them."""
    other_settings: list[str] = []
    failed_on_purpose: int = field(default=0, name="sabotaged")
    """The number of calls that --failover made fail."""
    incidents: list[ProviderIncident] = []
    refused_writes: list[str] = []
    has_timed_out: bool = False
    setup_calls: int = 0
    setup_cost_usd: float | None = 0
    """The cost of the calls before the question: on start-up, warm-up and refresh."""
