"""A recorded conversation in upstream CIAgent's format: a golden, or a staged failure."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ciagent.core.errors import CiagentError
from ciagent.core.files.json_document import read_json
from ciagent.core.files.validation import validated
from ciagent.core.jsontext import decoded
from ciagent.core.spec.schema import Layers, Scenario, SpanAssertion
from ciagent.core.trace import Span, SpanKind
from ciagent.core.turn import Turn
from ciagent.core.upstream import models
from ciagent.core.upstream.traces import trace_of, turn_of

_STEP_KINDS = {SpanKind.LLM: models.SpanKind.LLM_CALL}


class _EnvelopePart(BaseModel):
    # Keys of another release are kept, so that rewriting a file loses none.
    model_config = ConfigDict(extra="allow", defer_build=True, use_attribute_docstrings=True)


class ScenarioSummary(_EnvelopePart):
    name: str | None = None
    persona: str | None = None
    goal: str | None = None
    max_turns: int | None = None
    spec: Scenario | None = None
    """The checks of a replay."""
    span_assertions: list[SpanAssertion] = []
    reference: str | None = None
    """These two fields come from a query, and apply to the last turn."""


class Metadata(_EnvelopePart):
    termination: str | None = None
    checks_passed: bool | None = None
    redaction_key_id: str | None = None
    """Identifies the CIAGENT_REDACT_KEY that redacted this file, if it was redacted."""


class RecordedTurn(_EnvelopePart):
    turn_index: int = 0
    user_message: str
    trace: models.Trace


class StagingNote(_EnvelopePart):
    run_id: str | None = None
    staged_at: datetime | None = None
    scenario_id: str | None = None
    source: str | None = None
    classification: str = "unverified"
    runs_observed: int = 1
    verdicts: list[bool | None] = []
    flip_source: str | None = None
    flip_reason: str | None = None
    failure_summary: str | None = None


class Provenance(_EnvelopePart):
    staged_run_id: str | None = None
    trace_id: str | None = None
    """Of an imported trace."""
    classification_at_promotion: str | None = None
    promoted_at: datetime | None = None
    lifecycle: Literal["gate", "xfail"] = "gate"
    flipped_at: datetime | None = None
    failed_checks: list[str] = []
    """A replay that cannot make one of these checks is not measured."""


class Envelope(_EnvelopePart):
    """A recorded conversation."""

    schema_version: Literal[2] = 2
    mode: Literal["single", "scripted", "simulated", "replay"] = "scripted"
    """`single` is a query, which is replayed through the spec's `adapter`."""
    agent: str = ""
    version: str = ""
    captured_at: str = ""
    scenario: ScenarioSummary = Field(default_factory=ScenarioSummary)
    metadata: Metadata = Field(default_factory=Metadata)
    world: str | None = None
    """The frozen world to replay against, as a path from this file's folder."""
    turns: list[RecordedTurn] = Field(min_length=1)
    staging: StagingNote | None = None
    provenance: Provenance | None = None

    @property
    def name(self) -> str:
        spec = self.scenario.spec
        return self.scenario.name or (spec and spec.name) or self.turns[0].user_message

    @property
    def messages(self) -> list[str]:
        return [turn.user_message for turn in self.turns]

    @property
    def is_xfail(self) -> bool:
        return self.provenance is not None and self.provenance.lifecycle == "xfail"

    def recorded_turns(self) -> list[Turn]:
        return [turn_of(turn.trace, turn.user_message) for turn in self.turns]

    def to_json(self) -> dict[str, Any]:
        """Leaves out unset checks, because setting one to its default can change the outcome."""
        data = self.model_dump(mode="json", exclude_none=True)
        data["scenario"] = self.scenario.model_dump(mode="json", exclude_unset=True)
        data["turns"] = [turn.model_dump(mode="json") for turn in self.turns]
        return data


def read_envelope(path: Path) -> Envelope:
    return envelope_in(path, read_json(path))


def is_envelope(document: Any) -> bool:
    return isinstance(document, dict) and "turns" in document


def envelope_in(path: Path, document: Any) -> Envelope:
    if not is_envelope(document):
        raise CiagentError(
            "not a recorded conversation: it has no `turns`",
            file=path,
            hint="`ciagent promote` and `ciagent simulate --record` write them. "
            "For an export of traces, run `ciagent import` and name a trace's id.",
        )
    return validated(Envelope, document, path, "Fix the file, or record it again.")


def envelope_of(
    agent: str,
    title: str,
    definition: Mapping[str, Any],
    turns: Sequence[Turn],
    ended_by: str | None = None,
) -> Envelope:
    """`definition` is a query or a scenario as JSON data, as a run stores it."""
    setting = setting_of(title, definition, [turn.question or "" for turn in turns])
    selected = {each.selector.name for each in setting.span_assertions}
    is_query, is_scripted = "query" in definition, bool(setting.spec and setting.spec.turns)
    return Envelope(
        mode="single"
        if is_query and len(turns) == 1
        else "scripted"
        if is_scripted
        else "simulated",
        agent=agent,
        captured_at=datetime.now(UTC).isoformat(),
        scenario=setting,
        metadata=Metadata(termination=ended_by),
        turns=[
            RecordedTurn(
                turn_index=place,
                user_message=turn.question or "",
                trace=_trace(turn, agent, selected),
            )
            for place, turn in enumerate(turns)
        ],
    )


def setting_of(
    title: str, definition: Mapping[str, Any], messages: Sequence[str]
) -> ScenarioSummary:
    if "query" not in definition:
        spec = Scenario.model_validate(_only(definition, *Scenario.model_fields))
        return ScenarioSummary(
            name=title, persona=spec.persona, goal=spec.goal, max_turns=spec.max_turns, spec=spec
        )
    fields = {"name": title, "turns": messages, "outcome": _only(definition, *Layers.model_fields)}
    fields |= _only(definition, "tags", "description")
    return ScenarioSummary(
        name=title,
        spec=Scenario.model_validate(fields),
        **_only(definition, "span_assertions", "reference"),
    )


def _only(fields: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: fields[name] for name in names if fields.get(name) is not None}


def _trace(turn: Turn, agent: str, selected: set[str]) -> models.Trace:
    """Prompts are most of a trace, so only the inner steps that a check reads are kept."""
    trace = trace_of(turn, agent)
    steps = [
        _step(span, name)
        for span in turn.spans
        if span.kind in (SpanKind.LLM, SpanKind.AGENT, SpanKind.CHAIN, None)
        for name in {span.name, span.model} & selected
    ]
    if any(step.name == agent for step in steps):
        trace.spans[0].name = ""
    trace.spans += steps
    return trace


def _step(span: Span, name: str | None) -> models.Span:
    return models.Span(
        kind=_STEP_KINDS.get(span.kind or SpanKind.AGENT, models.SpanKind.AGENT),
        name=name or "",
        input_data=decoded(span.input),
        output_data=decoded(span.output),
        attributes=span.attributes or {},
    )
