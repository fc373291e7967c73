"""Fetches observations and scores through the Langfuse SDK."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ciagent import CiagentError
from ciagent.importer import Feed, Source, Window
from ciagent.ingest.plugin.fields import microseconds
from ciagent_importers.service import RETRIES, TIMEOUT_S, host_of, missing_sdk, service_errors

_SDK = "langfuse>=5"
_KEYS = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
# The API leaves out input, output and usage unless they are requested.
_OBSERVATION_FIELDS = "core,basic,time,io,metadata,model,usage,prompt,metrics,trace_context"
# The API cuts other metadata at 200 characters. Langfuse v4 flattens the keys.
_WHOLE_METADATA = (
    "attributes",
    "attributes.gen_ai.system_instructions",
    *(f"attributes.gen_ai.tool.call.{part}" for part in ("arguments", "result")),
    *(f"attributes.gcp.vertex.agent.{part}" for part in ("tool_call_args", "tool_response")),
)


def _connect(project: str | None) -> Feed:
    try:
        # Only the API client is used, because `Langfuse()` would also set up tracing here.
        from langfuse.api import LangfuseAPI
    except ImportError:
        raise missing_sdk(_SDK) from None
    public_key, secret_key = map(os.environ.get, _KEYS)
    if not (public_key and secret_key):
        raise CiagentError("the Langfuse keys are not set", hint=f"Set {' and '.join(_KEYS)}.")
    url = os.environ.get("LANGFUSE_BASE_URL") or os.environ.get("LANGFUSE_HOST")
    url = (url or "https://cloud.langfuse.com").rstrip("/")
    api = LangfuseAPI(base_url=url, username=public_key, password=secret_key, timeout=TIMEOUT_S)
    if project:
        with service_errors("Langfuse", _KEYS):
            reachable = api.projects.get().data
        if not any(project in (own.id, own.name) for own in reachable):
            raise CiagentError(
                f"the Langfuse keys do not belong to the project {project!r}",
                hint=f"They belong to: {', '.join(own.name for own in reachable)}.",
            )
    fingerprint = hashlib.sha256(public_key.encode()).hexdigest()[:8]
    return Feed(f"langfuse:{host_of(url)}/{fingerprint}", partial(_records, api))


def _records(api: Any, window: Window) -> Iterator[dict[str, Any]]:
    with service_errors("Langfuse", _KEYS):
        yield from _pages(
            api.observations.get_many,
            limit=1000,
            fields=_OBSERVATION_FIELDS,
            expand_metadata=",".join(_WHOLE_METADATA),
            environment=list(window.environments) or None,
            from_start_time=window.since,
            to_start_time=window.until,
        )
        scores = partial(_pages, api.scores.get_many, 100, fields="details,subject,annotation")
        yield from scores(from_timestamp=window.since, to_timestamp=window.until)
        if window.horizon < window.since:
            # An edited annotation keeps its timestamp, and the API cannot filter by edit time.
            older = scores(
                source="ANNOTATION", from_timestamp=window.horizon, to_timestamp=window.since
            )
            since_us = microseconds(window.since) or 0
            yield from (row for row in older if (microseconds(row["updatedAt"]) or 0) >= since_us)


def _pages(get_many: Callable[..., Any], limit: int, **query: Any) -> Iterator[dict[str, Any]]:
    cursor = None
    while True:
        try:
            # The SDK waits as long as Retry-After says.
            options = {"max_retries": RETRIES}
            page = get_many(cursor=cursor, limit=limit, request_options=options, **query)
        except Exception as error:
            # A reply may be at most 5 MB.
            if getattr(error, "status_code", None) not in (413, 422) or limit == 1:
                raise
            limit = max(1, limit // 8)
            continue
        yield from (json.loads(row.json()) for row in page.data)
        # A page may be short or empty and still have a next page.
        if not page.meta.cursor:
            return
        if page.meta.cursor == cursor:
            raise CiagentError("Langfuse keeps sending the same page", hint="Try again later.")
        cursor = page.meta.cursor


source = Source(_connect, has_environments=True)
