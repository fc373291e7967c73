"""Asks live judges about answers, with their own rubric or with a candidate's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ciagent.audit.answers import Answer
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.live_verdicts import judge_input, rubric_finder
from ciagent.audit.options import AuditOptions
from ciagent.core.errors import CiagentError
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.rates import Flags, Numbers
from ciagent.judge.aligned_decision import DecisionRule, RatingGrid, decide, grid_of
from ciagent.judge.base import Criterion, Judge, JudgeCall, JudgeInput, JudgeSettings, Judgment
from ciagent.judge.budget import Budget, CostEstimate
from ciagent.judge.model_judge import ModelJudge
from ciagent.judge.prompt import template_fields
from ciagent.judge.service import JudgeService
from ciagent.store import Store

MAX_SCORED_ANSWERS = 150
"""A new prompt is scored on at most this many working answers, to bound its cost."""
MINIBATCH = 6
"""The number of answers from which a rubric is rewritten."""
MAX_PLANTED = 30
_MIN_SEARCH_CALLS = 60
_FULL_SCORINGS = 4
_MAX_STORED_REPEATS = 9

NamedCase = tuple[str, JudgeInput]
"""An answer's id, and what a judge is shown of it."""


@dataclass(frozen=True)
class LiveJudges:
    store: Store
    service: JudgeService
    judges: Mapping[str, Judge]
    """By name. The first is the one that is being aligned."""
    settings: JudgeSettings
    offline: bool

    @property
    def original(self) -> Judge:
        return next(iter(self.judges.values()))

    @property
    def fields_shown(self) -> set[str]:
        """The fields of a case that the prompt shows, besides the question and the answer."""
        return template_fields(self.settings.template or "{context}")

    @property
    def settings_with_rubric(self) -> JudgeSettings:
        """The settings for a new rubric. A prompt that has no place for one gets it at the top."""
        template = self.settings.template
        if template is None or "rubric" in template_fields(template):
            return self.settings
        return replace(self.settings, template="{rubric}\n\n" + template)

    def judgments(
        self,
        cases: Sequence[NamedCase],
        *,
        name: str | None = None,
        calls: int = 1,
        rubric: str | None = None,
        stored_only: bool = False,
    ) -> list[list[Judgment]]:
        """Return `calls` judgments of each case, from the judge `name` or else the original."""
        judge = self.judges[name] if name else self.original
        if rubric is not None:
            judge = ModelJudge(judge.name, self.settings_with_rubric)
            # No trace has these ids, so an audit never takes a candidate for the user's judge.
            cases = [
                (f"{key}#align", replace(case, criterion=replace(case.criterion, rule=rubric)))
                for key, case in cases
            ]
        orders = 2 if cases and cases[0][1].criterion.is_pairwise else 1
        flat = self.ask(
            [
                JudgeCall(key, judge, case, number // orders + 1, swapped=number % orders == 1)
                for key, case in cases
                for number in range(calls)
            ],
            stored_only=stored_only,
        )
        return [flat[start : start + calls] for start in range(0, len(flat), calls)]

    def grids(
        self,
        cases: Mapping[int, NamedCase],
        labels: Numbers,
        repeats: int,
        categories: Sequence[str],
    ) -> dict[str, RatingGrid]:
        """Ask about the labelled answers, and return each judge's ratings of all answers."""
        labelled = [case for row, case in cases.items() if not np.isnan(labels[row])]
        criterion, grids = next(iter(cases.values()))[1].criterion, {}
        orders = 2 if criterion.is_pairwise else 1
        for name in self.judges:
            self.judgments(labelled, name=name, calls=repeats * orders)
            most = max(repeats, _MAX_STORED_REPEATS) * orders
            stored = self.judgments([*cases.values()], name=name, calls=most, stored_only=True)
            grid = grid_of(stored, criterion, categories).without_empty_columns()
            values = np.full((len(labels), grid.values.shape[1]), np.nan)
            values[[*cases]] = grid.values
            grids[name], categories = replace(grid, values=values), grid.categories
        return grids

    def decisions(
        self,
        rule: DecisionRule,
        cases: Sequence[NamedCase],
        rubric: str | None,
        check_failed: Flags,
    ) -> Numbers:
        """Ask every judge of a pass-or-fail `rule`, and return its decision on each case."""
        grids = {
            voter.judge: grid_of(
                self.judgments(cases, name=voter.judge, calls=voter.calls, rubric=rubric),
                cases[0][1].criterion,
            )
            for voter in rule.voters
        }
        return decide(rule, grids, check_failed)

    def ask(self, calls: Sequence[JudgeCall], *, stored_only: bool = False) -> list[Judgment]:
        judgments = self.service.ask(self.store, calls, offline=self.offline or stored_only)
        for reason in self.service.counts.stopped.values():
            raise CiagentError(
                f"the alignment stopped early: {reason}",
                hint="The calls so far are saved, and the same command continues from them.",
            )
        return judgments


def search_budget(validation_answers: int) -> int:
    """Return the number of ratings after which the search for a rubric stops."""
    return max(_FULL_SCORINGS * validation_answers, _MIN_SEARCH_CALLS)


def open_live_judges(
    store: Store, options: AuditOptions, judges: Sequence[JudgeEvidence], answers: Sequence[Answer]
) -> tuple[LiveJudges, dict[int, NamedCase]]:
    """Return the judges, and what they are shown of each answer that has the aligned rubric."""
    if any(len(each.judge.members) > 1 for each in judges):
        hint = "Name its members with --judge, and a panel of them is tried."
        raise CiagentError("an ensemble cannot be aligned as a whole", hint=hint)
    first, evidence = judges[0].judge.members[0], judges[0].evidence
    service = JudgeService(
        workers=options.workers, budget=Budget(options.max_cost_usd), require_estimate=True
    )
    labels = min(int(evidence.has_label.sum()), options.sample or len(answers))
    _announce_once(service, options, _later_calls(labels) if first.model else 2 * MAX_PLANTED)
    settings = first.settings if isinstance(first, ModelJudge) else JudgeSettings()
    members = {each.judge.name: each.judge.members[0] for each in judges}
    scale, categories = evidence.scale, set()
    if scale.kind is ScaleKind.CATEGORIES:
        categories = {*evidence.label_ratings.categories, *scale.pass_values}
    on_scale: dict[str, Any] = {"rating_scale": scale, "categories": tuple(sorted(categories))}
    cases = {
        row: (answers[row].trace_id, judge_input(answers[row], replace(rubric, **on_scale)))
        for row, rubric in _rubric_by_row(judges[0], options, answers).items()
    }
    return LiveJudges(store, service, members, settings, options.offline), cases


def _rubric_by_row(
    judge: JudgeEvidence, options: AuditOptions, answers: Sequence[Answer]
) -> dict[int, Criterion]:
    """Return the one rubric to align, for each answer that it applies to."""
    find = rubric_finder(judge.judge, options)
    own = {row: find(answer) for row, answer in enumerate(answers) if answer.text is not None}
    rubrics = {rubric.rule: rubric for found in own.values() for rubric in found}
    wanted = [*options.rubrics] or [*rubrics] or [""]
    if len(wanted) > 1:
        raise CiagentError(
            f"these answers have {len(wanted)} rubrics, and one is aligned at a time",
            hint=f"Give the text of one with --rubric, such as {wanted[0][:80]!r}.",
        )
    if (rubric := rubrics.get(wanted[0])) is None:
        return dict.fromkeys(own, Criterion(wanted[0]))
    return {row: rubric for row, found in own.items() if rubric in found}


def _later_calls(labels: int) -> int:
    """Return about how many calls a model's alignment makes after the original's verdicts."""
    part = labels // 2
    search = search_budget(min(part // 2, MAX_SCORED_ANSWERS)) + 2 * MINIBATCH
    return min(part, MAX_SCORED_ANSWERS) + search + part + 2 * MAX_PLANTED


def _announce_once(service: JudgeService, options: AuditOptions, later_calls: int) -> None:
    """Make `service` announce the whole alignment's estimate before its first call."""

    def approve(batch: CostEstimate) -> None:
        service.approve, calls = None, batch.calls + later_calls
        cost_usd = batch.cost_usd and batch.cost_usd * calls / batch.calls
        if options.approve:
            options.approve(CostEstimate(calls, cost_usd, batch.judges))
        if show := options.progress:
            service.progress = lambda *_: show(
                service.counts.calls, max(calls, service.counts.calls)
            )

    service.approve = approve
