"""LangSmith: runs (flat, nested, as post and patch, v2, bulk export) and feedback."""

from collections.abc import Iterator
from typing import Any

from ciagent.importer import Importer, Origin, Translated, translate_each
from ciagent.ingest.plugin.fields import listed
from ciagent_importers.langsmith.feedback import feedback_records, is_feedback
from ciagent_importers.langsmith.runs import is_run, run_spans

_LISTS = ("runs", "items", "post", "patch", "feedback")


def _members(record: dict[str, Any]) -> list[Any]:
    lists = [record.get(name) for name in _LISTS]
    return [member for members in lists if isinstance(members, list) for member in members]


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    return (
        is_run(record)
        or is_feedback(record)
        or any(isinstance(record.get(name), list) for name in ("post", "patch"))
        or any(isinstance(run, dict) and is_run(run) for run in _members(record)[:1])
        or (record.get("runs") == [] and "cursors" in record)
        or (record.get("items") == [] and "next_cursor" in record)
    )


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    members = [record] if is_run(record) or is_feedback(record) else _members(record)
    return translate_each(members, _member, "a LangSmith run")


def _member(member: dict[str, Any]) -> Iterator[Translated]:
    if is_feedback(member):
        yield from feedback_records(member)
        return
    yield from run_spans(member)
    if "feedback" in member:
        for feedback in filter(is_feedback, listed(member["feedback"])):
            yield from feedback_records(feedback)


importer = Importer(_recognises, _translate)
