"""The child process's side of `child.py`. The parent calls these functions by name."""

from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ciagent.agents.adapters import Adapter, AdapterSettings, RawRespond, load_adapter
from ciagent.agents.chat_metadata import ChatHistory
from ciagent.agents.child_guard import Guarded, guard
from ciagent.agents.child_imports import import_from_copies
from ciagent.agents.exceptions import RawFault, classify
from ciagent.agents.world.calls import WorldAnswer, WorldCall
from ciagent.agents.world.routing import ToolServer, route_stray_calls
from ciagent.core.errors import CiagentError
from ciagent.core.usercode.host import call_parent
from ciagent.core.usercode.loading import find_reference
from ciagent.core.usercode.threads import run_user_code

_adapter: Adapter
_conversations: dict[str, tuple[AsyncExitStack, RawRespond]] = {}


@dataclass(frozen=True)
class LoadRequest:
    name: str
    adapter: str
    search: list[str]
    """The folders in which the user's modules are found."""
    guarded: Guarded = field(default_factory=Guarded)
    copies: dict[str, str] = field(default_factory=dict)
    """Where the copy of each live file or folder is. Modules are imported from the copies."""
    tools: Sequence[str] = ()


def load(settings: dict[str, Any], is_replay: bool) -> dict[str, Any]:
    """Imports the agent, and returns its `AdapterInfo`."""
    global _adapter
    if is_replay:
        route_stray_calls(ToolServer(partial(_ask_world, None)))
    _adapter, info = load_adapter(AdapterSettings(**settings))
    return asdict(info)


def load_in_copy(fields: dict[str, Any]) -> RawFault | None:
    """Imports the agent for a rehearsal, which keeps it away from the live files."""
    request = LoadRequest(guarded=Guarded(**fields.pop("guarded")), **fields)
    guard(request.guarded, _report_live_file)
    import_from_copies(request.copies)
    settings = AdapterSettings(request.name, request.adapter, request.search, tools=request.tools)
    try:
        load(asdict(settings), is_replay=False)
    except CiagentError as error:
        return _fault_of_import(error)
    return None


async def call_function(reference: str, search: list[str]) -> RawFault | None:
    """Calls a function of the user's that takes no argument."""
    try:
        module, attribute = find_reference(reference, [*map(Path, search)], "module:function")
        await run_user_code(module.get(attribute))
    except CiagentError as error:
        return _fault_of_import(error)
    except Exception as error:
        return classify(error)
    return None


async def start_conversation(key: str, has_world: bool, chat_id: str) -> RawFault | None:
    stack = AsyncExitStack()
    try:
        with _served(key, has_world):
            respond = await stack.enter_async_context(_adapter.conversation(chat_id))
    except Exception as error:
        return classify(error)
    _conversations[key] = stack, respond
    return None


async def take_turn(key: str, has_world: bool, messages: ChatHistory) -> dict[str, Any]:
    with _served(key, has_world):
        return vars(await _conversations[key][1](messages))


async def end_conversation(key: str, has_world: bool) -> RawFault | None:
    try:
        with _served(key, has_world):
            await _conversations.pop(key)[0].aclose()
    except Exception as error:
        return classify(error)
    return None


@contextmanager
def _served(key: str, has_world: bool) -> Iterator[None]:
    if has_world:
        with ToolServer(partial(_ask_world, key)).active():
            yield
    else:
        yield


def _ask_world(key: str | None, call: WorldCall, in_thread: bool) -> WorldAnswer:
    asked = call_parent("tool_call", key=key, call=vars(call), in_thread=in_thread)
    return WorldAnswer(**asked.result())


def _report_live_file(path: str, writes: bool) -> None:
    with suppress(CiagentError):  # this is a fork, which cannot reach the parent
        call_parent("live_file", path=path, writes=writes)


def _fault_of_import(error: CiagentError) -> RawFault:
    """An agent may call its provider while it is imported, so the kind is that of the cause."""
    fault = classify(error.__context__ or error)
    fault["message"] = str(error).replace(f"{Path.cwd()}/", "")
    return fault
