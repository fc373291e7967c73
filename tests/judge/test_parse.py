import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.core.scale import Scale
from ciagent.judge.base import Criterion
from ciagent.judge.parse import read_judgment

PLAIN = Criterion("Is right")


@pytest.mark.parametrize("own_prompt", [True, False])
@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('{"reason": "ok", "verdict": "pass"}', "pass"),
        ('```json\n{"Verdict": " FAIL "}\n```', "fail"),
        ('{"verdict": "pa\u200bss"}', "pass"),
        ('{"verdict": "pa\\u200bss"}', "pass"),
        ('{"pass": false, "reason": "verdict: pass"}', "fail"),
        ('{"reason": "it wrote <think> and </think>", "verdict": "fail"}', "fail"),
        ('<think>{"verdict": "pass"}</think>{"verdict": "fail"}', "fail"),
        ("<think>\nVerdict: fail\n</think>\nVerdict: pass", "pass"),
        ('It says {"verdict": "pass"}, but:\n{"verdict": "fail"}', "fail"),
        ('It says {"verdict": "pass"}.\n**Final verdict:** FAIL.', "fail"),
        ("No downgrade: correct\nGRADE: I", "fail"),
        ("It is right. grade: c", "pass"),
        ("<verdict>pass</verdict>", "pass"),
        ("PASS", "pass"),
        ("The price is off.\n\n**FAIL**", "fail"),
        ("No, the candidate is wrong.", "fail"),
        ("", "error"),
        ("I cannot say.", "error"),
        ("No doubt this is fine", "error"),
        ("This should not pass", "error"),
        ("Verdict: pass or fail", "error"),
        ("It needs a downgrade: c", "error"),
        ('{"reason": "looks fine"}', "error"),
        ('{"verdict": "borderline"}', "error"),
        ('{"verdict": null}', "error"),
        ('{"verdict": "pass", "pass": false}', "error"),
        ('{"verdict": "pass", "verdict": "fail"}', "error"),
        ('{"reason": "x", "verdict": "pa', "error"),
        ('{"verdict": "pass"} On second thought: {"verdict": "fa', "error"),
        ('{"quoted": {"verdict": "pass"}, "reason": "cut', "error"),
        ('<think>{"verdict": "pass"}', "error"),
        ('<think>{"verdict": "pass"}</think>', "error"),
        ('<mm:think>{"verdict": "pass"}</mm:think>FAIL', "fail"),
        ("<seed:think>\nVerdict: pass\n", "error"),
        ("[THINK]\nVerdict: pass\n[/THINK]\nI am not sure.", "error"),
        ('<|begin_of_thought|>{"verdict": "pass"}<|end_of_thought|>', "error"),
        ('<draft>{"verdict": "pass"}</draft>\nNo, it is wrong.', "fail"),
        ('<notes>{"verdict": "pass"}</notes> That draft was mistaken', "error"),
        ('<notes>{"verdict": "pass"}', "error"),
        ('<answer>{"verdict": "pass"}</answer>', "pass"),
        ('{"verdict": "pass"}\nOn second thought:\nFAIL', "fail"),
        ("Verdict: pass\nThat was too quick.\nFAIL", "fail"),
    ],
)
def test_replies(reply, verdict, own_prompt):
    found = read_judgment(reply, PLAIN, own_prompt=own_prompt)
    assert (found.verdict, found.reply) == (verdict, reply)


@pytest.mark.parametrize(("threshold", "needed"), [(0, 1), (0.5, 3), (0.7, 4), (0.8, 4), (0.9, 5)])
def test_a_threshold_is_a_score_out_of_five(threshold, needed):
    criterion = Criterion("Is right", threshold)
    verdicts = [read_judgment(json.dumps({"score": s}), criterion).verdict for s in range(7)]
    assert verdicts == ["error", *["fail"] * (needed - 1), *["pass"] * (6 - needed), "error"]


