import errno
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from ciagent import CiagentError
from ciagent.core.context import HistoryMessage
from ciagent.core.scale import Scale
from ciagent.core.turn import ToolUse
from ciagent.judge.base import Criterion, JudgeCall, JudgeInput, JudgeLevel, JudgeSettings
from ciagent.judge.function_judge import FunctionJudge
from ciagent.judge.lookup import open_judge
from ciagent.judge.prompt import request_for
from ciagent.judge.service import JudgeService
from ciagent.store import Store
from ciagent.store.journal import fold_journals
from tests.judge.llm.server import serving

RIGHT = Criterion("Is right")


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def calls_for(judge, answers, criterion=RIGHT, repeats=(1,), **fields):
    return [
        JudgeCall(f"t{n}", judge, JudgeInput("Q", answer, criterion, **fields), repeat)
        for n, answer in enumerate(answers)
        for repeat in repeats
    ]


def rows(query):
    with Store().read() as db:
        return db.execute(query).fetchall()


def test_two_commands_that_need_the_same_calls_pay_once():
    asked, both_started = [], threading.Barrier(2)

    def slow(case):
        asked.append(case.answer)
        time.sleep(0.1)
        return True

    judge = FunctionJudge.of(slow, 60)

    def command(answers):
        both_started.wait()
        return [j.verdict for j in JudgeService().ask(Store(), calls_for(judge, answers))]

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(command, ["abc", "abcd"])) == [["pass"] * 3, ["pass"] * 4]
    assert sorted(asked) == list("abcd")


def test_a_changed_answer_is_judged_again_and_the_old_verdict_is_kept_aside():
    judge = FunctionJudge.of(lambda case: case.answer == "right", 60)
    JudgeService().ask(Store(), calls_for(judge, ["right"], repeats=(1, 2)))
    [offline] = JudgeService().ask(Store(), calls_for(judge, ["wrong"]), offline=True)
    service = JudgeService()
    [judgment] = service.ask(Store(), calls_for(judge, ["wrong"]))
    assert (offline.verdict, judgment.verdict, service.counts.changed) == ("error", "fail", {"t0"})
    assert rows("SELECT repeat, verdict FROM judgments WHERE trace_id = 't0'") == [(1, "fail")]
    [back] = service.ask(Store(), calls_for(judge, ["right"]))
    assert (back.verdict, service.counts.calls) == ("pass", 1)


def test_a_prompt_is_never_sent_with_a_blank_context(server):
    judge = open_judge("openai:m", JudgeSettings(template="{context}\n{answer}"))
    service = JudgeService(require_estimate=True)
    with pytest.raises(CiagentError, match="context"):
        service.ask(Store(), calls_for(judge, "ab"))
    assert not server.calls
    found_nothing = JudgeCall("u", judge, JudgeInput("Q", "c", RIGHT, context=""), 1)
    judgments = service.ask(Store(), [*calls_for(judge, "a"), found_nothing])
    assert ([j.verdict for j in judgments], len(server.calls)) == (["error", "pass"], 1)


def test_a_pair_is_asked_in_both_orders_and_stored_in_the_original_one(server):
    server.respond = lambda call: '{"reason": "It came first.", "winner": "A"}'
    case = JudgeInput("Q", "x", Criterion("r", rating_scale=Scale.parse("pairwise")), answer_b="y")
    judge = open_judge("openai:m", JudgeSettings())
    calls = [JudgeCall("t", judge, case, 1, swapped) for swapped in (False, True)]
    for _ in range(2):
        assert [j.category for j in JudgeService().ask(Store(), calls)] == ["A", "B"]
    assert sorted("<answer_a>\ny" in call.prompt for call in server.calls) == [False, True]
    assert rows("SELECT swapped, category FROM judgments ORDER BY 1") == [(False, "A"), (True, "B")]


def test_another_cut_off_needs_no_new_call_and_a_score_is_never_clipped():
    judge, service = FunctionJudge.of(lambda case: int(case.answer), 60), JudgeService()

    def verdicts(pass_at):
        criterion = Criterion("r", rating_scale=replace(Scale.parse("1-5"), pass_at=pass_at))
        return [j.verdict for j in service.ask(Store(), calls_for(judge, "359", criterion))]

    assert (verdicts(3), verdicts(4)) == (["pass", "pass", "error"], ["fail", "pass", "error"])
    assert service.counts.calls == 3


def test_steps_and_sessions_are_stored_at_their_own_level():
    judge, case = FunctionJudge.of(lambda case: True, 60), JudgeInput("Q", "A", RIGHT)
    subjects = [("t", None), ("t", "s1"), ("session:x", None)]
    JudgeService().ask(Store(), [JudgeCall(t, judge, case, 1, span_id=s) for t, s in subjects])
    assert rows("SELECT level FROM judgments ORDER BY 1") == [("answer",), ("session",), ("step",)]


@pytest.mark.parametrize("template", [None, "{history} {steps} {answer}"])
def test_a_prompt_shows_the_history_and_the_steps(template):
    case = JudgeInput(
        "And mine?",
        "Cancelled.",
        Criterion("r", level=JudgeLevel.TRAJECTORY),
        history=(HistoryMessage("user", "Order 12 is late"),),
        steps=(ToolUse("cancel", {"order": 12}, error="timeout"), ToolUse("look", result="open")),
    )
    prompt = request_for(case, JudgeSettings(template=template)).prompt
    assert all(part in prompt for part in ("Order 12 is late", "cancel", "timeout", "open"))


@pytest.mark.parametrize("damage", [b"\0\0\0\n", b'["judges", {"name": 1, "x": 2}]\n', b"[1, 2]\n"])
def test_a_damaged_journal_is_named_once_and_its_other_lines_are_stored(damage):
    sound = [json.dumps(["judges", {"judge_id": n, "name": n}]).encode() + b"\n" for n in "ab"]
    journal = Store().side_folder("journal") / "killed.jsonl"
    journal.write_bytes(sound[0] + damage + sound[1] + b'["judges", {"cut off')
    with pytest.raises(CiagentError) as raised:
        fold_journals(Store())
    assert raised.value.line == 2 and damage in Path(raised.value.file).read_bytes()
    fold_journals(Store())
    assert rows("SELECT judge FROM judges ORDER BY 1") == [("a",), ("b",)]


def test_a_full_disk_names_the_journal_and_loses_no_paid_verdict(monkeypatch):
    real_open, full = Path.open, []

    def open_file(path, *arguments, **options):
        if full and path.suffix == ".jsonl":
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_file)
    judge = FunctionJudge.of(lambda case: full.append(case.answer) or True, 60)
    with pytest.raises(CiagentError) as raised:
        JudgeService(workers=1).ask(Store(), calls_for(judge, "abc"))
    assert raised.value.file.endswith(".jsonl")
    assert rows("SELECT count(*) FROM judgments") == [(len(full),)] == [(1,)]
