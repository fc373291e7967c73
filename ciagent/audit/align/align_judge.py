"""Runs an alignment: choose a candidate on the working part, then test it on the held-out part."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ciagent.audit.align import explanation
from ciagent.audit.align.fit import AlignCandidate, best_candidate, offline_candidates
from ciagent.audit.align.inputs import AlignInputs, load_inputs
from ciagent.audit.align.options import AlignOptions
from ciagent.audit.align.planted import compare_on_planted
from ciagent.audit.align.prompt_search import PromptSearch
from ciagent.audit.align.proof import is_proven, kappa_gain, label_fit, labels_needed
from ciagent.audit.align.result import (
    Alignment,
    AlignOutcome,
    HeldOut,
    HeldOutFit,
    PlantedComparison,
    TriedMethod,
)
from ciagent.audit.align.split import LabelledSet, hash_texts
from ciagent.audit.align.triage import triage
from ciagent.core.errors import CiagentError
from ciagent.core.install import install_hint
from ciagent.core.jsontext import json_text
from ciagent.core.spec.load import SpecFile
from ciagent.core.stats.rates import Estimate, Numbers, rate
from ciagent.judge.aligned_file import (
    AlignedFile,
    LiveSetup,
    is_aligned_file,
    read_aligned,
    write_aligned,
)
from ciagent.judge.prompt import with_rubric
from ciagent.judge.service import CallCounts
from ciagent.mine.kb import read_kb
from ciagent.store import Store
from ciagent.store.alignments import count_held_out_uses, save_alignment

_MIN_ANSWERS_PER_PART = 10
_MIN_ANSWERS_PER_CLASS = 2
_SUGGESTED_LABELS = 100
# A gain in κ below this is not worth the labels that it would take to prove.
_MIN_USEFUL_GAIN = 0.03


def align(store: Store, options: AlignOptions) -> Alignment:
    """Align a judge, store the result, and write the aligned judge's file if it improved."""
    _check_options(options)
    inputs = load_inputs(store, options.audit)
    notes = list(inputs.notes)
    working, held_out = inputs.labelled.split()
    enough = _is_large_enough(working) and _is_large_enough(held_out)
    candidates = _candidates(inputs, working, notes) if enough else []
    winner = best_candidate(candidates)
    test = _test(inputs, winner, held_out, options.audit.spec_file, notes)
    adopted = winner if test.improved else None

    needed = _labels_needed(test.held_out.kappa_gain, len(inputs.labelled), enough)
    outcome = AlignOutcome.MORE_LABELS if needed else AlignOutcome.NO_BETTER
    clusters = hash_texts(held_out.groups.tolist())
    with store.read() as db:
        uses = count_held_out_uses(db, inputs.label_name, clusters) + bool(winner)
    counts = inputs.live.service.counts if inputs.live else CallCounts()
    result = Alignment(
        improved=test.improved,
        outcome=AlignOutcome.IMPROVED if test.improved else outcome,
        method=winner.method if winner else "none",
        judge=inputs.original.voters[0].judge,
        held_out=replace(test.held_out, uses=uses),
        working_answers=len(working),
        tried=[TriedMethod(each.method, each.before, each.after) for each in candidates],
        labels_needed=needed,
        planted=test.planted,
        change=explanation.change(inputs.original, winner) if winner else None,
        calls=counts.calls,
        cost_usd=counts.cost_usd,
        warnings=explanation.reuse_warnings(uses) if winner else [],
        notes=[*notes, explanation.NOT_STORED] if store.is_export else notes,
    )
    if enough and not (adopted and adopted.rubric):  # a new rubric has not rated the other answers
        rule, target = adopted.rule if adopted else inputs.original, options.target_agreement
        found = triage(rule, inputs.grids, (working, held_out), inputs.unlabelled_ids, target)
        result = replace(result, triage=found)
    if adopted:
        result = _with_file(result, inputs, adopted, working, options.save)
    step = explanation.next_step(result, len(inputs.unlabelled_ids))
    result = replace(result, summary=explanation.summary(result), next_step=step)
    if not store.is_export:
        with store.write() as db:
            used = clusters if winner else []
            save_alignment(db, result.judge, inputs.label_name, used, json_text(result))
    return result


class _TestResult(NamedTuple):
    improved: bool
    held_out: HeldOut
    planted: PlantedComparison | None


def _test(
    inputs: AlignInputs,
    winner: AlignCandidate | None,
    data: LabelledSet,
    spec: SpecFile | None,
    notes: list[str],
) -> _TestResult:
    """Compare the winner with the original on the held-out labels, and then on planted errors."""
    before = after = data.decisions(inputs.original)
    gain = Estimate(None, why_undefined="no candidate was scored on the held-out labels")
    proven, planted = False, None
    if winner:
        after = _decisions(inputs, winner, data)
        gain = kappa_gain(before, after, data)
        proven = is_proven(gain, label_fit(before, data), label_fit(after, data))
    if winner and proven:
        passed_by_both = data[(data.labels == 1) & (before == 1) & (after == 1)]
        planted = _planted(inputs, winner, passed_by_both, spec, notes)
    fits = [_fit(decisions, data, inputs.original.binary) for decisions in (before, after)]
    return _TestResult(
        proven and (planted is None or planted.caught_after >= planted.caught_before),
        HeldOut(len(data), len(np.unique(data.groups)), fits[0], fits[1], gain),
        planted,
    )


