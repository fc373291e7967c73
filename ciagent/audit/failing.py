"""Which stored answers fail a check, a judge or a label, as an audit counts them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ciagent.audit.answer_kinds import AnswerKind
from ciagent.audit.answers import Answer, with_queries
from ciagent.audit.audit_judge import load_evidence
from ciagent.audit.evidence import Evidence
from ciagent.audit.options import AuditOptions
from ciagent.core.outcome import Outcome
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import question_key
from ciagent.core.stats.rates import Flags
from ciagent.store import Store, browse

FAILING: Mapping[str, Callable[[Evidence], Flags]] = {
    "judge": lambda e: e.judged & ~e.passed,
    "label": lambda e: e.labelled & ~e.labelled_right,
}


def failing_in_audits(store: Store, audits: Iterable[AuditOptions], by: str) -> set[str]:
    """The ids of the answers that fail in any of these audits. `by` is a key of `FAILING`."""
    ids: set[str] = set()
    for options in audits:
        for found in load_evidence(store, replace(options, keep_answers=True)).judges:
            rows = np.flatnonzero(FAILING[by](found.evidence)).tolist()
            ids.update(found.details[row].answer.trace_id for row in rows)
    return ids


def failing_spec_checks(store: Store, spec_file: SpecFile | None) -> set[str]:
    """The ids of the answers that fail a check of the spec. No command stores these outcomes."""
    if spec_file is None:
        return set()
    checked = {question_key(query.query) for query in spec_file.spec.queries if query.correctness}
    with store.read() as db:
        asked = [text for text in browse.questions(db) if question_key(text) in checked]
        rows = browse.answers_to(db, asked)
    answers = (Answer(key, AnswerKind.ANSWER, question, text) for key, question, text in rows)
    return {each.trace_id for each in with_queries(answers, spec_file.spec) if each.fails_a_check}


def with_spec_outcomes(
    stored: Sequence[Outcome], question: str | None, text: str | None, spec_file: SpecFile | None
) -> list[Outcome]:
    """An answer's stored outcomes, and those of the spec's checks that say something else."""
    if spec_file is None:
        return list(stored)
    [answer] = with_queries([Answer("", AnswerKind.ANSWER, question, text)], spec_file.spec)
    known = {(o.check, o.status, o.found or o.reason) for o in stored}
    new = (o for o in answer.outcomes if (o.check, o.status, o.found or o.reason) not in known)
    return [*stored, *new]
