import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.core.messages import PromptInput, read_prompt, read_reply, result_text

TOOL_RESULT = {
    "type": "tool_result",
    "tool_use_id": "1",
    "content": [{"type": "text", "text": "R"}],
}
GEMINI_RESULT = {"functionResponse": {"name": "find", "response": {"result": "R"}}}
LANGCHAIN = {"lc": 1, "id": ["langchain", "HumanMessage"], "kwargs": {"content": "Q"}}


@pytest.mark.parametrize(
    ("prompt", "results"),
    [
        ("Q", None),
        (json.dumps(json.dumps({"query": "Q"})), None),
        ({"args": ["Q", "a user id"], "kwargs": {}}, None),
        ({"args": [], "kwargs": {"customer_question": "Q"}}, None),
        ({"input": "Q", "chat_history": [["human", "earlier"]]}, None),
        ({"messages": [[LANGCHAIN]]}, None),
        ({"messages": [["user", "earlier"], ["ai", "reply"], ["user", "Q"]]}, None),
        ({"prompts": ["System: Be brief.\nHuman: Q\nAI: \nTool: R"]}, "R"),
        ([{"role": "user", "content": "Q"}, {"role": "user", "content": [TOOL_RESULT]}], "R"),
        (
            {"contents": [{"parts": [{"text": "Q"}]}, {"role": "user", "parts": [GEMINI_RESULT]}]},
            "R",
        ),
        ([{"role": "user", "content": "Q"}, {"type": "function_call_output", "output": "R"}], "R"),
        (
            [{"role": "user", "content": "Q"}, {"role": "tool", "content": {"type": "function"}}],
            None,
        ),
        (
            [{"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "Q"}]}],
            None,
        ),
    ],
)
def test_the_question_is_the_users_last_words(prompt, results):
    assert read_prompt(prompt) == PromptInput("Q", results)


CALL = {"id": "1", "function": {"name": "find", "arguments": "{}"}}
USE = {"type": "tool_use", "name": "find", "input": {}}


@pytest.mark.parametrize(
    ("reply", "answer", "tools"),
    [
        ({"choices": [{"message": {"role": "assistant", "content": c}} for c in "AB"]}, "A", []),
        ({"choices": [{"message": {"role": "assistant", "tool_calls": [CALL]}}]}, None, ["find"]),
        (
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, USE]},
            None,
            ["find"],
        ),
        ({"type": "ai", "content": [USE], "tool_calls": [{"name": "find"}]}, None, ["find"]),
        ({"candidates": [{"content": {"role": "model", "parts": [{"text": "A"}]}}]}, "A", []),
        ({"output": {"message": {"role": "assistant", "content": [{"text": "A"}]}}}, "A", []),
        ({"output": [{"type": "reasoning"}, {"role": "assistant", "content": "A"}]}, "A", []),
        ({"messages": [["ai", "an earlier answer"], ["user", "Q"]]}, None, []),
        ({"answer": "A", "sources": ["a.md"]}, "A", []),
        ({"output": 42}, "42", []),
        ({"tool_calls": [{"name": "final_result", "args": {"ok": True}}]}, '{"ok":true}', []),
        ("[1] says so", "[1] says so", []),
    ],
)
def test_the_answer_is_the_assistants_last_words(reply, answer, tools):
    read = read_reply(reply)
    assert (read.answer, read.requested_tools) == (answer, tools)


KEYS = """role type content parts text messages output input tool_calls lc kwargs id function name
          data choices args prompts toolResult"""
keys = st.sampled_from(KEYS.split())
leaves = (
    st.none() | st.integers() | st.sampled_from(["user", "ai", "tool", "text", "tool_use", "{", ""])
)
junk = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4)
)


@given(st.lists(junk, min_size=10, max_size=10))
def test_any_json_is_read_the_same_decoded_or_as_text(values):
    for value in (value for value in values if isinstance(value, list | dict)):
        for read in (read_prompt, read_reply, result_text):
            assert read(value) == read(json.dumps(value))
