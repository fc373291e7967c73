"""Asks live judges about answers, with their own rubric or with a candidate's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ciagent.core.errors import CiagentError
from ciagent.judge.base import Judge, JudgeCall, JudgeInput, JudgeSettings, Judgment
from ciagent.judge.model_judge import ModelJudge
from ciagent.judge.prompt import template_fields
from ciagent.judge.service import JudgeService
from ciagent.store import Store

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
            ]
        )
        return [flat[start : start + calls] for start in range(0, len(flat), calls)]

    def ask(self, calls: Sequence[JudgeCall]) -> list[Judgment]:
        judgments = self.service.ask(self.store, calls, offline=self.offline)
        for reason in self.service.counts.stopped.values():
            raise CiagentError(
                f"the alignment stopped early: {reason}",
                hint="The calls so far are saved, and the same command continues from them.",
            )
        return judgments
