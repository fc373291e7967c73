"""Getting the verdicts of the judges that can be asked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from pydantic import ValidationError

from ciagent.audit.answers import Answer
from ciagent.audit.collect import Asked, Prepared, choose_labels
from ciagent.audit.judges import AuditedJudge
from ciagent.audit.options import DEFAULT_REPEATS, AuditOptions
from ciagent.audit.stored_evidence import StoredEvidence
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.scale import Rating, Scale, ScaleKind
from ciagent.core.spec.schema import Correctness
from ciagent.judge.base import (
    CallFailure,
    Criterion,
    JudgeCall,
    JudgeInput,
    JudgeLevel,
    Judgment,
    identity_of,
)
from ciagent.judge.budget import Budget
from ciagent.judge.prompt import template_fields
from ciagent.judge.rubrics import rubrics_of
from ciagent.judge.service import CallCounts, JudgeService
from ciagent.judge.vote import every_rubric, majority
from ciagent.store import Store
from ciagent.store.audit import ScoreLevel
from ciagent.store.audit_ratings import RatingRows, StoredVerdicts
from ciagent.store.journal import add_new_rows

_MAX_WARNINGS = 3
_JUDGE_LEVELS = {"trajectory": JudgeLevel.TRAJECTORY, "session": JudgeLevel.CONVERSATION}
_RowCalls = list[tuple[int, JudgeCall]]


def ask_judges(
    store: Store,
    options: AuditOptions,
    judges: Sequence[AuditedJudge],
    stored: StoredEvidence,
    prepared: Prepared,
) -> tuple[dict[str, Asked], CallCounts]:
    """Replay the stored verdicts of each judge, and ask for the rest unless `offline`."""
    planned = {judge.title: _plan(judge, options, stored, prepared) for judge in judges}
    made = (prepared.answers[row] for row in prepared.rows if row >= stored.size)
    if not options.offline:
        with store.write() as db:
            add_new_rows(db, "probes", [answer.as_probe() for answer in made])
    service = judge_service(options)
    every_call = [call for calls, _ in planned.values() for _, call in calls]
    judgments = iter(service.ask(store, every_call, offline=options.offline))
    counts, found = service.counts, {}
    for judge in judges:
        calls, notes = planned[judge.title]
        asked = _combine(calls, [next(judgments) for _ in calls], prepared.scales[judge.title])
        stops = (counts.stopped.get(member.name) for member in judge.members)
        pairs = dict.fromkeys((call.judge, call.case.criterion) for _, call in calls)
        found[judge.title] = replace(
            asked,
            notes=[*notes, *_call_notes(counts, offline=options.offline)],
            stopped=next(filter(None, stops), None),
            identities=[identity_of(*pair) for pair in pairs],
        )
    return found, counts


def judge_service(options: AuditOptions) -> JudgeService:
    return JudgeService(
        workers=options.workers,
        budget=options.budget or Budget(options.max_cost_usd),
        require_estimate=True,
        approve=options.approve,
        progress=options.progress,
    )


def _call_notes(counts: CallCounts, *, offline: bool) -> Iterator[str]:
    yield from (f"The judge warned: {text}" for text in counts.warnings[:_MAX_WARNINGS])
    if counts.retried:
        yield f"Calls that had failed before were made again ({counts.retried:,})."
    if counts.changed:
        done = "Their old verdicts were left out" if offline else "They were judged again"
        yield f"{len(counts.changed):,} answers have changed since they were judged. {done}."


def _plan(
    judge: AuditedJudge, options: AuditOptions, stored: StoredEvidence, prepared: Prepared
) -> tuple[_RowCalls, list[str]]:
    """The calls for each answer, rubric, member, repeat and order, and notes for the report."""
    answers = {n: prepared.answers[n] for n in prepared.rows}
    answers = {row: answer for row, answer in answers.items() if answer.text is not None}
    rubrics, notes = rubrics_for(judge, options, list(answers.values()))
    if silent := len(prepared.rows) - len(answers):
        notes.insert(0, f"Traces with no answer's text cannot be judged ({silent:,}).")
    if "reference" in template_fields(judge.template or "") and (
        lacking := sum(not answer.reference for answer in answers.values())
    ):
        notes.append(f"The prompt's reference is empty where an answer has none ({lacking:,}).")

    scale = prepared.scales[judge.title]
    categories: tuple[str, ...] = ()
    if scale.kind is ScaleKind.CATEGORIES:
        labels = choose_labels(judge, stored, prepared, options).rows
        categories = tuple(sorted({*labels.categories, *scale.pass_values}))
    level = _JUDGE_LEVELS.get(options.level or "", JudgeLevel.ANSWER)
    orders = (False, True) if scale.kind is ScaleKind.PAIRWISE else (False,)
    calls: _RowCalls = []
    for (row, answer), criteria in zip(answers.items(), rubrics, strict=True):
        is_step = judge.level is ScoreLevel.STEP
        trace_id, span_id = answer.place if is_step and answer.place else (answer.trace_id, None)
        for rubric in criteria:
            case = judge_input(
                answer, replace(rubric, level=level, rating_scale=scale, categories=categories)
            )
            calls += [
                (row, JudgeCall(trace_id, member, case, repeat, swapped, span_id))
                for member in judge.members
                for swapped in orders
                for repeat in range(1, (options.repeats or DEFAULT_REPEATS) + 1)
            ]
    return calls, notes


def judge_input(answer: Answer, criterion: Criterion) -> JudgeInput:
    return JudgeInput(
        answer.question or "",
        answer.text or "",
        criterion,
        answer.context,
        answer.reference,
        history=answer.history,
        steps=answer.steps,
        documents=answer.documents,
        answer_b=answer.answer_b,
    )


def rubrics_for(
    judge: AuditedJudge, options: AuditOptions, answers: Sequence[Answer]
) -> tuple[list[tuple[Criterion, ...]], list[str]]:
    """The rubrics of each answer, and a note if they are not what the user may expect."""
    rubrics = list(map(rubric_finder(judge, options), answers))
    if answers and not any(rubrics):
        if any(member.needs_rubric for member in judge.members):
            raise CiagentError(
                f"{judge.name} has no rubric to grade by",
                hint="Give one with --rubric, --prompt-file or `llm_judge` in the spec.",
            )
        return [(Criterion(""),)] * len(answers), []
    if without := sum(not found for found in rubrics):
        return rubrics, [f"{without:,} answers have no rubric and were not judged. Add --rubric."]
    if len(options.rubrics) == 1 and set(rubrics) - {(Criterion(options.rubrics[0]),)}:
        return rubrics, ["--rubric was used only where the spec gives no rubric."]
    return rubrics, []


def rubric_finder(
    judge: AuditedJudge, options: AuditOptions
) -> Callable[[Answer], tuple[Criterion, ...]]:
    """An answer has its query's rubrics, or the spec's default ones, or else `--rubric`."""
    given = tuple(map(Criterion, [judge.rubric] if judge.rubric else options.rubrics))
    if judge.rubric or options.spec_file is None or judge.level is not ScoreLevel.ANSWER:
        return lambda answer: given
    spec, folder = options.spec_file.spec, options.spec_file.path.parent
    of_query = {query.query: rubrics_of(query.correctness, folder) for query in spec.queries}
    default = _default_rubrics(spec.defaults.get("correctness"), folder)
    return lambda answer: (of_query[answer.query.query] if answer.query else default) or given


def _default_rubrics(written: object, folder: Path) -> tuple[Criterion, ...]:
    try:
        correctness = Correctness.model_validate(written or {})
    except ValidationError:  # the defaults are a partial block, which each query completes
        return ()
    return rubrics_of(correctness, folder)


def _combine(calls: _RowCalls, judgments: list[Judgment], scale: Scale) -> Asked:
    """One rating for each answer, order and repeat. A repeat counts once all its calls are made."""
    repeats: dict[tuple[int, bool, int], dict[Criterion, list[Judgment]]] = defaultdict(dict)
    causes: Counter[tuple[int, str]] = Counter()
    reasons: dict[tuple[int, str | None], str] = {}
    contradictory = []
    for (row, call), judgment in zip(calls, judgments, strict=True):
        by_rubric = repeats[row, call.swapped, call.repeat]
        by_rubric.setdefault(call.case.criterion, []).append(judgment)
        if judgment.contradictory:
            contradictory.append(row)
        if judgment.verdict is not Status.ERROR and judgment.reason:
            reasons.setdefault((row, judgment.verdict.value), judgment.reason)
        elif judgment.verdict is Status.ERROR and judgment.failure is not CallFailure.NOT_ASKED:
            causes[row, (judgment.reason or "no verdict was recorded")[:500]] += 1
    ratings = [
        (row, _rating(list(by_rubric.values()), scale), swapped)
        for (row, swapped, _), by_rubric in repeats.items()
        if all(
            j.failure is not CallFailure.NOT_ASKED for votes in by_rubric.values() for j in votes
        )
    ]
    listed = [(row, cause, times) for (row, cause), times in causes.items()]
    return Asked(
        StoredVerdicts(RatingRows.of(ratings, scale), 0, 0, listed, contradictory), reasons
    )


def _rating(by_rubric: list[list[Judgment]], scale: Scale) -> Rating | None:
    """Combine the members' judgments of each rubric. Returns None if they are unreadable.

    Passes go by majority and must hold for every rubric. Scores are averaged, and the lowest
    rubric counts. A category needs more than half of the votes.
    """
    if scale.kind is ScaleKind.BINARY:
        verdict = every_rubric(majority([j.verdict for j in votes]) for votes in by_rubric)
        return None if verdict is Status.ERROR else Rating(verdict)
    if scale.kind is ScaleKind.GRADED:
        readable = ([j for j in votes if j.verdict is not Status.ERROR] for votes in by_rubric)
        scores = [[j.score for j in votes if j.score is not None] for votes in readable]
        return Rating(score=min(map(fmean, scores))) if all(scores) else None
    named = [j.category for votes in by_rubric for j in votes]
    [(category, votes)] = Counter(named).most_common(1)
    return Rating(category=category) if category and 2 * votes > len(named) else None
