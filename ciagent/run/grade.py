"""Grading stored attempts: deterministic checks first, and judges only where those have passed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ciagent.checks import spans
from ciagent.checks.cost import Usage
from ciagent.checks.layers import check_layers
from ciagent.core.outcome import Layer, Outcome, Status
from ciagent.core.secrets import marked_keys
from ciagent.core.spec.schema import Layers
from ciagent.core.turn import Turn
from ciagent.judge import base
from ciagent.judge.rubrics import named_rubrics
from ciagent.run.case import Case
from ciagent.run.judging import Panel, RubricTask
from ciagent.run.result import AttemptResult, GradedTurn
from ciagent.store import Store

_Rubrics = dict[base.Criterion, str]


class Grader:
    def __init__(self, cases: Sequence[Case], folder: Path) -> None:
        """Reads the rubrics' files from `folder`, so that a missing one stops the run at once."""
        self._cases = {case.case_id: case for case in cases}
        self._rubrics: dict[str, tuple[_Rubrics, _Rubrics]] = {
            case.case_id: (_rubrics(case.per_turn, folder), _rubrics(case.outcome, folder))
            for case in cases
        }
        self.asked: dict[tuple[str, str], list[RubricTask]] = {}
        """What the judge was asked of each attempt, by case and run."""

    def first_to_need_a_judge(self) -> Case | None:
        for case in self._cases.values():
            asserts = (each for assertion in case.span_assertions for each in assertion.asserts)
            if any(self._rubrics[case.case_id]) or any(a.type == "llm_judge" for a in asserts):
                return case
        return None

    def grade(
        self,
        store: Store,
        attempts: Sequence[AttemptResult],
        panel: Panel | None,
        recent: Mapping[str, Usage],
        repeat_of: Mapping[str, int],
    ) -> None:
        """Fill in the outcomes. Without a panel, rubrics are skipped."""
        waiting: list[tuple[GradedTurn, RubricTask, int]] = []
        for attempt in attempts:
            for graded, question in self._check(attempt, recent.get(attempt.case_id)):
                if (
                    why := "no judge is asked in this run"
                    if panel is None
                    else _why_not_judged(graded)
                ):
                    graded.outcomes.append(Outcome(question.check, Status.SKIP, why, by_judge=True))
                else:
                    waiting.append((graded, question, repeat_of[attempt.run]))
                    self.asked.setdefault((attempt.case_id, attempt.run), []).append(question)
        if panel:
            outcomes = panel.decide(store, [entry[1:] for entry in waiting])
            for (graded, _, _), outcome in zip(waiting, outcomes, strict=True):
                graded.outcomes.append(outcome)

    def _check(
        self, attempt: AttemptResult, recent: Usage | None
    ) -> Iterator[tuple[GradedTurn, RubricTask]]:
        case = self._cases[attempt.case_id]
        each_turn, last_turn = self._rubrics[case.case_id]
        for place, graded in enumerate(attempt.turns):
            turn, is_last = graded.turn, place == len(attempt.turns) - 1
            if turn.answer is None or (is_last and attempt.fault and turn.error):
                graded.outcomes += _unanswered(case, turn, explained=bool(attempt.fault))
                continue
            graded.outcomes += _leaks(turn.answer)
            rubrics, questions = each_turn, []
            if case.per_turn:
                graded.outcomes += check_layers(case.per_turn, turn)
            if is_last and not attempt.fault:
                rubrics = each_turn | last_turn
                if case.outcome:
                    graded.outcomes += check_layers(case.outcome, turn, case.baseline, recent)
                questions = _check_spans(case, graded)
            asked = _transcript(attempt.turns[: place + 1]) if rubrics else ""
            reference = case.reference if is_last else None
            for criterion, check in rubrics.items():
                shown = base.JudgeInput(
                    asked,
                    turn.answer,
                    criterion,
                    turn.context,
                    reference,
                    history=turn.history,
                    steps=turn.tools,
                    documents=turn.documents,
                )
                questions.append(RubricTask(check, turn.trace_id, shown))
            yield from ((graded, question) for question in questions)


def _rubrics(layers: Layers | None, folder: Path) -> _Rubrics:
    return named_rubrics(layers.correctness if layers else None, folder)


def _why_not_judged(graded: GradedTurn) -> str | None:
    """The reason to skip the judge, if its verdict could not change the result."""
    broken = any(
        outcome.layer is Layer.CORRECTNESS and outcome.status in (Status.FAIL, Status.ERROR)
        for outcome in graded.outcomes
    )
    return "not judged, because a deterministic check did not pass" if broken else None


def _unanswered(case: Case, turn: Turn, *, explained: bool) -> Iterator[Outcome]:
    """The outcomes of a turn without an answer. A forbidden call before a crash still fails."""
    if not explained:
        yield Outcome("answer", Status.ERROR, "the trace holds no answer")
    for layers in (case.per_turn, case.outcome):
        if layers and layers.path:
            outcomes = check_layers(Layers(path=layers.path), turn)
            yield from (outcome for outcome in outcomes if outcome.status is Status.FAIL)


def _leaks(answer: str) -> Iterator[Outcome]:
    """Fails an answer that held a key. Keys are removed before storing, so no check sees them."""
    for name in marked_keys(answer):
        yield Outcome("secrets", Status.FAIL, f"reveals the value of {name}")


def _check_spans(case: Case, graded: GradedTurn) -> list[RubricTask]:
    turn, questions = graded.turn, []
    for found in spans.check_spans(case.span_assertions, turn):
        if isinstance(found, Outcome):
            graded.outcomes.append(found)
            continue
        criterion = base.Criterion(found.assertion.rule or "", found.assertion.threshold)
        shown = base.JudgeInput(turn.question or "", found.text, criterion)
        questions.append(
            RubricTask(spans.CHECK, f"{turn.trace_id}#{found.place}", shown, found.place)
        )
    return questions


def _transcript(turns: Sequence[GradedTurn]) -> str:
    """The last question, preceded by the earlier turns."""
    *earlier, last = (graded.turn for graded in turns)
    said = "".join(f"User: {turn.question}\nAssistant: {turn.answer}\n" for turn in earlier)
    return f"{said}User: {last.question}" if earlier else last.question or ""
