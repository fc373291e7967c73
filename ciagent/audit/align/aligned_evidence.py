"""Loads the evidence for an audit in which `--judge` may name an aligned judge's file."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from ciagent.audit.align.from_evidence import recorded_grid
from ciagent.audit.align.options import judge_names
from ciagent.audit.align.split import group_hash, hash_texts
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.judges import AuditedJudge
from ciagent.audit.load import LoadedAudit, load_audit
from ciagent.audit.options import AuditOptions
from ciagent.audit.ratings import Ratings, Votes
from ciagent.core.errors import CiagentError
from ciagent.judge.aligned_decision import decide
from ciagent.judge.aligned_file import AlignedFile, is_aligned_file, read_aligned
from ciagent.judge.lookup import find_file
from ciagent.store import Store
from ciagent.store.alignments import split_groups


def load_aligned_audit(store: Store, options: AuditOptions) -> LoadedAudit:
    """Like `load_audit`, but without the answers that the aligned judges were fitted on.

    Where it can, it applies a file's rule to the ratings of the judges that the rule combines, so
    that stored verdicts are reused. Otherwise the aligned judge is asked like any other.
    """
    names = judge_names(options)
    folders = [options.spec_file.path.parent] if options.spec_file else []
    files = {str(n): read_aligned(find_file(str(n), folders)) for n in names if is_aligned_file(n)}
    left_out = _fitted_ids(store, list(files.values()))
    options = replace(options, leave_out={*options.leave_out, *left_out})
    by_rule = {name: file for name, file in files.items() if not _is_asked(file, len(names))}
    plain = [name for name in names if name not in by_rule]
    if by_rule:
        voters = [voter.judge for file in by_rule.values() for voter in file.rule.voters]
        options = replace(options, judges=list(dict.fromkeys([*plain, *voters])))
    for file in by_rule.values():
        options = _with_setup(options, file)
    loaded = load_audit(store, replace(options, keep_answers=True))

    found = [each for each in loaded.judges if not by_rule or each.judge.name in plain]
    found += [_combined(name, file, loaded) for name, file in by_rule.items()]
    note = f"{len(left_out):,} answers were left out, because the aligned judge was fitted on them."
    notes = [note] if left_out else []
    return replace(loaded, judges=[replace(j, notes=[*notes, *j.notes]) for j in found])


def _is_asked(file: AlignedFile, judges: int) -> bool:
    """Return whether the judge must be asked itself, because it needs settings of its own."""
    if file.live is None or not file.rule.binary or file.rule.checks_first:
        return False
    return file.live.rubric is not None or judges > 1


def _fitted_ids(store: Store, files: list[AlignedFile]) -> list[str]:
    if not store.exists():
        return []
    fitted = {text for file in files for text in file.fitted_on.split()}
    with store.read() as db:
        groups = split_groups(db)
    return [key for key, group in groups.items() if hash_texts([group_hash(group)])[0] in fitted]


def _with_setup(options: AuditOptions, file: AlignedFile) -> AuditOptions:
    """Return the options that ask the file's judges as they were asked during the alignment."""
    options = replace(options, criterion=options.criterion or file.criterion)
    if (calls := max(voter.calls for voter in file.rule.voters)) > 1 and file.live:
        options = replace(options, repeats=calls)
    if (live := file.live) is None:
        return options
    from ciagent.ingest.options import table_options

    rubric = live.rubric or live.original_rubric
    settings = {"temperature": live.temperature, "max_tokens": live.max_tokens}
    return replace(
        options,
        rubrics=[rubric] if rubric else [],
        settings={**options.settings, **settings, "template": live.prompt},
        scales=options.scales
        or (None if live.scale == "binary" else table_options(scale=live.scale)),
    )


def _combined(name: str, file: AlignedFile, loaded: LoadedAudit) -> JudgeEvidence:
    """Return the evidence of the file's first judge, with the rule's decisions as its verdicts."""
    rule, by_name = file.rule, {each.judge.name: each for each in reversed(loaded.judges)}
    grids = {}
    categories: tuple[str, ...] = ()
    for voter in rule.voters:
        if voter.judge not in by_name:
            hint = "Import its verdicts, or align the judge again."
            raise CiagentError(
                f"there are no verdicts of {voter.judge}", file=Path(name), hint=hint
            )
        evidence = by_name[voter.judge].evidence
        grids[voter.judge] = grid = recorded_grid(evidence, None, categories)
        categories = tuple(grid.categories)
    found = by_name[rule.voters[0].judge]
    e, [(first, grid), *others] = found.evidence, grids.items()
    # A rule that reads one call decides each repeat. Any other gives one decision from them all.
    each_repeat = not others and rule.voters[0].calls == 1
    columns = [{first: replace(grid, values=column[:, None])} for column in grid.values.T]
    decisions = np.column_stack(
        [decide(rule, given, e.check_failed) for given in (columns if each_repeat else [grids])]
    )
    if each_repeat:
        decisions[np.isnan(grid.values)] = np.nan

    notes = list(found.notes)
    if rule.binary:
        voter, ratings = rule.voters[0], Ratings.none(len(e))
        if each_repeat and voter.pass_at is not None and not rule.checks_first:
            cutoff = {"pass_at": voter.pass_at, "lower_is_better": voter.lower_is_better}
            scale = msgspec.structs.replace(e.scale, **cutoff, assumed=False)
            ratings = replace(e.ratings, scale=scale)
        verdicts = Votes(np.sum(decisions == 1, axis=1), np.sum(decisions == 0, axis=1))
        e = replace(e, verdicts=verdicts, ratings=ratings)
    else:
        rows, _ = readable = np.nonzero(~np.isnan(decisions))
        scale = e.label_ratings.scale if rule.calibration else e.scale
        ratings = Ratings.of(scale, len(e), rows, decisions[readable], categories=categories)
        e = replace(e, ratings=ratings)
    if rule.checks_first:
        e = replace(e, checks=Votes.none(len(e)))
        notes.append("The checks are part of this judge, so it was not compared with them.")
    judge: AuditedJudge = replace(found.judge, name=name)
    return replace(found, judge=judge, evidence=e, notes=notes)
