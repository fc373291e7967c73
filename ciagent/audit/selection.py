"""Which stored answers an audit is about."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ciagent.audit.judges import AuditedJudge, NothingToAudit
from ciagent.audit.options import AuditOptions
from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError, choices_hint
from ciagent.store import Store
from ciagent.store.audit import GOLDEN_SOURCE, RESULTS_SOURCE
from ciagent.store.audit_items import AuditScope

GOLDENS = "goldens"
"""The dataset in which an audit stores the goldens that it reads."""
SPEC_ONLY = "the spec"
"""The source of an audit that has no answers but the spec's references."""


@dataclass(frozen=True)
class AnswerSelection:
    scope: AuditScope
    source: str
    """Where the answers are from, in words."""
    notes: tuple[str, ...] = ()


def select(
    store: Store, options: AuditOptions, judges: Sequence[AuditedJudge], datasets: dict[str, bool]
) -> AnswerSelection:
    """The answers that the user named, or else the spec's goldens, or else the only dataset."""
    found = (
        _live(store, options) if options.live else _stored_answers(store, options, judges, datasets)
    )
    if options.since is None:
        return found
    source = f"{found.source} since {options.since:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return replace(found, scope=replace(found.scope, since=options.since), source=source)


def _stored_answers(
    store: Store,
    options: AuditOptions,
    judges: Sequence[AuditedJudge],
    datasets: dict[str, bool],
) -> AnswerSelection:
    if sum(map(bool, (options.datasets, options.answers_file, options.baseline_dir))) > 1:
        raise CiagentError(
            "--dataset, --answers and --baseline-dir each name the answers: give one",
            hint="Remove the others.",
        )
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
            hint = choices_hint(name, datasets)
            raise CiagentError(f"the store has no dataset {name!r}", hint=hint)
    if options.datasets:
        return AnswerSelection(AuditScope(options.datasets), ", ".join(options.datasets))

    imported = [name for name, was_imported in datasets.items() if was_imported]
    recorded = [judge.part for judge in judges if judge.part]
    if spec_file and not recorded:
        folder = spec_file.resolve(spec_file.spec.baseline_dir)
        if goldens := _goldens(store, folder, agent):
            notes = [
                f"The dataset {name} was left out. To audit it, add --dataset {name}."
                for name in imported[:1]
            ]
            return AnswerSelection(goldens.scope, goldens.source, tuple(notes))
    judged = sorted({name for part in recorded for name in part.datasets})
    candidates = [name for name in judged if name in imported] or judged if recorded else imported
    tested = spec_file and f"test:{spec_file.spec.agent}"
    if not candidates and tested and tested in datasets:
        candidates = [tested]
    if len(candidates) > 1:
        raise CiagentError(
            f"the store holds several datasets to audit: {', '.join(candidates)}",
            hint="Choose with --dataset NAME, and repeat it to pool them.",
        )
    return AnswerSelection(AuditScope(candidates), candidates[0] if candidates else SPEC_ONLY)


def _live(store: Store, options: AuditOptions) -> AnswerSelection:
    """Ask the spec's agent for fresh answers."""
    from ciagent.core.spec.load import require_spec
    from ciagent.run.options import RunOptions
    from ciagent.run.suite.execute import fresh_answers

    if options.datasets or options.answers_file or options.baseline_dir or options.offline:
        raise CiagentError(
            "--live takes no --dataset, --answers, --baseline-dir or --offline",
            hint="Remove --live to audit answers that exist already.",
        )
    spec_file = options.spec_file or require_spec(None)
    names = [judge for judge in options.judges if isinstance(judge, str)]
    run_options = RunOptions(command="judge-audit", workers=options.workers, judges=names)
    with options.watch_agent(run_options):
        trace_ids, problems = fresh_answers(store, spec_file, run_options, options.sample)
    notes: tuple[str, ...] = ()
    if problems:
        notes = (
            f"The agent gave no answer to {len(problems):,} of the queries; first: {problems[0]}",
        )
        if not trace_ids:
            raise CiagentError(notes[0], hint="`ciagent test` shows each cause.")
    return AnswerSelection(AuditScope(trace_ids=trace_ids), "the live agent", notes)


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
        AnswerSelection(_stored(store, GOLDEN_SOURCE, GOLDENS, rows), str(folder)) if rows else None
    )


def _stored(
    store: Store, source: str, dataset: str, rows: Iterable[tuple[str, str | None, str | None]]
) -> AuditScope:
    """Store the answers. Their ids follow the content, so a changed one inherits no verdict."""
    from ciagent.core.trace import Span, SpanKind
    from ciagent.ingest.pipeline import store_records

    copies: Counter[str] = Counter()
    spans = []
    for question, answer, context in rows:
        key = digest([source, question, answer, context])
        copies[key] += 1
        spans.append(
            Span(
                trace_id=f"{dataset}:{key}-{copies[key]}",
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
