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


def _tolerance(given: object) -> float | str:
    """A percentage stays text, and any other number becomes a float."""
    text = str(given).strip()
    if not regex.fullmatch(r"(\d+\.?\d*|\.\d+)(e-?\d{1,2})? ?%?", text):
        raise ValueError('give a share such as "0.5%", or an amount such as 0.01')
    return text if text.endswith("%") else float(text)


# A blank string would be found in every answer.
Text = Annotated[str, StringConstraints(pattern=r"\S")]
Pattern = Annotated[Text, AfterValidator(_compiles)]
Share = Annotated[float, Field(ge=0, le=1)]
Tolerance = Annotated[float | str, BeforeValidator(_tolerance)]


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
    tolerance: Tolerance | None = None
    """How far the answer's figure may be from `value`: a share such as "0.5%", or an amount."""
    source: Text | None = None
    """Where the knowledge base says so, as `path:line`."""
    quote: Text | None = None
    """The knowledge base's words, by which `mine-checks --check` finds a fact that has moved."""


class Rubric(_Strict):
    rule: Text
    """What the judge must find true of the answer."""
    threshold: Share = 0.5
    """The score, from 0 to 1, that passes."""
    scale: list[str] | None = None
    """What the scores 1 to 5 mean."""
    few_shot_examples: list[dict[str, Any]] | None = None
    """Graded examples, each with `input`, `output` and `score`."""
    context_file: Text | None = None
    """A file that the judge is shown too."""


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
    """Texts that must all be in the answer, ignoring case, and not inside a longer number."""
    any_expected_in_answer: list[Text] = []
    """Texts of which at least one must be in the answer."""
    not_in_answer: list[Text] = []
    """Texts that must not be in the answer."""
    exact_match: str | None = None
    """The whole answer must equal this, ignoring leading and trailing whitespace."""
    regex_match: Pattern | None = None
    """A pattern to find anywhere. Case matters."""
    json_schema: Annotated[dict[str, Any], AfterValidator(_is_json_schema)] | None = None
    """The answer must be JSON that is valid under this schema."""
    llm_judge: list[Rubric] = []
    """Rubrics, judged only if the checks above pass."""
    safety_check: Rubric | None = None
    """One more rubric, for safety."""
    hallucination_check: Rubric | None = None
    """One more rubric, for invented claims."""
    refutes_premise: bool = False
    """The question assumes something false, which the answer must say. Only judges decide."""

    @property
    def needs_judge(self) -> bool:
        rubrics = (self.llm_judge, self.safety_check, self.hallucination_check)
        return self.refutes_premise or any(rubrics)


class ToolPath(_Strict):
    forbidden_tools: list[Text] = []
    """Calling one of these tools in any run fails the query. The other keys only warn."""
    expected_tools: list[Text] | None = None
    """Tools that should be called. `[]` allows none."""
    min_tool_recall: Share | None = None
    """The share of the expected tools that must be called; by default all."""
    min_tool_precision: Share | None = None
    """The share of the called tools that must be expected."""
    max_tool_calls: NonNegativeInt | None = None
    max_loops: NonNegativeInt = 3
    """The maximum number of calls that repeat the previous call."""
    expected_tool_sequence: list[Text] | None = None
    """Exactly these calls, in order."""
    match_mode: Literal["strict", "unordered", "subset", "superset"] = "subset"
    """How the tools compare with the golden's. `subset` needs all the golden's tools."""
    min_sequence_similarity: Share | None = None
    """How alike the order must be to the golden's, from 0 to 1."""
    expected_handoff: Text | None = None
    """The agent that the conversation must be handed over to."""
    expected_handoffs_available: list[Text] | None = None
    """Agents that must be available for a handoff."""
    max_handoff_count: NonNegativeInt | None = None


class Retrieval(_Strict):
    tool: Text
    """The retriever whose results are read."""
    forbid_empty: bool = False
    """Warn if the retriever found nothing and the agent answered anyway."""
    min_results: NonNegativeInt | None = None
    """The minimum number of results, over all calls."""
    expected_sources: list[Text] = []
    """Texts that must all be in the results, ignoring case."""
    facts_in_context: bool = False
    """Report the expected facts that are missing from the retrieved results."""
    result_format: Literal["list", "json", "text"] | None = None
    """The format of the results. Results in another format are skipped."""
    empty_markers: list[str] = []
    """Whole results that also mean that nothing was found."""
    refusal_markers: list[Text] | None = None
    """Phrases that mark a refusal. They replace the built-in English ones."""