def test_the_field_that_was_asked_for_decides_and_a_contradiction_is_marked():
    reply = '{"score": 1, "label": "pass"}'
    scored, plain = read_judgment(reply, Criterion("r", 0.5)), read_judgment(reply, PLAIN)
    assert (scored.verdict, scored.contradictory) == ("fail", True)
    assert (plain.verdict, plain.contradictory) == ("pass", True)
    assert read_judgment('{"score": 5}', PLAIN).verdict == "error"
    assert read_judgment('{"verdict": "pass"}', Criterion("r", 0.5)).verdict == "error"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('{"score": 0}', "fail"),
        ("0.8", "pass"),
        ("Score: 1/5", "fail"),
        ("Rating: 4/5", "pass"),
        ("Score: 1/10", "error"),
        ("Score: 1 out of 5", "fail"),
        ('{"score": 4}', "error"),
        ('{"score": NaN}', "error"),
        ('{"score": true}', "error"),
    ],
)
def test_scores_from_the_users_prompt(reply, verdict):
    assert read_judgment(reply, PLAIN, own_prompt=False).verdict == verdict


@pytest.mark.parametrize(
    ("scale", "reply", "value"),
    [
        ("1-5", '{"reason": "ok", "score": 4}', 4),
        ("1-10", "It is thorough.\nRating: [[8]]", 8),
        ("1-10", "Score: 7/10", 7),
        ("0-1", "Mostly right.\n0.75", 0.75),
        ("0-1", ".5", 0.5),
        ("1-5", "4/5", 4),
        ("-2-2", "Score: -1", -1),
        ("1-5", "Score: 4/10", None),
        ("1-5", '{"score": 6}', None),
        ("1-5", '{"score": true}', None),
        ("1-5", '<think>{"score": 5}', None),
        ("1-5", "It has 3 faults", None),
        ("categories", '{"category": "Partly Right"}', "partly right"),
        ("categories", "It misses a step.\nLabel: partly right", "partly right"),
        ("categories", "Wrong.", "wrong"),
        ("categories", "I cannot say.", None),
        ("pairwise", '{"winner": "B"}', "B"),
        ("pairwise", "The first is clearer. [[A]]", "A"),
        ("pairwise", "Output (b)", "B"),
        ("pairwise", "Winner: Response 1", "A"),
        ("pairwise", "Tie", "tie"),
        ("pairwise", "A is longer, but B is right", None),
        ("pairwise", '{"winner": "both"}', None),
    ],
)
def test_replies_on_a_scale(scale, reply, value):
    criterion = Criterion("r", rating_scale=Scale.parse(scale), categories=("right", "wrong"))
    found = read_judgment(reply, criterion, own_prompt=False)
    assert (found.category or found.score, found.verdict == "error") == (value, value is None)


fragments = st.sampled_from(
    ['{"', '"}', "verdict", ": ", "pass", "fail", "\n", "<think>", "</think>"]
)
noise = st.lists(fragments | st.text(max_size=5), max_size=12).map("".join)


@given(noise, st.sampled_from(["pass", "fail"]))
def test_no_reason_or_thought_changes_a_structured_verdict(text, verdict):
    reply = json.dumps({"reason": text, "verdict": verdict})
    assert read_judgment(reply, PLAIN).verdict == verdict
    thought = f'<think>{text}</think>{{"verdict": "{verdict}"}}'
    assert read_judgment(thought, PLAIN).verdict == verdict


@given(st.text(alphabet='{}[]":,<>/ \nabx10', max_size=60))
def test_text_without_a_grade_is_an_error(text):
    assert read_judgment(f"? {text}", PLAIN).verdict == "error"


def test_real_free_text_verdicts(corpus):
    rows = map(json.loads, (corpus / "judged/nq301_answers.jsonl").read_text().splitlines())
    read = [
        (read_judgment(row["judge_gpt4_text"], PLAIN, own_prompt=False).verdict, row["judge_gpt4"])
        for row in rows
        if row["judge_gpt4"]
    ]
    # The publishers record one reply that opens with "No" as a pass.
    assert sum(ours not in ("error", theirs) for ours, theirs in read) == 1
    assert sum(ours == "error" for ours, _ in read) < 0.02 * len(read)
