"""Proof that a golden, as it will be read back, still fails for the reason that it is kept for."""

import json
from pathlib import Path

from ciagent.core.errors import CiagentError, RefusedError
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.load import SpecFile
from ciagent.core.upstream.conversations import Envelope, envelope_in
from ciagent.run.grade import Grader
from ciagent.run.result import AttemptResult, GradedTurn
from ciagent.run.setup import set_up_run
from ciagent.store import Store
from ciagent.store.runs import rows_of
from ciagent.workflows.regressions.failure_sources import FailureSource
from ciagent.workflows.regressions.replay import case_of
from ciagent.workflows.regressions.staging import StagingArea
from ciagent.workflows.simulate.gates import SCORE_GATES, without_scores
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.setup import make_evaluator

_Failure = tuple[int, str, int, str | None]
"""The turn, the check, its place among the outcomes, and the cause."""


def prove(
    area: StagingArea, source: FailureSource, golden: Envelope, path: Path
) -> tuple[list[Outcome], list[str]]:
    """The failures of the recorded turns under the golden's own checks, and warnings.

    No agent is called.
    """
    assert area.spec_file
    read_back = envelope_in(path, json.loads(json.dumps(golden.to_json())))
    original, attempt = (_grade(area.spec_file, each) for each in (source.envelope, read_back))
    before, after = _failures(original), _failures(attempt)
    if lost := [outcome.check for key, outcome in before.items() if key not in after]:
        raise RefusedError(
            f"once redacted, the recorded answer no longer fails {lost[0]}, "
            "so the golden would not show this bug",
            hint="Check for the whole value, or give --no-redact.",
        )
    failed = [after[key] for key in before]
    warnings = [
        f"Only because of redaction, it also fails {outcome.check} ({outcome.reason}). "
        "Against a frozen world, a fixed agent will too."
        for key, outcome in after.items()
        if key not in before
    ]
    stored = _stored_failures(area, source)
    judged_failures = [outcome for outcome in stored if _needs_judge(outcome)]
    # If the judge would see the same text again, its stored verdict still applies.
    if judged_failures and _shown_to_judges(source.envelope) == _shown_to_judges(read_back):
        failed += judged_failures
    elif judged_failures or (not after and any(outcome.by_judge for outcome in attempt.outcomes)):
        gated = any(outcome.check in SCORE_GATES for outcome in judged_failures)
        attempt = _grade(area.spec_file, read_back, judged=True, gated=gated)
        if attempt.status is Status.ERROR:
            raise CiagentError(f"the failure could not be proven: {attempt.problem}")
        failed += [o for o in attempt.outcomes if o.status is Status.FAIL and _needs_judge(o)]
    if missing := ", ".join(sorted({o.check for o in stored} - {o.check for o in failed})):
        if not failed:
            raise RefusedError(
                f"as a golden it would not fail {missing} again",
                hint="Add a check that it fails, such as --not-in-answer TEXT.",
            )
        warnings.append(f"The golden does not show its failure of {missing}.")
    if not failed:
        raise _nothing_fails(original if after else attempt)
    return failed, warnings


def _needs_judge(outcome: Outcome) -> bool:
    return outcome.by_judge or outcome.check in SCORE_GATES


def _nothing_fails(attempt: AttemptResult) -> RefusedError:
    if attempt.last and attempt.last.answer is None:
        return RefusedError(
            "it holds no answer, so there is no failure to prove",
            hint="Add its question to the spec's queries instead.",
        )
    return RefusedError(
        "the recorded answer passes its checks, so a golden would not show the bug"
        if attempt.status in (Status.PASS, Status.WARN)
        else "it has no check that could be made, so nothing says what is wrong with it",
        hint="Say so with --not-in-answer, --expected-in-answer, --fact, --forbidden-tool or "
        "--rubric.",
    )


def _grade(
    spec_file: SpecFile, envelope: Envelope, *, judged: bool = False, gated: bool = False
) -> AttemptResult:
    """Grades as a replay would. `judged` asks about the rubrics, and `gated` for the scores too."""
    case = case_of(envelope)
    attempt = AttemptResult(case.case_id, "1", list(map(GradedTurn, envelope.recorded_turns())))
    panel = set_up_run(spec_file, SimulateOptions()).panel if judged else None
    if judged and not (panel or gated):
        raise CiagentError(
            "only a judge can say whether it fails, but none is named",
            file=spec_file.path,
            hint="Set judge_config.model, or add a check such as --not-in-answer TEXT.",
        )
    # A separate store, because a verdict on redacted text does not apply to the stored trace.
    with scratch_folder() as folder:
        store = Store(folder / "store.duckdb")
        if judged:
            store.create()
        Grader([case], spec_file.path.parent).grade(store, [attempt], panel, {}, {"1": 1})
        scored = spec_file if gated else without_scores(spec_file)
        options = SimulateOptions(no_scores=not gated)
        make_evaluator(store, scored, [case], options).grade([attempt])
    return attempt


def _failures(attempt: AttemptResult) -> dict[_Failure, Outcome]:
    return {
        (place, outcome.check, number, outcome.cause): outcome
        for place, graded in enumerate(attempt.turns)
        for number, outcome in enumerate(o for o in graded.outcomes if not o.by_judge)
        if outcome.status is Status.FAIL
    }


def _shown_to_judges(envelope: Envelope) -> object:
    turns = [(turn.question, turn.answer, turn.context) for turn in envelope.recorded_turns()]
    return turns, envelope.scenario.model_dump(exclude={"name", "persona", "goal"})


def _stored_failures(area: StagingArea, source: FailureSource) -> list[Outcome]:
    entry = source.entry
    if not (entry and entry.run_id and entry.case_id and entry.run):
        return []
    with area.store.read() as db:
        rows = rows_of(db, "outcomes", entry.run_id)
    return [
        Outcome(
            row["check_name"], Status.FAIL, area.redaction(row["reason"]), by_judge=row["by_judge"]
        )
        for row in rows
        if (row["case_id"], row["run"], row["status"]) == (entry.case_id, entry.run, Status.FAIL)
    ]
