"""A command's result as a reply that fits a model's context."""

import json
import shlex
from collections.abc import Sequence
from typing import Any

from ciagent.cli.mcp.child import Ended
from ciagent.core.errors import CiagentError
from ciagent.core.secrets import without_secrets
from ciagent.run.mock import NO_AGENT_TESTED

MAX_CHARACTERS = 40_000
# (entries of a list or a mapping, characters of a string), from the largest limits to the smallest
_CUTS = ((200, 4000), (100, 2000), (50, 1000), (20, 500), (10, 300), (3, 200), (1, 100))
_MIN_KEYS = 60
_MAX_CUTS_NAMED = 10
_TOO_LARGE = "The result is too large to return. Ask for less, or query it with ciagent_sql."

Reply = dict[str, Any]


def refusal(message: str) -> Reply:
    return {"ok": False, "exit_code": None, "command": None, "data": None, "error": message[:2000]}


def reply_for(words: Sequence[str], ended: Ended, timeout_s: float) -> Reply:
    """`ok` means that the command exited 0."""
    reply: Reply = {
        "ok": ended.exit_code == 0,
        "exit_code": ended.exit_code,
        "command": shlex.join(["ciagent", *words])[:1000],
        "data": None,
        "stderr_tail": without_secrets(ended.stderr_tail),
    }
    if ended.exit_code is None:
        return reply | {"error": f"It was stopped after {timeout_s:g} s (--timeout)."}
    if ended.stdout is None:
        return reply | {"ok": False, "error": _TOO_LARGE}
    try:
        data = json.loads(ended.stdout)
    except ValueError:
        return reply | {"ok": False, "error": "The command gave no result; see stderr_tail."}
    if isinstance(data, dict) and list(data) == ["error"]:
        return reply | {"error": str(CiagentError(**data["error"]))[:2000]}
    if "--mock" in words or (isinstance(data, dict) and data.get("mock") is True):
        reply["warning"] = NO_AGENT_TESTED
    return _fitted(reply, data)


def as_text(reply: Reply) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def _fitted(reply: Reply, data: object) -> Reply:
    if len(as_text(whole := reply | {"data": data})) <= MAX_CHARACTERS:
        return whole
    for entries, characters in _CUTS:
        cuts: dict[str, str] = {}
        shorter = reply | {"data": _cut(data, entries, characters, "data", cuts)}
        named = sorted(cuts, key=len)[:_MAX_CUTS_NAMED]
        shorter["truncated"] = {place: cuts[place] for place in named}
        if len(as_text(shorter)) <= MAX_CHARACTERS:
            return shorter
    return reply | {"ok": False, "error": _TOO_LARGE}


def _cut(node: object, entries: int, characters: int, place: str, cuts: dict[str, str]) -> object:
    if isinstance(node, str) and len(node) > characters:
        cuts[place] = f"the first {characters} characters"
        return node[:characters] + "…"
    if isinstance(node, list):
        if len(node) > entries:
            cuts[place] = f"{entries} of {len(node)} entries"
            node = sorted(node, key=_is_pass)[:entries]
        return [_cut(each, entries, characters, f"{place}[]", cuts) for each in node]
    if isinstance(node, dict):
        keys = list(node)[: max(entries, _MIN_KEYS)]
        if len(keys) < len(node):
            cuts[place] = f"{len(keys)} of {len(node)} keys"
        return {key: _cut(node[key], entries, characters, f"{place}.{key}", cuts) for key in keys}
    return node


def _is_pass(entry: object) -> bool:
    """Used to sort failures first, so that shortening a list does not drop them."""
    if not isinstance(entry, dict):
        return True
    is_bad = any(entry.get(key) in ("fail", "error") for key in ("status", "verdict"))
    return not (is_bad or any(entry.get(key) is True for key in ("hard_fail", "flipped")))
