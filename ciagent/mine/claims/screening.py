"""Screens one answer: checks its claims, and measures its risk."""

from collections.abc import Sequence
from typing import NamedTuple

from ciagent.core.outcome import Outcome
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.boolean_fields import check_switches
from ciagent.mine.claims.signals import RiskSignals, risk_signals
from ciagent.mine.claims.sources import Library
from ciagent.mine.claims.verdicts import check_figures
from ciagent.mine.kb.markdown import read_markdown


class ScreenedAnswer(NamedTuple):
    outcomes: Sequence[Outcome]
    signals: RiskSignals | None
    """None if there is no source to compare the answer with."""

    @property
    def result(self) -> str:
        causes = (outcome.cause for outcome in self.outcomes if outcome.cause)
        return min(causes, default="supported" if self.outcomes else "unchecked")


def screen(answer: AnswerInContext, library: Library) -> ScreenedAnswer:
    blocks = read_markdown(answer.answer).blocks
    sources = library.sources(answer.documents)
    found = (*check_figures(answer, blocks, sources), *check_switches(blocks, sources))
    outcomes = list({(o.status, o.found, o.expected): o for o in found}.values())
    if library.is_empty and not answer.is_retrieval_known and not answer.documents:
        return ScreenedAnswer(outcomes, None)
    asked = " ".join([answer.question, *(message.content for message in answer.history)])
    return ScreenedAnswer(outcomes, risk_signals(blocks, asked, sources, outcomes))
