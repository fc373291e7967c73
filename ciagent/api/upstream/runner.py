"""Running and grading a spec from Python, with upstream CIAgent's names and result types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ciagent.agents.adapters import FunctionAdapter
from ciagent.agents.local import LocalAgent
from ciagent.core.errors import CiagentError
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.files.validation import validated
from ciagent.core.outcome import Fault, FaultKind, Layer, Status
from ciagent.core.spec.load import DEFAULT_NAMES, SpecFile, load_spec_file
from ciagent.core.spec.schema import JudgeConfig, Query, Spec
from ciagent.core.upstream.models import Trace
from ciagent.core.upstream.traces import trace_of, turn_of
from ciagent.core.usercode.loading import find_reference
from ciagent.report.run.document import attempt_document
from ciagent.run.case import Case
from ciagent.run.grade import Grader
from ciagent.run.options import RunOptions
from ciagent.run.result import AttemptResult, GradedTurn
from ciagent.run.runner import run_cases
from ciagent.run.setup import require_judges, set_up_run
from ciagent.run.suite.cases import select_cases
from ciagent.store import Store

CIAgentSpec, GoldenQuery, LayerStatus = Spec, Query, Status


@dataclass
class LayerResult:
    status: Status
    details: dict[str, Any] = field(default_factory=dict)
    """The outcomes of each check, by the check's name."""
    messages: list[str] = field(default_factory=list)


@dataclass
class QueryResult:
    query: str
    correctness: LayerResult
    path: LayerResult
    cost: LayerResult
    trace: Trace | None = None
    retrieval: LayerResult = field(default_factory=lambda: LayerResult(Status.SKIP))

    @property
    def hard_fail(self) -> bool:
        """True for an error too, so that `assert not result.hard_fail` never hides a crash."""
        return any(self._has(status) for status in (Status.FAIL, Status.ERROR))

    @property
    def has_warnings(self) -> bool:
        return self._has(Status.WARN)

    def _has(self, status: Status) -> bool:
        return any(getattr(self, layer).status is status for layer in Layer)


def load_spec(spec_path: str | Path) -> Spec:
    return load_spec_file(Path(spec_path)).spec


def resolve_runner(runner_path: str) -> Any:
    """The function that `module:function` names, looked for from the working folder."""
    module, attribute = find_reference(runner_path, [Path()], "module:function")
    return module.get(attribute)


def run_spec(
    spec: Spec,
    runner_fn: Callable[[str], object],
    max_workers: int = 4,
    query_indices: Sequence[int] | None = None,
    baseline_traces: Mapping[str, Trace] | None = None,
) -> list[QueryResult]:
    """Asks `runner_fn` each query once, and stores the run as `ciagent test` does."""
    if query_indices is not None:
        spec = spec.model_copy(update={"queries": [spec.queries[i] for i in query_indices]})
    spec_file, agent = _spec_file(spec, None), LocalAgent(FunctionAdapter(runner_fn))
    cases = [replace(case, agent=agent) for case in _cases(spec_file, baseline_traces)]
    run = run_cases(Store(), cases, set_up_run(spec_file, RunOptions(workers=max_workers)))
    attempts = [(case.title, case.attempts[0]) for case in run.cases]
    return [_result(q, a, trace_of(a.last, spec.agent) if a.last else None) for q, a in attempts]


def evaluate_spec(
    spec: Spec,
    traces: Mapping[str, Trace],
    baselines: Mapping[str, Trace] | None = None,
    spec_dir: str | Path | None = None,
) -> list[QueryResult]:
    """Grades the trace of each query. A query that has no trace is an error."""
    spec_file = _spec_file(spec, spec_dir)
    cases = _cases(spec_file, baselines)
    setup, grader = set_up_run(spec_file, RunOptions()), Grader(cases, spec_file.path.parent)
    require_judges(grader, setup)
    attempts = [_attempt(case, traces.get(case.title)) for case in cases]
    # These traces are not stored, so the judge's verdicts on them go to a temporary store.
    with scratch_folder() as folder:
        store = Store(folder / "store.duckdb")
        if grader.first_to_need_a_judge():
            store.create()
        grader.grade(store, attempts, setup.panel, {}, {"1": 1})
    return [_result(c.title, a, traces.get(c.title)) for c, a in zip(cases, attempts, strict=True)]


def evaluate_query(
    query: Query,
    trace: Trace,
    baseline_trace: Trace | None = None,
    judge_config: JudgeConfig | Mapping[str, Any] | None = None,
    spec_dir: str | Path | None = None,
) -> QueryResult:
    hint = "See the spec reference for its keys."
    judge = judge_config and validated(JudgeConfig, judge_config, Path("judge_config"), hint)
    spec = Spec.model_construct(agent="agent", queries=[query], judge_config=judge or None)
    baselines = {query.query: baseline_trace} if baseline_trace else None
    return evaluate_spec(spec, {query.query: trace}, baselines, spec_dir)[0]


def _spec_file(spec: Spec, folder: str | Path | None) -> SpecFile:
    return SpecFile(Path(folder or "", DEFAULT_NAMES[0]), spec)


def _cases(spec_file: SpecFile, baselines: Mapping[str, Trace] | None) -> list[Case]:
    turns = {query: turn_of(trace, query) for query, trace in (baselines or {}).items()}
    cases = select_cases(spec_file, baselines=False).cases
    return [replace(case, baseline=turns.get(case.title)) for case in cases]


def _attempt(case: Case, trace: Trace | None) -> AttemptResult:
    if trace is None:
        fault = Fault(FaultKind.CRASH, "no trace was given for this query")
        return AttemptResult(case.case_id, "1", [], fault)
    if not isinstance(trace, Trace):
        cause = f"the trace of {case.title!r} is a {type(trace).__name__}"
        raise CiagentError(cause, hint="Give a ciagent.models.Trace.")
    return AttemptResult(case.case_id, "1", [GradedTurn(turn_of(trace, case.title))])


def _result(query: str, attempt: AttemptResult, trace: Trace | None) -> QueryResult:
    document = attempt_document(query, attempt)
    layers = {layer.value: getattr(document, layer) for layer in Layer}
    results = {
        name: LayerResult(layer.status, dict(layer.details), list(layer.messages))
        for name, layer in layers.items()
    }
    return QueryResult(query=query, trace=trace, **results)
