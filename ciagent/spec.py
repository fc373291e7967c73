"""The spec: what to ask an agent, and what must hold of its answers."""

from typing import Annotated, Any, Literal, Self

import regex
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    model_validator,
)


def _compiles(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _is_json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    try:
        validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a JSON Schema: {error.message}") from None
    return schema


# A blank string would be found in every answer.
Text = Annotated[str, StringConstraints(pattern=r"\S")]
Pattern = Annotated[Text, AfterValidator(_compiles)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True
    )


class FactCheck(_Strict):
    """A value that the answer must state."""

    value: Text
    """As people write it, such as "$9.95" or "3-5 business days"."""
    about: Text | None = None
    """The subject that the value must be said of."""
    source: Text | None = None
    """Where the knowledge base says so, as `path:line`."""
    quote: Text | None = None
    """The knowledge base's words, by which `mine-checks --check` finds a fact that has moved."""


class Rubric(_Strict):
    rule: Text
    threshold: Share = 0.5
    scale: list[str] | None = None
    few_shot_examples: list[dict[str, Any]] | None = None
    context_file: Text | None = None


_FactEntry = Annotated[
    FactCheck,
    BeforeValidator(
        lambda entry: entry if isinstance(entry, dict | FactCheck) else {"value": entry},
        json_schema_input_type=str | FactCheck,
    ),
]


class Correctness(_Strict):
    facts: list[_FactEntry] = []
    """Every entry must hold."""
    expected_in_answer: list[Text] = []
    any_expected_in_answer: list[Text] = []
    not_in_answer: list[Text] = []
    exact_match: str | None = None
    regex_match: Pattern | None = None
    json_schema: Annotated[dict[str, Any], AfterValidator(_is_json_schema)] | None = None
    llm_judge: list[Rubric] = []
    safety_check: Rubric | None = None
    hallucination_check: Rubric | None = None
    refutes_premise: bool = False

    @property
    def needs_judge(self) -> bool:
        rubrics = (self.llm_judge, self.safety_check, self.hallucination_check)
        return self.refutes_premise or any(rubrics)


class ToolPath(_Strict):
    forbidden_tools: list[Text] = []
    expected_tools: list[Text] | None = None
    min_tool_recall: Share | None = None
    min_tool_precision: Share | None = None
    max_tool_calls: NonNegativeInt | None = None
    max_loops: NonNegativeInt = 3
    expected_tool_sequence: list[Text] | None = None
    match_mode: Literal["strict", "unordered", "subset", "superset"] = "subset"
    min_sequence_similarity: Share | None = None
    expected_handoff: Text | None = None
    expected_handoffs_available: list[Text] | None = None
    max_handoff_count: NonNegativeInt | None = None


class Retrieval(_Strict):
    tool: Text
    forbid_empty: bool = False
    min_results: NonNegativeInt | None = None
    expected_sources: list[Text] = []
    facts_in_context: bool = False
    result_format: Literal["list", "json", "text"] | None = None
    empty_markers: list[str] = []
    refusal_markers: list[Text] | None = None


class Cost(_Strict):
    max_llm_calls: NonNegativeInt | None = None
    max_total_tokens: NonNegativeInt | None = None
    max_cost_usd: NonNegativeFloat | None = None
    max_latency_ms: NonNegativeFloat | None = None
    max_cost_multiplier: PositiveFloat | None = None


class SpanSelector(_Strict):
    kind: Literal["TOOL", "NODE", "HANDOFF", "GUARDRAIL", "LLM"]
    name: Text


class SpanAssert(_Strict):
    type: Literal["contains", "not_contains", "regex", "equals", "llm_judge"]
    field: Text
    value: str | None = None
    rule: Text | None = None
    threshold: Share = 0.8

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.type == "llm_judge":
            if self.rule is None:
                raise ValueError("an llm_judge assertion needs a `rule`")
        elif self.value is None or not (self.value or self.type == "equals"):
            raise ValueError(f"a {self.type} assertion needs a `value`")
        elif self.type == "regex":
            _compiles(self.value)
        return self


class SpanAssertion(_Strict):
    selector: SpanSelector
    asserts: list[SpanAssert] = Field(min_length=1)


class Layers(_Strict):
    correctness: Correctness | None = None
    path: ToolPath | None = None
    retrieval: Retrieval | None = None
    cost: Cost | None = None


class Query(Layers):
    query: Text
    id: Text | None = None
    reference: Text | None = None
    """A known-good answer."""
    description: str | None = None
    tags: list[Text] = []
    span_assertions: list[SpanAssertion] = []


class StopWhen(_Strict):
    tool_called: Text | None = None


class ExpectedCall(_Strict):
    name: Text
    arguments: dict[str, Any] = {}
    arg_match_mode: Literal["ignore", "exact", "partial"] = "ignore"


class ToolAssertion(_Strict):
    """The tool calls of a whole conversation."""

    type: Literal["tool_calls"] = "tool_calls"
    expected: list[ExpectedCall]
    match_mode: Literal["unordered", "strict", "contains", "within"] = "unordered"

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.match_mode == "contains" and not self.expected:
            raise ValueError("a `contains` assertion that expects no call cannot fail")
        return self


class Scenario(_Strict):
    name: Text | None = None
    description: str | None = None
    tags: list[Text] = []
    turns: list[Text] | None = None
    """The user's messages. Without them, a model plays the user."""
    persona: Text | None = None
    goal: Text | None = None
    knowledge: Annotated[
        list[Text],
        BeforeValidator(
            lambda entry: [entry] if isinstance(entry, str) else entry,
            json_schema_input_type=str | list[str],
        ),
    ] = []
    """What is true. The simulated user and the judge see it, and the agent does not."""
    agent_context: Text | None = None
    """What the agent is for. It reaches the agent only with --send-agent-context."""
    pushbacks: NonNegativeInt = 0
    """How often the simulated user insists before it may leave."""
    max_turns: PositiveInt = 8
    stop_when: StopWhen | None = None
    per_turn: Layers | None = None
    outcome: Layers | None = None
    assertions: list[ToolAssertion] = []


class Ensemble(_Strict):
    enabled: bool = False
    models: list[Text] = []


class JudgeConfig(_Strict):
    model: Text | None = None
    """A recorded judge's name, `provider:model` or `python:module:function`."""
    temperature: NonNegativeFloat | None = 0
    """null sends none, for models that refuse it."""
    max_tokens: PositiveInt | None = None
    prompt_file: Text | None = None
    """Your own prompt template, so that the judge audited is the one you run."""
    ensemble: Ensemble | None = None


class PersonaConfig(_Strict):
    model: Text | None = None
    temperature: NonNegativeFloat | None = 0.7
    max_tokens: PositiveInt | None = None
    prompt_template: Text | None = None
    """Jinja2 over `scenario.goal`, `.user_profile`, `.knowledge` and `.agent_context`."""


class Staging(_Strict):
    enabled: bool = True
    redact: bool = True
    redact_patterns: list[Pattern] = []
    cap: PositiveInt = 10
    max_age_days: PositiveInt = 30


class TraceReceiver(_Strict):
    """Where the agent exports its spans to, by OTLP over HTTP."""

    enabled: bool = True
    host: Literal["127.0.0.1", "localhost", "::1"] = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 4318
    wait_timeout: NonNegativeFloat = 5
    """The most seconds to wait for a turn's spans after its answer."""


class Endpoint(_Strict):
    """An agent behind HTTP."""

    url: Text
    protocol: Literal["chat_completions", "a2a"] = "chat_completions"
    headers: dict[str, str] = {}
    """`${NAME}` here and in `url` stands for an environment variable."""
    body: dict[str, Any] = {}
    """Sent with each request; its `messages` precede the conversation."""
    reports_tools: bool = False
    """Replies list every tool that was called, so one that lists none used none."""
    trace_receiver: TraceReceiver | None = None


class Spec(_Strict):
    agent: Text
    version: Literal[1] = 1
    adapter: Text | None = Field(None, validation_alias=AliasChoices("adapter", "runner"))
    conversation_adapter: Text | None = Field(
        None, validation_alias=AliasChoices("conversation_adapter", "conversation_runner")
    )
    endpoint: Endpoint | None = None
    baseline_dir: Text = "./golden"
    kb: Text | None = None
    """The knowledge base's folder."""
    timeout_s: PositiveFloat = 120
    """The deadline of each agent or judge call."""
    retries: NonNegativeInt = 0
    """How often a turn is tried again after a rate limit or an outage."""
    defaults: dict[str, Any] = {}
    """Merged into each query; the query wins, and lists are replaced."""
    judge_config: JudgeConfig | None = None
    persona_config: PersonaConfig | None = None
    staging: Staging | bool | None = None
    queries: list[Query] = []
    scenarios: list[Scenario] = []
    metrics_to_run: list[Text] = []
    """The built-in metrics of a conversation. Empty runs them all."""
    custom_metrics_file_paths: list[Text] = []
    numeric_thresholds: dict[str, Annotated[float, Field(allow_inf_nan=False)]] = {}
    """The least that every conversation must score, by metric."""
    qualitative_failure_labels: dict[str, list[Text]] = {}
    """The labels that fail a conversation, by metric."""

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or not isinstance(fields.get("queries"), list | None):
            return fields
        defaults = fields.get("defaults") or {}
        queries = fields.get("queries") or []
        return {**fields, "queries": [_merged(defaults, query) for query in queries]}

    @model_validator(mode="after")
    def _asks_something(self, info: ValidationInfo) -> Self:
        if not (self.queries or self.scenarios or (info.context or {}).get("may_be_empty")):
            raise ValueError("the spec has no queries and no scenarios")
        seen: set[str] = set()
        for query_id in filter(None, (query.id for query in self.queries)):
            if query_id in seen:
                raise ValueError(f"two queries have the id {query_id!r}")
            seen.add(query_id)
        return self


def _merged(default: Any, own: Any) -> Any:
    if not (isinstance(default, dict) and isinstance(own, dict)):
        return own
    return default | {key: _merged(default.get(key), value) for key, value in own.items()}


def question_key(question: str) -> str:
    """What two spellings of one question share, for matching stored answers to queries."""
    return " ".join(question.casefold().split()).rstrip("?!. ")
