"""An agent that speaks A2A, through a2a-sdk."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from google.protobuf.json_format import MessageToDict

from ciagent.agents.base import Message, as_dicts
from ciagent.agents.chat_metadata import turn_metadata
from ciagent.agents.remote.address import Address
from ciagent.agents.remote.protocol import BadReply, RemoteReply, Send, client_options
from ciagent.agents.reported_tools import listed_tools
from ciagent.core.jsontext import json_text
from ciagent.core.outcome import FaultKind
from ciagent.core.requirements import missing_sdk
from ciagent.core.snapshot import snapshot
from ciagent.ingest.plugin.fields import mapping

try:
    import httpx
    from a2a import types
    from a2a.client import A2ACardResolver, Client, ClientCallContext, ClientConfig, create_client
    from a2a.utils.errors import InvalidParamsError, InvalidRequestError
except ImportError:
    raise missing_sdk("an A2A agent", "a2a") from None

_POLL_S = 0.2
_STATE = types.TaskState
_IN_PROGRESS = (_STATE.TASK_STATE_SUBMITTED, _STATE.TASK_STATE_WORKING)
_ANSWERED = (_STATE.TASK_STATE_COMPLETED, _STATE.TASK_STATE_INPUT_REQUIRED)


class A2A:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._tls = httpx.create_ssl_context()
        self._card: types.AgentCard | None = None

    @asynccontextmanager
    async def connect(self, conversation_id: str) -> AsyncIterator[Send]:
        options = client_options(self._address, self._tls)
        async with httpx.AsyncClient(headers=self._address.headers, **options) as http:
            talk = _A2AConversation()

            async def send(messages: Sequence[Message], headers: dict[str, str]) -> RemoteReply:
                talk.client = talk.client or await self._client(http)
                return await talk.send(talk.client, messages, headers)

            yield send

    async def _client(self, http: httpx.AsyncClient) -> Client:
        if self._card is None:
            card = await A2ACardResolver(http, self._address.url).get_agent_card()
            # The headers are meant for the host that the user named, whatever the card says.
            own = urlsplit(self._address.url)
            for interface in card.supported_interfaces:
                named = urlsplit(interface.url)
                interface.url = named._replace(scheme=own.scheme, netloc=own.netloc).geturl()
            self._card = card
        bindings = ["JSONRPC", "HTTP+JSON"]
        config = ClientConfig(False, httpx_client=http, supported_protocol_bindings=bindings)
        return await create_client(self._card, config)


class _A2AConversation:
    def __init__(self) -> None:
        self.client: Client | None = None
        # a2a-sdk's server accepts an id from the client, and does not put an id of its own into a
        # reply that is a plain message. Without ours, such an agent would forget the first turn.
        self._own_id = str(uuid.uuid4())
        self._context_id: str | None = self._own_id
        self._is_first_turn = True
        self._open_task: types.Task | None = None
        """A task that has asked for more input."""

    async def send(
        self, client: Client, messages: Sequence[Message], headers: dict[str, str]
    ) -> RemoteReply:
        is_first_turn, self._is_first_turn = self._is_first_turn, False
        try:
            return await self._send(client, messages, headers)
        except (InvalidParamsError, InvalidRequestError):
            if not is_first_turn:
                raise
        self._context_id = None  # this server may accept only the ids that it created
        return await self._send(client, messages, headers)

    async def _send(
        self, client: Client, messages: Sequence[Message], headers: dict[str, str]
    ) -> RemoteReply:
        message = types.Message(
            message_id=str(uuid.uuid4()),
            context_id=self._context_id,
            task_id=self._open_task.id if self._open_task else None,
            role=types.Role.ROLE_USER,
            parts=[types.Part(text=snapshot(messages[-1].content))],
            metadata=snapshot(turn_metadata(self._own_id, as_dicts(messages))),
        )
        context = ClientCallContext(service_parameters=headers)
        request = types.SendMessageRequest(message=message)
        [response] = [reply async for reply in client.send_message(request, context=context)]
        if response.HasField("message"):
            self._context_id = response.message.context_id or self._context_id
            return _read_parts([response.message])
        task = response.task
        while task.status.state in _IN_PROGRESS:
            await asyncio.sleep(_POLL_S)
            task = await client.get_task(types.GetTaskRequest(id=task.id), context=context)
        return self._outcome(task)

    def _outcome(self, task: types.Task) -> RemoteReply:
        state, earlier = task.status.state, self._open_task
        asks = state == _STATE.TASK_STATE_INPUT_REQUIRED
        self._context_id = task.context_id or self._context_id
        self._open_task = task if asks else None
        if state not in _ANSWERED:
            name = _STATE.Name(state).removeprefix("TASK_STATE_").lower()
            reason = " ".join(part.text for part in task.status.message.parts)
            kind = FaultKind.AUTH if state == _STATE.TASK_STATE_AUTH_REQUIRED else FaultKind.CRASH
            raise BadReply(f"ended its task as {name}: {reason}".strip(": "), kind)
        new: list[Any] = [a for a in task.artifacts if not earlier or a not in earlier.artifacts]
        if asks or not any(part.text for artifact in new for part in artifact.parts):
            new.append(task.status.message)
        return _read_parts(new)


def _read_parts(holders: Sequence[Any]) -> RemoteReply:
    """Reads messages and artifacts. Tool calls are a list `tool_calls` in data or in metadata."""
    texts: list[str] = []
    data: list[Any] = []
    calls: list[Any] | None = None
    for holder in map(MessageToDict, holders):
        parts = holder.get("parts", ())
        texts += (part["text"] for part in parts if "text" in part)
        values = [_whole_numbers(part["data"]) for part in parts if "data" in part]
        data += (value for value in values if "tool_calls" not in mapping(value))
        for value in (*values, _whole_numbers(holder.get("metadata"))):
            if isinstance(more := mapping(value).get("tool_calls"), list):
                calls = (calls or []) + more
    if not (texts or data or calls):
        raise BadReply("sent no text")
    answer = "\n".join(texts or map(json_text, data))
    return RemoteReply(answer, None if calls is None else listed_tools(calls))


def _whole_numbers(value: Any) -> Any:
    """Protobuf's JSON values turn 7 into 7.0."""
    if isinstance(value, dict):
        return {key: _whole_numbers(held) for key, held in value.items()}
    if isinstance(value, list):
        return list(map(_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
