"""Proof that a golden, as it will be read back, still fails for the reason that it is kept for."""

import json
import tempfile
from pathlib import Path

from ciagent.compat.conversations import Envelope, envelope_in
from ciagent.errors import CiagentError, RefusedError
from ciagent.outcome import Outcome, Status
from ciagent.replay.replaying import COMMAND, SCORE_GATES, case_of, without_scores
from ciagent.run.grade import Grader
from ciagent.run.result import AttemptResult, GradedTurn
from ciagent.run.setup import options_for
from ciagent.simulate.options import SimulateOptions
from ciagent.simulate.setup import make_evaluator
from ciagent.specfile.load import SpecFile
from ciagent.staging.area import StagingArea
from ciagent.staging.sources import Source
from ciagent.store import Store
from ciagent.store.runs import rows_of

_Failure = tuple[int, str, int, str | None]
"""The turn, the check, its place among the outcomes, and the cause."""


def prove(area: StagingArea, source: Source, golden: Envelope, path: Path) -> list[Outcome]:
    """The failures of the recorded turns under the golden's own checks. No agent is called."""
    assert area.spec_file
    read_back = envelope_in(path, json.loads(json.dumps(golden.to_json())))
    before, after = (_grade(area.spec_file, each) for each in (source.envelope, read_back))
    stored = _stored_failures(area, source)
    ruled = [outcome for outcome in stored if outcome.by_judge or outcome.check in SCORE_GATES]
    # Where the judge would be shown the same words again, its verdict stands.
    if ruled and _shown_to_judges(source.envelope) == _shown_to_judges(read_back):
        after.turns[-1].outcomes += ruled
    elif ruled or (not _failures(before) and any(o.by_judge for o in after.outcomes)):
        gated = any(outcome.check in SCORE_GATES for outcome in ruled)
        after = _grade(area.spec_file, read_back, judged=True, gated=gated)
        if after.status is Status.ERROR:
            raise CiagentError(f"the failure could not be proven: {after.problem}")
    failed = [outcome for outcome in after.outcomes if outcome.status is Status.FAIL]
    lost = [check for _, check, *_ in sorted(_failures(before) - _failures(after), key=str)]
    if lost:
        raise RefusedError(
            f"once redacted, the recorded answer no longer fails {lost[0]}, "
            "so the golden would not show this bug",
            hint="Add a check that survives redaction, or give --no-redact.",
        )
    if missing := {outcome.check for outcome in stored} - {outcome.check for outcome in failed}:
        if not failed:
            raise RefusedError(
                f"as a golden it would not fail {', '.join(sorted(missing))} again",
                hint="Add a check that it fails, such as --not-in-answer TEXT.",
            )
        source.notes.append(
            f"The golden does not show its failure of {', '.join(sorted(missing))}."
        )
    if not failed:
        raise _nothing_fails(after)
    return failed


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
    """As a replay would. `judged` asks about the rubrics, and `gated` for the scores too."""
    case = case_of(envelope)
    attempt = AttemptResult(case.case_id, "1", list(map(GradedTurn, envelope.recorded_turns())))
    panel = options_for(spec_file, COMMAND).panel if judged else None
    if judged and not (panel or gated):
        raise CiagentError(
            "only a judge can say whether it fails, but none is named",
            file=spec_file.path,
            hint="Set judge_config.model, or add a check such as --not-in-answer TEXT.",
        )
    # A store of its own: a verdict on redacted words is no verdict on the stored trace.
    with tempfile.TemporaryDirectory(prefix="ciagent-proof-") as folder:
        store = Store(Path(folder, "store.duckdb"))
        if judged:
            with store.write():
                pass
        Grader([case], spec_file.path.parent).grade(store, [attempt], panel, {}, {"1": 1})
        scored = spec_file if gated else without_scores(spec_file)
        options = SimulateOptions(no_scores=not gated)
        make_evaluator(store, scored, [case], options).grade([attempt])
    return attempt


def _failures(attempt: AttemptResult) -> set[_Failure]:
    return {
        (place, outcome.check, number, outcome.cause)
        for place, graded in enumerate(attempt.turns)
        for number, outcome in enumerate(o for o in graded.outcomes if not o.by_judge)
        if outcome.status is Status.FAIL
    }


def _shown_to_judges(envelope: Envelope) -> object:
    turns = [(turn.question, turn.answer, turn.context) for turn in envelope.recorded_turns()]
    return turns, envelope.scenario.model_dump(exclude={"name", "persona", "goal"})


def _stored_failures(area: StagingArea, source: Source) -> list[Outcome]:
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
