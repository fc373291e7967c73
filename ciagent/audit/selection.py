"""Which stored answers an audit is about."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ciagent.audit.judges import AuditedJudge, NothingToAudit
from ciagent.audit.options import AuditOptions
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.store import Store
from ciagent.store.audit import GOLDEN_SOURCE, RESULTS_SOURCE, AuditScope


@dataclass(frozen=True)
class AnswerSelection:
    scope: AuditScope
    source: str
    """Where the answers are from, in words."""
    notes: tuple[str, ...] = ()


def select(
    store: Store,
    options: AuditOptions,
    contenders: Sequence[AuditedJudge],
    datasets: dict[str, bool],
) -> AnswerSelection:
    """What the user named; else the spec's goldens; else the one dataset that is in question."""
    if sum(map(bool, (options.datasets, options.answers_file, options.baseline_dir))) > 1:
        raise CiagentError(
            "--dataset, --answers and --baseline-dir each name the answers: give one"
        )
    if options.live_ids is not None:
        return AnswerSelection(AuditScope(trace_ids=options.live_ids), "the live agent")
    if options.answers_file:
        return _results(store, options.answers_file)
    spec_file = options.spec_file
    agent = spec_file.spec.agent if spec_file else None
    if options.baseline_dir:
        if goldens := _goldens(store, options.baseline_dir, agent):
            return goldens
        raise NothingToAudit(
            "holds no baselines", file=options.baseline_dir, hint="Check the path."
        )
    for name in options.datasets:
        if name not in datasets:
            hint = did_you_mean(name, datasets) or f"It has: {', '.join(datasets) or 'none'}."
            raise CiagentError(f"the store has no dataset {name!r}", hint=hint)
    if options.datasets:
        return AnswerSelection(AuditScope(options.datasets), ", ".join(options.datasets))

    imported = [name for name, was_imported in datasets.items() if was_imported]
    recorded = [contender.stored for contender in contenders if contender.stored]
    if spec_file and not recorded:
        folder = spec_file.resolve(spec_file.spec.baseline_dir)
        if goldens := _goldens(store, folder, agent):
            notes = [f"The store's {name} was left out: see --dataset." for name in imported[:1]]
            return AnswerSelection(goldens.scope, goldens.source, tuple(notes))
    judged = sorted({name for judge in recorded for name in judge.datasets})
    candidates = [name for name in judged if name in imported] or judged if recorded else imported
    tested = spec_file and f"test:{spec_file.spec.agent}"
    if not candidates and tested and tested in datasets:
        candidates = [tested]
    if len(candidates) > 1:
        raise CiagentError(
            f"the store holds several datasets to audit: {', '.join(candidates)}",
            hint="Choose with --dataset NAME, and repeat it to pool them.",
        )
    return AnswerSelection(AuditScope(candidates), candidates[0] if candidates else "the spec")


def _results(store: Store, path: Path) -> AnswerSelection:
    from ciagent.core.upstream.results import read_results

    rows = [(query, answer, None) for query, answer in read_results(path)]
    if not rows:
        raise NothingToAudit("holds no results", file=path, hint="Run the tests again.")
    return AnswerSelection(_stored(store, RESULTS_SOURCE, path.stem, rows), str(path))


def _goldens(store: Store, folder: Path, agent: str | None) -> AnswerSelection | None:
    from ciagent.core.upstream.goldens import read_goldens

    rows = [(g.query, g.turn.answer, g.turn.context) for g in read_goldens(folder, agent)]
    return (
        AnswerSelection(_stored(store, GOLDEN_SOURCE, "goldens", rows), str(folder))
        if rows
        else None
    )


def _stored(
    store: Store, source: str, dataset: str, rows: Iterable[tuple[str, str | None, str | None]]
) -> AuditScope:
    """Ids follow the content, so that an answer that changed inherits no verdict or label."""
    from ciagent.core.trace import Span, SpanKind
    from ciagent.ingest.pipeline import store_records
    from ciagent.judge.base import digest

    twins: Counter[str] = Counter()
    spans = []
    for question, answer, context in rows:
        key = digest([source, question, answer, context])
        twins[key] += 1
        spans.append(
            Span(
                trace_id=f"{dataset}:{key}-{twins[key]}",
                span_id="row",
                kind=SpanKind.TRACE,
                dataset=dataset,
                question=question,
                answer=answer,
                context=context,
            )
        )
    trace_ids = [span.trace_id for span in spans]
    for group in store_records(store, source, spans).left_out:
        raise CiagentError(f"the answers could not be stored: {group.cause}", hint=group.hint)
    return AuditScope(trace_ids=trace_ids)