def _labels_needed(gain: Estimate, labels: int, enough: bool) -> int | None:
    if not enough:
        return max(_SUGGESTED_LABELS, 2 * labels)
    if gain.interval and gain.interval[0] <= 0 and (gain.value or 0) >= _MIN_USEFUL_GAIN:
        return labels_needed(gain, labels)
    return None


def _check_options(options: AlignOptions) -> None:
    if not 0 < options.target_agreement < 1:
        cause = f"--target-agreement is {options.target_agreement:g}"
        raise CiagentError(cause, hint="Give a number between 0 and 1, such as 0.9.")
    path = options.save
    if not is_aligned_file(path.name):
        raise CiagentError("an aligned judge is a YAML file", file=path, hint="End it in .yaml.")
    if path.exists():
        try:
            read_aligned(path)
        except CiagentError:
            raise CiagentError(
                "this file exists and is not an aligned judge, so it will not be replaced",
                file=path,
                hint="Choose another name with --save.",
            ) from None


def _is_large_enough(part: LabelledSet) -> bool:
    class_sizes = np.unique(part.labels, return_counts=True)[1]
    two_classes = np.sum(class_sizes >= _MIN_ANSWERS_PER_CLASS) >= 2
    return len(part) >= _MIN_ANSWERS_PER_PART and bool(two_classes)


def _candidates(
    inputs: AlignInputs, working: LabelledSet, notes: list[str]
) -> list[AlignCandidate]:
    candidates = offline_candidates(inputs.original, inputs.others, working)
    live = inputs.live
    if live is None or live.offline or not live.original.model:
        return candidates
    search = PromptSearch(live, inputs.original, inputs.cases, inputs.label_reasons)
    found = [search.with_examples(working)]
    if find_spec("gepa"):
        found.append(search.with_new_rubric(working))
        if found[-1] is None:
            notes.append("No rewritten rubric did better than the original on the working labels.")
    else:
        notes.append(f"Rewriting the rubric needs the package gepa. {install_hint('gepa')}")
    return [*candidates, *filter(None, found)]


def _decisions(inputs: AlignInputs, winner: AlignCandidate, data: LabelledSet) -> Numbers:
    if winner.rubric is None or inputs.live is None:
        return data.decisions(winner.rule)
    search = PromptSearch(inputs.live, inputs.original, inputs.cases, inputs.label_reasons)
    return search.ask(data, winner.rubric)[0]


def _planted(
    inputs: AlignInputs,
    winner: AlignCandidate,
    passed_by_both: LabelledSet,
    spec: SpecFile | None,
    notes: list[str],
) -> PlantedComparison | None:
    planted, why = None, "that needs a pass-or-fail judge that can be asked"
    if inputs.live and inputs.original.binary:
        kb = read_kb(spec.resolve(spec.spec.kb)) if spec and spec.spec.kb else None
        planted = compare_on_planted(inputs, winner, passed_by_both, kb)
        why = "no answer that both judges pass has a fact to change"
        why = "--offline makes no calls" if inputs.live.offline else why
    if planted is None:
        notes.append(f"Planted errors were not compared: {why}.")
    return planted


def _fit(decisions: Numbers, data: LabelledSet, binary: bool) -> HeldOutFit:
    fit = label_fit(decisions, data)
    if not binary or not len(data):
        return HeldOutFit(fit.label_agreement, fit.cohens_kappa)
    false_passes = rate(decisions == 1, data.labels == 0, data.design)
    false_fails = rate(decisions == 0, data.labels == 1, data.design)
    return HeldOutFit(fit.label_agreement, fit.cohens_kappa, false_passes.value, false_fails.value)


def _with_file(
    result: Alignment, inputs: AlignInputs, winner: AlignCandidate, working: LabelledSet, path: Path
) -> Alignment:
    """Write the aligned judge's file, and return `result` with what the user needs to adopt it."""
    setup = prompt = None
    if live := inputs.live:
        settings = live.settings_with_rubric if winner.rubric else live.settings
        criterion = next(iter(inputs.cases.values()))[1].criterion
        setup = LiveSetup(
            original_rubric=criterion.rule or None,
            rubric=winner.rubric,
            prompt=settings.template,
            scale=str(inputs.grids[result.judge].scale),
            categories=criterion.categories,
            temperature=settings.temperature,
            max_tokens=settings.max_tokens,
        )
        prompt = winner.rubric and with_rubric(settings.template or "{rubric}", winner.rubric)
    aligned = AlignedFile(
        aligned_judge=1,
        method=winner.method,
        evidence=explanation.summary(result),
        rule=winner.rule,
        criterion=inputs.criterion,
        live=setup,
        fitted_on=" ".join(hash_texts(working.groups.tolist())),
    )
    write_aligned(path, aligned)
    pass_at = winner.rule.voters[0].pass_at if len(winner.rule.voters) == 1 else None
    return replace(result, file=str(path), prompt=prompt, pass_at=pass_at)
