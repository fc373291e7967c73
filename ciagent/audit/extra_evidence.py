"""The evidence that is not in the store: the spec's checks, label files and planted answers.

An audit of stored verdicts against stored labels needs none of it, and never imports this module.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ciagent.audit.answer_kinds import AnswerKind
from ciagent.audit.answers import Answer, references, shuffle_key, with_context, with_queries
from ciagent.audit.collect import Prepared, choose_labels
from ciagent.audit.judges import AuditedJudge, NothingToAudit
from ciagent.audit.label_matching import MatchedLabels, match_labels
from ciagent.audit.options import AuditOptions
from ciagent.audit.scales import scale_in_use
from ciagent.audit.stored_evidence import StoredEvidence
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.scale import Scale, ScaleKind
from ciagent.judge.prompt import template_fields
from ciagent.store import Store
from ciagent.store.audit import ScoreLevel


def prepare(
    store: Store,
    options: AuditOptions,
    judges: Sequence[AuditedJudge],
    stored: StoredEvidence,
    answers: list[Answer],
) -> Prepared:
    """Check, label, sample and plant. Bad input stops the audit here, before any call."""
    on_answers = judges[0].level is ScoreLevel.ANSWER
    spec = options.spec_file.spec if options.spec_file and on_answers else None
    can_ask = any(judge.members for judge in judges)
    answers = with_queries(answers, spec) if spec else answers
    notes = list(_check_notes(answers, has_queries=bool(spec and spec.queries)))
    made = references(spec, []) if spec and can_ask and not answers else []
    if not answers and not made:
        raise NothingToAudit(
            f"there are no {judges[0].level}s to judge",
            hint="Import some, name them with --answers, or give the spec's queries a `reference`.",
        )
    scales = {judge.title: _scale_of(judge, options, stored, answers) for judge in judges}
    files = _match_files(options, judges, answers or made, list(scales.values()))
    prepared = Prepared(
        [*answers, *made], np.arange(len(answers) + len(made)), files, notes, scales
    )
    kept = _choose(prepared, options, judges, stored)
    if not can_ask:
        return replace(prepared, kept=kept)

    with_steps = options.level == "trajectory" or any(map(_reads_steps, judges))
    has_reference = (n for n, a in enumerate(answers) if a.query and a.query.reference)
    wanted = sorted({*kept.tolist(), *(has_reference if options.plant else ())})
    complete = with_context(store, [prepared.answers[n] for n in wanted], steps=with_steps)
    everything = list(
        (dict(enumerate(prepared.answers)) | dict(zip(wanted, complete, strict=True))).values()
    )
    prepared = replace(prepared, answers=everything, kept=kept)
    if options.plant:
        if spec and answers:
            known_good = references(spec, everything)
            prepared = prepared.extended(_sample(known_good, options.sample))
        copies, more_notes = _plant(
            _known_right(prepared, options, judges, stored), options, with_steps
        )
        prepared = replace(prepared.extended(copies), notes=[*notes, *more_notes])
    return prepared


def _reads_steps(judge: AuditedJudge) -> bool:
    is_function = any(member.model is None for member in judge.members)
    return is_function or "steps" in template_fields(judge.template or "")


def _check_notes(answers: list[Answer], *, has_queries: bool) -> Iterator[str]:
    if has_queries and (unmatched := sum(answer.query is None for answer in answers)):
        yield (
            f"{unmatched:,} of {len(answers):,} answers match no query of the spec, "
            "so its checks do not apply to them."
        )
    if broken := sum(o.status is Status.ERROR for answer in answers for o in answer.outcomes):
        yield f"Checks that could not be run are left out ({broken:,})."


def _scale_of(
    judge: AuditedJudge, options: AuditOptions, stored: StoredEvidence, answers: list[Answer]
) -> Scale:
    """A judge that is asked rates on the scale that the user names, or compares stored pairs."""
    if judge.stored:
        given = options.scale_for(judge.stored.name, judge.criterion)
        return scale_in_use(stored.verdicts[judge.title].rows, given, judge.name)
    has_pairs = any(answer.answer_b is not None for answer in answers)
    return options.scale_for(judge.name, judge.criterion) or Scale(
        ScaleKind.PAIRWISE if has_pairs else ScaleKind.BINARY
    )


def _match_files(
    options: AuditOptions,
    judges: Sequence[AuditedJudge],
    answers: list[Answer],
    scales: list[Scale],
) -> MatchedLabels:
    if not options.label_files:
        return MatchedLabels()
    scale = next((scale for scale in scales if scale.kind is not ScaleKind.BINARY), Scale())
    criteria = {judge.criterion for judge in judges}
    return match_labels(options.label_files, answers, scale, criteria)


def _choose(
    prepared: Prepared,
    options: AuditOptions,
    judges: Sequence[AuditedJudge],
    stored: StoredEvidence,
) -> np.ndarray:
    """The rows that stay after `leave_out` and `sample`. A larger sample holds a smaller one."""
    answers, left_out = prepared.answers, set(options.leave_out)
    rows = [row for row, answer in enumerate(answers) if answer.trace_id not in left_out]
    if options.sample:
        recorded = {row for found in stored.verdicts.values() for row in found.rows.items.tolist()}
        labelled = set()
        for judge in judges:
            labelled |= set(choose_labels(judge, stored, prepared, options).rows.items.tolist())
        # Drawn labels lean towards one verdict, so taking them first would bias the sample.
        labelled -= {row for draw in stored.draws for row in draw["n"][draw["drawn"]].tolist()}
        labelled -= {prepared.row_of[key] for key in prepared.files.from_sheets}

        def priority(row: int) -> tuple[bool, bool, str]:
            return (
                answers[row].text is None,
                row not in labelled,
                shuffle_key(answers[row].trace_id),
            )

        rows = sorted((row for row in rows if not recorded or row in recorded), key=priority)
    return np.array(sorted(rows[: options.sample]), np.int64)


def _sample(answers: list[Answer], size: int | None) -> list[Answer]:
    return sorted(answers, key=lambda answer: shuffle_key(answer.trace_id))[:size]


def _known_right(
    prepared: Prepared,
    options: AuditOptions,
    judges: Sequence[AuditedJudge],
    stored: StoredEvidence,
) -> list[Answer]:
    scale = prepared.scales[judges[0].title]
    if scale.kind is ScaleKind.PAIRWISE:
        raise CiagentError("--plant changes single answers, not pairs", hint="Remove --plant.")
    votes = (
        choose_labels(judges[0], stored, prepared, options)
        .tally(len(prepared.answers), scale)
        .votes
    )
    screened_out = set(np.flatnonzero(stored.screen.fails).tolist())

    def is_right(row: int, answer: Answer) -> bool:
        if votes.passes[row] != votes.fails[row]:
            return bool(votes.passes[row] > votes.fails[row])
        failed = answer.fails_a_check or row in screened_out
        return answer.kind in (AnswerKind.GOLDEN, AnswerKind.REFERENCE) and not failed

    return [prepared.answers[n] for n in prepared.rows if is_right(n, prepared.answers[n])]


def _plant(
    right: list[Answer], options: AuditOptions, with_steps: bool
) -> tuple[list[Answer], list[str]]:
    from ciagent.audit.plant import plant
    from ciagent.mine.kb import read_kb

    if not right:
        raise CiagentError(
            "--plant starts from answers that are known to be right, and there are none",
            hint="Give the spec's queries a `reference`, record goldens, or add --labels.",
        )
    # A golden is often its query's reference too, and one text should be planted once.
    originals = {(a.question, a.text): a for a in sorted(right, key=lambda a: a.trace_id)}
    spec_file, notes = options.spec_file, []
    kb = read_kb(spec_file.resolve(spec_file.spec.kb)) if spec_file and spec_file.spec.kb else None
    if kb is None:
        notes.append("Name a `kb` in the spec to plant other values from the knowledge base too.")
    copies = [plant(answer, kb, steps=with_steps) for answer in originals.values()]
    if unused := sum(not made for made in copies):
        notes.append(
            f"Nothing was planted in {unused:,} of {len(copies):,} known-right answers, "
            "because they state no fact that can be changed."
        )
    return [replace(answer, place=None) for made in copies for answer in made], notes