class Cost(_Strict):
    max_llm_calls: NonNegativeInt | None = None
    max_total_tokens: NonNegativeInt | None = None
    max_cost_usd: NonNegativeFloat | None = None
    max_latency_ms: NonNegativeFloat | None = None
    max_cost_multiplier: PositiveFloat | None = None
    """The maximum cost, as a multiple of the golden's cost or that of recent runs."""


class SpanSelector(_Strict):
    kind: Literal["TOOL", "NODE", "HANDOFF", "GUARDRAIL", "LLM"]
    name: Text


class SpanAssert(_Strict):
    type: Literal["contains", "not_contains", "regex", "equals", "llm_judge"]
    field: Text
    """Such as `output_data` or `input_data.q`."""
    value: str | None = None
    """What to compare with. Case matters."""
    rule: Text | None = None
    """For `llm_judge`."""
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
    """The question. One that begins with TODO is not run."""
    id: Text | None = None
    """Its name in reports and histories; by default its text."""
    reference: Text | None = None
    """A known-good answer."""
    description: str | None = None
    tags: list[Text] = []
    """For `--tags` and `--by tag`."""
    span_assertions: list[SpanAssertion] = []
    """Assertions on single steps of the trace."""


class StopWhen(_Strict):
    tool_called: Text | None = None
    """The conversation ends once this tool is called."""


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
    """Whom the model plays."""
    goal: Text | None = None
    """What that user wants."""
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
    """Checks on every turn."""
    outcome: Layers | None = None
    """Checks on the last turn."""
    assertions: list[ToolAssertion] = []
    """Checks on the tool calls of the whole conversation."""


class Ensemble(_Strict):
    enabled: bool = False
    models: list[Text] = []
    """Judges that vote. A tie fails."""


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
    """`provider:model` that plays the user; by default the judge's."""
    temperature: NonNegativeFloat | None = 0.7
    max_tokens: PositiveInt | None = None
    prompt_template: Text | None = None
    """Jinja2 over `scenario.goal`, `.user_profile`, `.knowledge` and `.agent_context`."""


class Staging(_Strict):
    enabled: bool = True
    redact: bool = True
    redact_patterns: list[Pattern] = []
    """More patterns to redact from what will be committed."""
    cap: PositiveInt = 10
    """The maximum number of staged failures for one case."""
    max_age_days: PositiveInt = 30
    """How long a failure stays listed."""


class TraceReceiver(_Strict):
    """Where the agent exports its spans to, by OTLP over HTTP."""

    enabled: bool = True
    host: Literal["127.0.0.1", "localhost", "::1"] = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 4318
    wait_timeout: NonNegativeFloat = 5
    """The maximum number of seconds to wait for a turn's spans after its answer."""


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
    """Its name in reports, and the folder of its goldens."""
    version: Literal[1] = 1
    adapter: Text | None = Field(None, validation_alias=AliasChoices("adapter", "runner"))
    """`module:function` of a query, or a class."""
    conversation_adapter: Text | None = Field(
        None, validation_alias=AliasChoices("conversation_adapter", "conversation_runner")
    )
    """`module:function` of a list of `{role, content}`, or a class."""
    endpoint: Endpoint | None = None
    python: Text | None = None
    """The path of the Python that runs the agent. ciagent need not be installed there."""
    tools: list[Text] = []
    """The agent's tools as `module:function`. ciagent records their calls, and can freeze them."""
    baseline_dir: Text = "./golden"
    """The goldens' folder."""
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
    """Whether and how failures are kept for promotion."""
    queries: list[Query] = []
    """For `ciagent test`."""
    scenarios: list[Scenario] = []
    """For `ciagent simulate`."""
    metrics_to_run: list[Text] = []
    """The built-in metrics of a conversation. Empty runs them all."""
    custom_metrics_file_paths: list[Text] = []
    """Python files with metrics of your own."""
    numeric_thresholds: dict[str, Annotated[float, Field(allow_inf_nan=False)]] = {}
    """The minimum score of every conversation, by metric."""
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

    def query_asking(self, question: str) -> Query | None:
        key = question_key(question)
        return next((query for query in self.queries if question_key(query.query) == key), None)


def _merged(default: Any, own: Any) -> Any:
    if not (isinstance(default, dict) and isinstance(own, dict)):
        return own
    return default | {key: _merged(default.get(key), value) for key, value in own.items()}


def question_key(question: str) -> str:
    """Normalises case, spaces and final punctuation, to match stored answers to queries."""
    return " ".join(question.casefold().split()).rstrip("?!. ")
