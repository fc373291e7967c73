"""Inspect: logs in JSON, and the samples of `.eval` logs. Each epoch is an attempt."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from ciagent import CiagentError
from ciagent.core.messages import result_text
from ciagent.core.score import Attempt
from ciagent.importer import (
    Importer,
    Note,
    Origin,
    Score,
    Span,
    SpanKind,
    Status,
    Translated,
    translate_each,
)
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, listed, mapping, text
from ciagent_importers.eval_tools.shared import keep_verdict, reward_status

# Correct, partly correct, incorrect and no answer, with the values that Inspect's accuracy uses.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    return isinstance(record.get("eval"), dict) and {"task", "model"} <= record["eval"].keys()


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    if not (samples := listed(record.get("samples"))):
        hint = "Run the eval without --no-log-samples."
        raise CiagentError("the Inspect log holds no samples", hint=hint)
    if (status := record.get("status", "started")) != "success":
        yield Note(f"{origin.file} has the status {status!r}, so it may lack some samples.")
    yield from translate_each(
        samples, lambda sample: _sample(sample, record["eval"], origin), "an Inspect sample"
    )


def _sample(sample: dict[str, Any], run: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    case_id, epoch = str(sample["id"]), str(sample["epoch"])
    trace_id = f"inspect:{first(run, 'eval_id', 'run_id')}:{case_id}:{epoch}"
    output, target = mapping(sample.get("output")), sample.get("target")
    reply = mapping(mapping(next(iter(listed(output.get("choices"))), None)).get("message"))
    error = text(mapping(sample.get("error")).get("message"))
    yield Span(
        trace_id=trace_id,
        span_id="sample",
        kind=SpanKind.TRACE,
        name=text(run["task"]),
        started_us=fields.microseconds(sample.get("started_at") or run.get("created")),
        ended_us=fields.microseconds(sample.get("completed_at")),
        input=sample.get("input"),
        output=reply or None,
        answer=text(output.get("completion")),
        reference=text(next(iter(target), None) if isinstance(target, list) else target),
        error=error,
        model=text(run["model"]),
        dataset=origin.dataset,
        cluster=case_id,
        attributes={
            "task": run["task"],
            "epoch": sample["epoch"],
            "target": target,
            "metadata": sample.get("metadata"),
        },
    )
    yield from _model_calls(sample, trace_id)
    yield from _tool_calls(sample, trace_id)
    scores = [
        score
        for scorer, given in mapping(sample.get("scores")).items()
        for score in _scores(scorer, mapping(given), trace_id, origin)
    ]
    yield from scores
    # As in Inspect's own summary, the first scorer gives the sample's result.
    status = reward_status(scores[0], origin) if scores else Status.ERROR if error else Status.SKIP
    yield Attempt(
        trace_id=trace_id, dataset=origin.dataset, case_id=case_id, run=epoch, status=status
    )


def _model_calls(sample: dict[str, Any], trace_id: str) -> Iterator[Span]:
    """The solver's calls. The calls of a grader come after scoring has begun."""
    events = takewhile(
        lambda event: event.get("type") not in ("scorers", "scorer"),
        map(mapping, listed(sample.get("events"))),
    )
    calls = [event for event in events if event.get("event") == "model"]
    for number, event in enumerate(calls, 1):
        span = Span(
            trace_id=trace_id,
            span_id=f"call-{number}",
            kind=SpanKind.LLM,
            model=text(event.get("model")),
            error=text(event.get("error")),
            # An event holds only references to long texts. The sample's messages are complete.
            input=listed(sample.get("messages"))[:-1] if number == len(calls) else None,
        )
        usage = mapping(mapping(event.get("output")).get("usage"))
        span.cache_read_tokens = fields.count(usage.get("input_tokens_cache_read"))
        span.cache_write_tokens = fields.count(usage.get("input_tokens_cache_write"))
        span.reasoning_tokens = fields.count(usage.get("reasoning_tokens"))
        # Inspect's `input_tokens` leaves out the cached ones.
        cached = (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)
        fields.set_tokens(
            span, (usage.get("input_tokens") or 0) + cached, usage.get("output_tokens")
        )
        yield span


def _tool_calls(sample: dict[str, Any], trace_id: str) -> Iterator[Span]:
    messages = list(map(mapping, listed(sample.get("messages"))))
    calls = (mapping(call) for message in messages for call in listed(message.get("tool_calls")))
    arguments = {call.get("id"): call.get("arguments") for call in calls}
    for number, message in enumerate(messages):
        if message.get("role") == "tool":
            yield Span(
                trace_id=trace_id,
                span_id=f"tool-{number}",
                kind=SpanKind.TOOL,
                name=text(message.get("function")),
                tool_name=text(message.get("function")),
                input=arguments.get(message.get("tool_call_id")),
                output=result_text(message.get("content")),
                error=text(mapping(message.get("error")).get("message")),
            )


def _scores(scorer: str, given: dict[str, Any], trace_id: str, origin: Origin) -> Iterator[Score]:
    value = given.get("value")
    values = (
        {f"{scorer}/{key}": each for key, each in value.items()}
        if isinstance(value, dict)
        else {scorer: value}
    )
    for name, each in values.items():
        score = Score(trace_id=trace_id, name=name, reason=text(given.get("explanation")))
        if isinstance(each, str) and each in _GRADES:
            score.value = _GRADES[each]
            keep_verdict(score, each == "C", origin)
        else:
            score.set_value(each)
        yield score


importer = Importer(_recognises, _translate)
