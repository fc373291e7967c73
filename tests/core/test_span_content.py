"""What one span says about the question, the answer, the documents and the earlier turns."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.core.context import DocumentOrigin
from ciagent.core.documents import pasted_documents, result_documents, system_documents
from ciagent.core.model_input import read_history, read_model_input
from ciagent.core.span_content import find_content
from ciagent.core.trace import Span, SpanKind

RETURNS, WARRANTY = "Returns take 45 days.", "The warranty lasts 2 years."
QUESTION = "Is it 60 days?"


def pairs(documents):
    return [(document.source, document.text) for document in documents]


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("You are a helpful assistant.", []),
        ("__REDACTED__", []),
        (f"Be brief. {RETURNS}", [(None, f"Be brief. {RETURNS}")]),
        (
            f'Use these.\n<docs><doc source="a.md">{RETURNS}</doc>\n'
            f"<document><source>b.md</source>{WARRANTY}</document></docs>",
            [(None, "Use these."), ("a.md", RETURNS), ("b.md", WARRANTY)],
        ),
        (
            f"Source: a.md\n{RETURNS}\n\nSource: https://x.test/b\n{WARRANTY}",
            [
                ("a.md", f"Source: a.md\n{RETURNS}"),
                ("https://x.test/b", f"Source: https://x.test/b\n{WARRANTY}"),
            ],
        ),
        (
            f"[1] {RETURNS}\n[2] (b.md) {WARRANTY}",
            [(None, f"[1] {RETURNS}"), ("b.md", f"[2] (b.md) {WARRANTY}")],
        ),
        # A source that follows its passage must not be given to the next one.
        (
            f"{RETURNS}\nSource: a.md\n\n{WARRANTY}",
            [(None, f"{RETURNS}\nSource: a.md\n\n{WARRANTY}")],
        ),
        (f"<premium>{RETURNS}</premium>", [(None, f"<premium>{RETURNS}</premium>")]),
    ],
)
def test_a_system_message_is_split_into_its_documents(system, expected):
    assert pairs(system_documents(system)) == expected


@pytest.mark.parametrize(
    "message",
    [
        f"Context: {RETURNS}\nQuestion: {QUESTION}\nAnswer:",
        f"Context: {RETURNS} Question: {QUESTION}",
        f"Question: {QUESTION}\n\nNotes from the help desk:\n{RETURNS}",
        f"<context>{RETURNS}</context>\n<question>{QUESTION}</question>",
        f'Article:\n"""\n{RETURNS}\n"""\n{QUESTION}',
        f"{QUESTION}\n\n{RETURNS * 6}",
    ],
)
def test_documents_in_a_users_message_come_without_the_question(message):
    text = "".join(document.text for document in pasted_documents(message, DocumentOrigin.USER))
    assert (RETURNS in text, "60" in text) == (True, False)


@pytest.mark.parametrize(
    "message",
    [QUESTION, "Hi,\n\nOrder: 1234\nWhere is it?\n\nThanks", "Question: is it late?", "At 10:30?"],
)
def test_an_ordinary_message_has_no_documents(message):
    assert pasted_documents(message, DocumentOrigin.USER) == []


@pytest.mark.parametrize(
    "result",
    [
        [{"page_content": RETURNS, "metadata": {"source": "a.md"}, "type": "Document"}],
        {"results": [{"text": RETURNS, "source": "a.md", "score": 0.5}]},
        f"[Document(metadata={{'source': 'a.md'}}, page_content='{RETURNS}')]",
    ],
)
def test_a_result_keeps_its_source(result):
    assert pairs(result_documents(result, DocumentOrigin.TOOL)) == [("a.md", RETURNS)]


def test_a_conversation_is_divided_into_history_and_documents():
    found = read_model_input(
        {
            "system": [{"type": "text", "text": WARRANTY}],
            "messages": [
                {"role": "user", "content": "Returns?"},
                {"role": "assistant", "content": [{"type": "tool_use", "name": "find"}]},
                {"role": "user", "content": [{"type": "tool_result", "content": RETURNS}]},
                {"role": "assistant", "content": "45 days."},
                {"role": "user", "content": "Documents:\nShipping is free."},
                {"role": "user", "content": QUESTION},
            ],
        }
    )
    assert found.question == QUESTION
    assert [(turn.role, turn.content) for turn in found.history] == [
        ("user", "Returns?"),
        ("assistant", "45 days."),
    ]
    assert [(document.origin, document.text) for document in found.documents] == [
        ("system", WARRANTY),
        ("earlier", RETURNS),
        ("user", "Documents:\nShipping is free."),
    ]


@pytest.mark.parametrize(
    "history",
    [[["Q", "A"]], [["human", "Q"], ["ai", "A"]], '[{"role":"user","content":"Q"},["ai","A"]]'],
)
def test_history_is_read_from_exchanges_or_messages(history):
    assert [(turn.role, turn.content) for turn in read_history(history)] == [
        ("user", "Q"),
        ("assistant", "A"),
    ]


def answer_of(output):
    span = Span(trace_id="t", span_id="s", kind=SpanKind.CHAIN, output=output)
    is_damaged = find_content(span).is_damaged
    return span.answer, bool(is_damaged)


@pytest.mark.parametrize(
    "output",
    [
        "<truncated due to size exceeding limit>",
        {"role": "assistant", "content": "__REDACTED__"},
        "The warranty lasts... [truncated 5120 chars]",
        "[Scrubbed due to 'session']",
        "<generator object stream at 0x7f3a>",
        '[{"role": "assistant", "content": "The warr',
        '{"choices": [{"message": {"content": "The warr...',
        {"output": '[{"role": "assistant", "content": "The warr'},
        "AIMessage(content='The warr",
    ],
)
def test_what_an_exporter_left_of_an_answer_is_not_the_answer(output):
    assert answer_of(output) == (None, True)


@pytest.mark.parametrize(
    "output",
    [
        "content='A' additional_kwargs={} response_metadata={'a': None} id='run-1'",
        "AIMessage(content='A', tool_calls=[])",
        "{'messages': [HumanMessage(content='Q'), AIMessage(content='A')]}",
        "[{'role': 'assistant', 'content': 'A'}]",
        "ChatMessage(role=<MessageRole.ASSISTANT: 'assistant'>, content='A', raw=<x at 0x1>)",
        "ChatCompletion(id='c', choices=[Choice(message=Message(content='A', role='assistant'))])",
        {"output": "content='A' id='1'"},
        "{'question': 'Q', 'answer': 'A'}",
    ],
)
def test_the_answer_is_taken_out_of_a_python_repr(output):
    assert answer_of(output) == ("A", False)


@pytest.mark.parametrize(
    "text",
    [
        "<stdio.h>",
        "[1] says that the log was truncated.",
        "x='1' is an assignment",
        '{"a": 1} is valid, and {"a": is not',
        "Names are cut to 8 letters (truncated)",
        "{'a': 1}",
    ],
)
def test_an_answer_that_only_resembles_damage_is_kept(text):
    assert answer_of(text) == (text, False)


def test_broken_json_that_the_model_wrote_is_its_answer():
    assert answer_of({"role": "assistant", "content": '{"price": 1'}) == ('{"price": 1', False)


PIECES = ["<doc>", "</doc>", "[1] ", "Source: a.md\n", "\n", "one two é ", "Question: ", "?", "'"]
PIECES += ["content='", "AIMessage(", ")", "{'role': ", '[{"', "<", " x=", "\\", "]"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), min_size=5))
def test_any_text_is_read_and_no_word_of_a_system_message_is_lost(texts):
    for text in texts:
        messages = [{"role": role, "content": text} for role in ("system", "user")]
        for value in (text, messages, json.dumps(messages)[:-3]):
            find_content(Span(trace_id="t", span_id="s", input=value, output=value))
        kept = "".join(document.text for document in system_documents(text + "\n1"))
        assert kept.count("one two é") == text.count("one two é")
