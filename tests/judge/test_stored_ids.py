"""Judge ids and content hashes as version 1 stored them. A change would bill every user again."""

import pytest

from ciagent.core.context import ContextDocument, DocumentOrigin, HistoryMessage
from ciagent.core.turn import ToolUse
from ciagent.judge.base import Criterion, JudgeCall, JudgeInput, JudgeSettings, judge_id_of
from ciagent.judge.function_judge import FunctionJudge
from ciagent.judge.lookup import open_judge
from ciagent.judge.replay import plan_calls, with_keys
from ciagent.store.judgments import CallKey, StoredCalls, StoredJudgment
from ciagent.workflows.simulate.scoring import _ALL_METRICS, _MetricsJudge

PLAIN, SCORED = Criterion("Is right"), Criterion("Is right", 0.8, ("1: no",), ("e",), "m")
TEMPLATE = "{context} {question} {answer}"
PASSED = dict.fromkeys(("score", "category", "reason", "reply", "attributes")) | {"verdict": "pass"}


def replays(judge, criterion, judge_id, content_hash):
    """The answer now has history, steps and a system prompt, which version 1 did not show."""
    documents = (
        ContextDocument("Be kind.", origin=DocumentOrigin.SYSTEM),
        ContextDocument("C", origin=DocumentOrigin.TOOL),
    )
    history, steps = (HistoryMessage("user", "Hi"),), (ToolUse("search"),)
    case = JudgeInput(
        "Q", "A </answer>", criterion, "Be kind.\n\nC", "R", history, steps, documents
    )
    stored = {CallKey("t", None, judge_id, None, 1): StoredJudgment(content_hash, PASSED)}
    calls = with_keys([JudgeCall("t", judge, case, repeat) for repeat in (1, 2)])
    plan = plan_calls(calls, StoredCalls(stored))
    [[second_repeat]] = plan.to_pay
    assert second_repeat.content_hash == content_hash
    return len(plan.stored) == 1 and not plan.outdated


@pytest.mark.parametrize(
    ("template", "criterion", "judge_id", "content_hash"),
    [
        (None, PLAIN, "234266b96ab97434312e", "b13f85906e01e3b793c8"),
        (None, SCORED, "bb1fbc4dd164c15ea7c2", "4e5c1d137bcf1af2c4dd"),
        (TEMPLATE, PLAIN, "2a0475d96ead20afc2a4", "48af9283290f46a815d1"),
        (TEMPLATE, SCORED, "c898ae3fa24aadd4f5a8", "e7077dbf5f1b35c0a26a"),
    ],
)
def test_a_models_verdicts_replay(template, criterion, judge_id, content_hash):
    judge = open_judge("openai:gpt-4o", JudgeSettings(template=template))
    assert replays(judge, criterion, judge_id, content_hash)


def test_a_functions_verdicts_replay():
    judge = FunctionJudge.of(bool, 1)
    assert replays(judge, PLAIN, judge_id_of(judge, PLAIN), "8cf09e593bf1b44b587a")


def test_a_simulations_scores_replay():
    judge = _MetricsJudge("openai:gpt-4o", JudgeSettings(), ("helpfulness", "coherence"))
    assert judge_id_of(judge, _ALL_METRICS) == "3785612a78e0858fa4e9"
