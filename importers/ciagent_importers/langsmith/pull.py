"""Fetching runs and feedback through the LangSmith SDK."""

import asyncio
import os
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from ciagent import CiagentError
from ciagent.importer import Feed, Source, Window
from ciagent_importers.service import RETRIES, explained, host_of, missing_sdk

_SDK = "langsmith>=0.18"
_KEYS = ("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY")
_LONGEST_QUERY = timedelta(days=400)
_RUNS_PER_FEEDBACK_QUERY = 50
# Unless they are named, only the id comes back.
_RUN_FIELDS = [
    *("ID", "NAME", "RUN_TYPE", "STATUS", "START_TIME", "END_TIME", "ERROR", "EXTRA", "METADATA"),
    *("EVENTS", "INPUTS", "OUTPUTS", "PARENT_RUN_IDS", "PROJECT_ID", "TRACE_ID", "THREAD_ID"),
    *("DOTTED_ORDER", "REFERENCE_EXAMPLE_ID", "PROMPT_TOKENS", "COMPLETION_TOKENS", "TOTAL_COST"),
    *("PROMPT_TOKEN_DETAILS", "COMPLETION_TOKEN_DETAILS", "TAGS", "FEEDBACK_STATS"),
]


def _connect(project: str | None) -> Feed:
    try:
        from langsmith import Client, utils
    except ImportError:
        raise missing_sdk(_SDK) from None
    if not hasattr(Client, "runs"):
        raise missing_sdk(_SDK)
    endpoint = os.environ.get("LANGSMITH_ENDPOINT") or os.environ.get("LANGCHAIN_ENDPOINT")
    if not (endpoint or any(map(os.environ.get, _KEYS))):
        raise CiagentError("there is no LangSmith key", hint=f"Set {_KEYS[0]}.")
    name = project or os.environ.get("LANGSMITH_PROJECT") or os.environ.get("LANGCHAIN_PROJECT")
    with explained("LangSmith", _KEYS):
        client = Client(auto_batch_tracing=False)
        try:
            project_id = str(client.read_project(project_name=name or "default").id)
        except utils.LangSmithNotFoundError:
            raise CiagentError(
                f"LangSmith has no project {name or 'default'!r}", hint="Name one with --project."
            ) from None
    return Feed(
        f"langsmith:{host_of(client.api_url)}/{project_id}", partial(_records, client, project_id)
    )


def _records(client: Any, project_id: str, window: Window) -> Iterator[dict[str, Any]]:
    with explained("LangSmith", _KEYS), asyncio.Runner() as loop:
        runs = partial(_runs, loop, client.runs, project_ids=[project_id])
        yield from runs(window.since, window.until, selects=_RUN_FIELDS)
        # Feedback comes days after its run, so older runs are searched for it too.
        rated = runs(
            window.horizon, window.until, selects=["ID"], min_feedback_modified_at=window.since
        )
        ids = [run["id"] for run in rated]
        for start in range(0, len(ids), _RUNS_PER_FEEDBACK_QUERY):
            some = ids[start : start + _RUNS_PER_FEEDBACK_QUERY]
            for feedback in client.list_feedback(run_ids=some):
                yield feedback.model_dump(mode="json")


def _runs(
    loop: asyncio.Runner, runs: Any, since: datetime, until: datetime, **query: Any
) -> Iterator[dict[str, Any]]:
    while since < until:
        end = min(until, since + _LONGEST_QUERY)
        paging: dict[str, Any] = {}
        while True:
            page = loop.run(
                _page(runs, min_start_time=since, max_start_time=end, **query, **paging)
            )
            yield from page.get("items") or ()
            if not (cursor := page.get("next_cursor")):
                break
            if cursor == paging.get("cursor"):
                raise CiagentError("LangSmith keeps sending the same page", hint="Try again later.")
            paging = {"cursor": cursor}
        since = end


async def _page(runs: Any, **query: Any) -> dict[str, Any]:
    # The SDK honours Retry-After twice, which a large pull soon uses up.
    retries = RETRIES // 2
    while True:
        try:
            reply = await runs.with_raw_response.query(page_size=1000, **query)
            page: dict[str, Any] = await reply.json()
            return page
        except Exception as error:
            response = getattr(error, "response", None)
            if response is None or response.status_code != 429 or not retries:
                raise
            retries -= 1
            wait = response.headers.get("retry-after", "")
            await asyncio.sleep(
                min(float(wait), 300) if wait.replace(".", "", 1).isdecimal() else 10
            )


source = Source(_connect)
