"""The steps that need the answers' text: checks, label files, the sample, plants and calls.

An audit of stored verdicts against stored labels needs none of them, and never imports this.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from ciagent.audit.answers import Answer, load_answers, references, shuffle_key
from ciagent.audit.judges import AuditedJudge, NothingToAudit
from ciagent.audit.kinds import AnswerKind
from ciagent.audit.label_matching import match_labels
from ciagent.audit.options import DEFAULT_REPEATS, AuditOptions
from ciagent.audit.plan import TABLE_LABELS, AuditPlan
from ciagent.audit.result import AuditSpending
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.spec.schema import Correctness
from ciagent.judge.base import Criterion, JudgeInput, judge_id_of
from ciagent.judge.calls import JudgeCall, ask
from ciagent.judge.prompt import template_fields
from ciagent.judge.rubrics import rubrics_of
from ciagent.store import Store
from ciagent.store.audit import Audited
from ciagent.store.journal import add_new_rows

_MOST_WARNINGS = 3
_RubricsOf = Callable[[Answer], tuple[Criterion, ...]]


def prepare(
    store: Store, options: AuditOptions, contenders: Sequence[AuditedJudge], plan: AuditPlan
) -> None:
    """Fill in `plan`, and ask for the missing verdicts. Bad input stops it before any call."""
    spec = options.spec_file.spec if options.spec_file else None
    askable = [contender for contender in contenders if contender.members]
    answers: list[Answer] = []
    balance: dict[str, int] = {}
    screened_out: set[str] = set()
    recorded: set[str] = set()
    if store.exists():
        with store.read() as db:
            audited = Audited(db, plan.scope)
            answers = load_answers(audited, spec, with_context=bool(askable))
            ids = np.array([answer.trace_id for answer in answers], object)
            passes, fails = audited.labels(options.label_name or TABLE_LABELS)
            balance = dict(zip(ids, (passes - fails).tolist(), strict=True))
            screened_out = set(ids[audited.screened()[1] > 0])
            for judge in filter(None, (contender.stored for contender in contenders)):
                audited.choose_stored_judge(judge.judge_id, None)
                recorded.update(ids[sum(audited.votes()) > 0])
    answers = [answer.checked() for answer in answers]
    _note_unmatched_queries(answers, plan, has_queries=bool(spec and spec.queries))
    made = references(spec, answers) if spec and askable and (options.plant or not answers) else []
    if not answers and not made:
        raise NothingToAudit(
            "there are no answers to judge",
            hint="Import some, name them with --answers, or give the spec's queries a `reference`.",
        )

    if options.label_files:
        matched = match_labels(options.label_files, answers or made)
        plan.labels = {key: list(given.values()) for key, given in matched.by_answer.items()}
        plan.labels_from_sheets, plan.label_files = matched.from_sheets, matched.summary
        for key, labels in plan.labels.items():
            balance[key] = labels.count(Status.PASS) - labels.count(Status.FAIL)

    if options.sample:
        pool = [a for a in answers if a.trace_id in recorded] if recorded else answers
        # A sheet's labels lean to one verdict, so preferring them would bend the sample.
        first = {key for key, votes in balance.items() if votes} - plan.labels_from_sheets
        answers, made = (_sample(some, options.sample, first) for some in (pool, made))
        if len(answers) < len(pool):
            plan.source = f"a sample of {plan.source}"
        plan.scope = replace(plan.scope, trace_ids=[answer.trace_id for answer in answers])
    plan.tags = {a.trace_id: a.query.tags for a in (*answers, *made) if a.query and a.query.tags}
    plan.outcomes = {a.trace_id: a.outcomes for a in (*answers, *made) if a.outcomes}
    if options.plant:
        right = [a for a in (*answers, *made) if _is_known_right(a, balance, screened_out)]
        made += _plants(right, options, plan)
    plan.scope = replace(plan.scope, probes=[answer.as_probe() for answer in made])
    if askable:
        _ask(store, options, askable, [*answers, *made], plan)


def _note_unmatched_queries(answers: list[Answer], plan: AuditPlan, *, has_queries: bool) -> None:
    if has_queries and (unmatched := sum(answer.query is None for answer in answers)):
        plan.notes.append(
            f"{unmatched:,} of {len(answers):,} answers match no query of the spec, "
            "so its checks do not apply to them."
        )
    if broken := sum(o.status is Status.ERROR for answer in answers for o in answer.outcomes):
        plan.notes.append(f"Checks that could not be run are left out ({broken:,}).")


def _sample(answers: list[Answer], size: int, first: set[str]) -> list[Answer]:
    """Those in `first`, then others at random. A larger sample holds every smaller one."""
    return sorted(
        answers, key=lambda a: (a.text is None, a.trace_id not in first, shuffle_key(a.trace_id))
    )[:size]


def _is_known_right(answer: Answer, balance: dict[str, int], screened_out: set[str]) -> bool:
    if votes := balance.get(answer.trace_id):
        return votes > 0
    failed = answer.fails_a_check or answer.trace_id in screened_out
    return answer.kind in (AnswerKind.GOLDEN, AnswerKind.REFERENCE) and not failed


def _plants(right: list[Answer], options: AuditOptions, plan: AuditPlan) -> list[Answer]:
    from ciagent.audit.plant import plant
    from ciagent.mine.kb import read_kb

    if not right:
        raise CiagentError(
            "--plant starts from answers that are known to be right, and there are none",
            hint="Give the spec's queries a `reference`, record goldens, or add --labels.",
        )
    # A golden is often its query's reference too, and one text should be planted once.
    originals = {(a.question, a.text): a for a in sorted(right, key=lambda a: a.trace_id)}
    spec_file = options.spec_file
    kb = read_kb(spec_file.resolve(spec_file.spec.kb)) if spec_file and spec_file.spec.kb else None
    if kb is None:
        plan.notes.append("Name a `kb` in the spec to plant its neighbouring values too.")
    copies = [plant(answer, kb) for answer in originals.values()]
    if barren := sum(not made for made in copies):
        plan.notes.append(
            f"Nothing was planted in {barren:,} of {len(copies):,} known-right answers, "
            "which turn on no hard fact."
        )
    return [answer for made in copies for answer in made]


def _ask(
    store: Store,
    options: AuditOptions,
    contenders: Sequence[AuditedJudge],
    answers: Sequence[Answer],
    plan: AuditPlan,
) -> None:
    if silent := sum(answer.text is None for answer in answers):
        plan.notes.append(f"Traces with no answer's text cannot be judged ({silent:,}).")
    calls = []
    id_of = cache(judge_id_of)
    for contender in contenders:
        seats = plan.seats[contender.name] = []
        for answer, place, case in _cases(contender, answers, options, plan):
            for judge in contender.members:
                judge_id = id_of(judge, case.criterion)
                seats.append({"trace_id": answer.trace_id, "rubric": place, "judge_id": judge_id})
                repeats = range(1, (options.repeats or DEFAULT_REPEATS) + 1)
                calls += [JudgeCall(answer.trace_id, judge, case, repeat) for repeat in repeats]
    if options.offline:
        return
    with store.write() as db:
        add_new_rows(db, "probes", plan.scope.probes)
    asked = ask(
        store,
        calls,
        workers=options.workers,
        max_cost_usd=options.max_cost_usd,
        approve=options.approve,
        progress=options.progress,
    )
    plan.spending = AuditSpending(asked.calls, asked.replayed, asked.cost_usd)
    for contender in contenders:
        for judge in contender.members:
            if judge.name in asked.stopped:
                plan.stopped[contender.name] = asked.stopped[judge.name]
    plan.notes += [f"The judge warned: {text}" for text in asked.warnings[:_MOST_WARNINGS]]
    if asked.asked_again:
        plan.notes.append(f"Calls that had failed before were made again ({asked.asked_again:,}).")
    if asked.changed_answers:
        plan.notes.append(
            f"Answers whose text or context changed after they were judged keep their old verdicts "
            f"({asked.changed_answers:,}). Import them into a new store to have them judged afresh."
        )


def _cases(
    contender: AuditedJudge, answers: Sequence[Answer], options: AuditOptions, plan: AuditPlan
) -> Iterator[tuple[Answer, int, JudgeInput]]:
    """Each answer that can be judged, once for each of its rubrics."""
    answers = [answer for answer in answers if answer.text is not None]
    rubrics = list(map(_rubrics_for(contender, options), answers))
    if answers and not any(rubrics):
        if any(judge.needs_rubric for judge in contender.members):
            raise CiagentError(
                f"{contender.name} has no rubric to grade by",
                hint="Give one with --rubric, --prompt-file or `llm_judge` in the spec.",
            )
        rubrics = [(Criterion(""),)] * len(answers)
    elif without := sum(not found for found in rubrics):
        plan.notes.append(f"Answers with no rubric were not judged ({without:,}): see --rubric.")
    elif len(options.rubrics) == 1 and set(rubrics) != {(Criterion(options.rubrics[0]),)}:
        plan.notes.append("--rubric served only where the spec gives no rubric.")
    shows_reference = "reference" in template_fields(contender.template or "")
    if shows_reference and (lacking := sum(not a.reference for a in answers)):
        plan.notes.append(
            f"The prompt's reference is empty where an answer has none ({lacking:,})."
        )
    for answer, criteria in zip(answers, rubrics, strict=True):
        for place, criterion in enumerate(criteria):
            question, text = answer.question or "", answer.text or ""
            yield (
                answer,
                place,
                JudgeInput(question, text, criterion, answer.context, answer.reference),
            )


def _rubrics_for(contender: AuditedJudge, options: AuditOptions) -> _RubricsOf:
    """The query's rubrics; without a query, the spec's defaults; failing those, --rubric."""
    given = tuple(map(Criterion, [contender.rubric] if contender.rubric else options.rubrics))
    if contender.rubric or options.spec_file is None:
        return lambda answer: given
    spec, folder = options.spec_file.spec, options.spec_file.path.parent
    of_query = {query.query: rubrics_of(query.correctness, folder) for query in spec.queries}
    default = _default_rubrics(spec.defaults.get("correctness"), options.spec_file.path)
    return lambda answer: (of_query[answer.query.query] if answer.query else default) or given


def _default_rubrics(written: object, spec_path: Path) -> tuple[Criterion, ...]:
    try:
        correctness = Correctness.model_validate(written or {})
    except ValidationError:  # only a part of a block, which each query completes
        return ()
    return rubrics_of(correctness, spec_path.parent)
