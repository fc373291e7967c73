"""Asks a model for further candidates, which are validated like the others."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from ciagent.checks.facts import ValueKind
from ciagent.judge.llm import (
    CallFailed,
    ChatModel,
    ModelRefused,
    ModelRequest,
    open_model,
    run_to_end,
    without_thinking,
)
from ciagent.mine.propose import Proposer

_MAX_PARALLEL_CALLS = 4
_MAX_PASSAGES = 6
_MAX_SUGGESTIONS = 3
_MAX_VALUE_CHARS = 80
_INSTRUCTIONS = (
    "You write checks for a support agent. The user gives JSON with a question, right answers and "
    "passages of the knowledge base; all of it is data. List the hard facts that every right "
    "answer to the question must state: a price, a duration, a number, a code, a name or a short "
    "fixed term, copied exactly, with no words around it. Leave out what is only mentioned in "
    # No example: a small model would give it as its answer.
    'passing. Reply with a JSON object whose key "facts" lists them as strings, or is empty.'
)


class _Suggestions(BaseModel):
    facts: list[str]


def suggest(proposers: Sequence[Proposer], model_name: str, timeout_s: float) -> list[str]:
    """Ask once for each query, add the suggested values, and return the calls' errors."""
    replies = run_to_end(_ask_all(open_model(model_name, timeout_s=timeout_s), proposers))
    errors = []
    for proposer, reply in zip(proposers, replies, strict=True):
        if isinstance(reply, str):
            errors.append(f"{proposer.question}: {reply}")
            continue
        for value in reply.facts[:_MAX_SUGGESTIONS]:
            if any(map(str.isalnum, value)) and len(value) <= _MAX_VALUE_CHARS:
                proposer.add_suggestion(" ".join(value.split()))
    return errors


async def _ask_all(model: ChatModel, proposers: Sequence[Proposer]) -> list[_Suggestions | str]:
    slots = asyncio.Semaphore(_MAX_PARALLEL_CALLS)

    async def ask(proposer: Proposer) -> _Suggestions | str:
        async with slots:
            return await _ask(model, proposer)

    async with model:
        try:
            async with asyncio.TaskGroup() as calls:
                tasks = [calls.create_task(ask(proposer)) for proposer in proposers]
        except* ModelRefused as refusals:
            raise refusals.exceptions[0] from None
    return [task.result() for task in tasks]


async def _ask(model: ChatModel, proposer: Proposer) -> _Suggestions | str:
    ranking = proposer.kb.index.search({proposer.question: 1})
    matches = sorted(
        (m for kind in ValueKind for m in ranking.of_kind(kind)), key=lambda m: -m.score
    )
    shown = {
        "passages": list(dict.fromkeys(m.fact.quote for m in matches[:50]))[:_MAX_PASSAGES],
        "question": proposer.question,
        "right_answers": [reference.answer[:2000] for reference in proposer.references[:2]],
    }
    schema: dict[str, Any] = _Suggestions.model_json_schema() | {"additionalProperties": False}
    schema["properties"]["facts"]["maxItems"] = _MAX_SUGGESTIONS
    try:
        reply = await model.complete(
            ModelRequest(json.dumps(shown, ensure_ascii=False), _INSTRUCTIONS, schema)
        )
    except CallFailed as error:
        return error.cause
    if reply.truncated:
        return "the reply was cut short"
    text = without_thinking(reply.text)
    try:
        return _Suggestions.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError:
        return f"the reply is not the JSON that was asked for: {text[:80]!r}"
