"""What is wrong with a spec, found without running the user's code or calling anything."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from ciagent.checks.correctness import check_answer
from ciagent.checks.substrings import contains
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Layers, Query, question_key
from ciagent.core.upstream.goldens import read_goldens
from ciagent.core.usercode import interpreter
from ciagent.core.usercode.loading import find_reference
from ciagent.judge.rubrics import judge_names_of, rubrics_of
from ciagent.run.options import RunOptions
from ciagent.run.setup import set_up_run
from ciagent.run.suite.cases import checks_answer, is_draft

_Place = Sequence[str | int]


@dataclass(frozen=True, slots=True)
class SpecProblem:
    file: str | None
    line: int | None
    cause: str
    hint: str | None


@dataclass
class Validation:
    file: str
    agent: str
    queries: int
    scenarios: int
    valid: bool = True
    errors: list[SpecProblem] = field(default_factory=list)
    """What would stop a run, or make a query fail whatever the agent says."""
    warnings: list[SpecProblem] = field(default_factory=list)


def validate(spec_file: SpecFile) -> Validation:
    spec = spec_file.spec
    found = Validation(str(spec_file.path), spec.agent, len(spec.queries), len(spec.scenarios))

    def note(into: list[SpecProblem], place: _Place, error: CiagentError) -> None:
        line = error.line if error.file else spec_file.line_of(place)
        finding = SpecProblem(error.file or found.file, line, error.cause, error.hint)
        if finding not in into:
            into.append(finding)

    for place, step in _steps(spec_file):
        try:
            step()
        except CiagentError as error:
            note(found.errors, place, error)
    for place, layers in _all_layers(spec_file):
        for cause in _contradictions(layers):
            note(found.errors, place, CiagentError(f"no answer can pass: {cause}"))
    for place, doubt in _doubts(spec_file):
        note(found.warnings, place, doubt)
    found.valid = not found.errors
    return found


def _all_layers(spec_file: SpecFile) -> Iterator[tuple[_Place, Layers]]:
    yield from ((("queries", n), query) for n, query in enumerate(spec_file.spec.queries))
    for number, scenario in enumerate(spec_file.spec.scenarios):
        for key, layers in (("per_turn", scenario.per_turn), ("outcome", scenario.outcome)):
            if layers:
                yield ("scenarios", number, key), layers


def _steps(spec_file: SpecFile) -> Iterator[tuple[_Place, Callable[[], object]]]:
    """The loading steps that a run starts with, each with the spec key that it reads."""
    spec, folder = spec_file.spec, spec_file.path.parent
    yield ("judge_config",), partial(set_up_run, spec_file, RunOptions())
    yield ("baseline_dir",), partial(read_goldens, spec_file.resolve(spec.baseline_dir), spec.agent)
    for place, layers in _all_layers(spec_file):
        yield place, partial(rubrics_of, layers.correctness, folder)


def _contradictions(layers: Layers) -> Iterator[str]:
    if checks := layers.correctness:
        needed = [*checks.expected_in_answer, *filter(None, [checks.exact_match])]
        for unwanted in checks.not_in_answer:
            choices = checks.any_expected_in_answer
            if any(contains(text, unwanted) for text in needed) or (
                choices and all(contains(choice, unwanted) for choice in choices)
            ):
                yield f'what is expected contains "{unwanted}", which is in not_in_answer'
    if path := layers.path:
        wanted = [*(path.expected_tools or ()), *(path.expected_tool_sequence or ())]
        for tool in (tool for tool in path.forbidden_tools if tool in wanted):
            yield f"{tool} is both expected and forbidden"


def _doubts(spec_file: SpecFile) -> Iterator[tuple[_Place, CiagentError]]:
    spec = spec_file.spec
    adapters = {"adapter": spec.adapter, "conversation_adapter": spec.conversation_adapter}
    if not any([*adapters.values(), spec.endpoint]):
        yield (), CiagentError("it names no agent to run", hint="Add `adapter` or `endpoint`.")
    references: dict[tuple[str | int, ...], str | None] = {(k,): v for k, v in adapters.items()}
    references |= {("tools", number): tool for number, tool in enumerate(spec.tools)}
    # A module may be installed only for the spec's `python`, which `doctor` checks.
    for where, reference in (
        () if spec.python or os.environ.get(interpreter.VARIABLE) else references.items()
    ):
        try:
            if reference:
                find_reference(reference, [spec_file.path.parent], "module:function")
        except CiagentError as error:
            yield where, error
    if spec.kb and not spec_file.resolve(spec.kb).exists():
        yield ("kb",), CiagentError(f"there is no {spec.kb}", hint="Paths start from the spec.")
    judged = (place for place, layers in _all_layers(spec_file) if _has_rubric(layers))
    if not judge_names_of(spec_file) and (first := next(judged, None)):
        yield (
            first,
            CiagentError("no judge is named for the rubrics", hint="Set judge_config.model."),
        )
    seen = set()
    for number, query in enumerate(spec.queries):
        if question_key(query.query) in seen:
            yield ("queries", number), CiagentError("this question is asked twice")
        seen.add(question_key(query.query))
        yield from ((("queries", number), doubt) for doubt in _doubts_of(query))


def _has_rubric(layers: Layers) -> bool:
    return layers.correctness is not None and layers.correctness.needs_judge


def _doubts_of(query: Query) -> Iterator[CiagentError]:
    checks = query.correctness
    if is_draft(query):
        yield CiagentError(
            "a query that begins with TODO is not run", hint="Write the question, or remove it."
        )
    elif not checks_answer(query):
        yield CiagentError(
            "nothing checks this answer", hint="Add `correctness`, or run mine-checks."
        )
    if checks and query.reference:
        for outcome in check_answer(checks, query.reference, query.query):
            if outcome.status is not Status.PASS:
                yield CiagentError(f"the reference {outcome.reason}", hint="Fix it, or the check.")
    if (
        checks
        and checks.refutes_premise
        and check_answer(checks.model_copy(update={"refutes_premise": False}), "")
    ):
        yield CiagentError("with refutes_premise, the deterministic checks are not applied")
