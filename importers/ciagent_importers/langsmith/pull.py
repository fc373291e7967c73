"""Fetches runs and feedback through the LangSmith SDK."""

import asyncio
import os
import re
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice
from typing import Any

from ciagent import CiagentError
from ciagent.importer import Feed, Source, Window
from ciagent_importers.service import RETRIES, host_of, missing_sdk, service_errors

_SDK = "langsmith>=0.18"
_KEYS = ("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY")
_MAX_QUERY_PERIOD = timedelta(days=400)
_RUNS_PER_FEEDBACK_QUERY = 50
_MAX_RUNS_TO_ASK_ABOUT = 500
_PLAIN_KEY = re.compile(r"\w+", re.ASCII)
_RunQuery = Callable[..., Iterator[dict[str, Any]]]
# The API returns only the id unless other fields are requested.
_RUN_FIELDS = [
    *("ID", "NAME", "RUN_TYPE", "STATUS", "START_TIME", "END_TIME", "ERROR", "EXTRA", "METADATA"),
    *("EVENTS", "INPUTS", "OUTPUTS", "PARENT_RUN_IDS", "PROJECT_ID", "TRACE_ID", "THREAD_ID"),
    *("DOTTED_ORDER", "REFERENCE_EXAMPLE_ID", "PROMPT_TOKENS", "COMPLETION_TOKENS", "TOTAL_COST"),
    *("PROMPT_TOKEN_DETAILS", "COMPLETION_TOKEN_DETAILS", "TAGS", "FEEDBACK_STATS"),
    "TOTAL_TOKENS",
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
        raise CiagentError("the LangSmith key is not set", hint=f"Set {_KEYS[0]}.")
    name = project or os.environ.get("LANGSMITH_PROJECT") or os.environ.get("LANGCHAIN_PROJECT")
    with service_errors("LangSmith", _KEYS):
        client = Client(auto_batch_tracing=False)
        try:
            found = client.read_project(project_name=name or "default", include_stats=True)
        except utils.LangSmithNotFoundError:
            raise CiagentError(
                f"LangSmith has no project {name or 'default'!r}", hint="Name one with --project."
            ) from None
    records = partial(_records, client, str(found.id), found.feedback_stats)
    return Feed(f"langsmith:{host_of(client.api_url)}/{found.id}", records)


def _records(
    client: Any, project_id: str, feedback_keys: Collection[str] | None, window: Window
) -> Iterator[dict[str, Any]]:
    with service_errors("LangSmith", _KEYS), asyncio.Runner() as loop:
        runs = partial(_runs, loop, client.runs, project_ids=[project_id])
        keys = set(feedback_keys or ())
        rated = []
        for run in runs(window.since, window.until, selects=_RUN_FIELDS):
            if run.get("feedback_stats"):
                keys.update(run["feedback_stats"])
                rated.append(run["id"])
            yield run
        # Feedback can come days after its run, so older runs are searched for it too.
        if feedback_keys is not None and all(map(_PLAIN_KEY.fullmatch, keys)):
            rated += _runs_with_changed_feedback(runs, window, keys)
        else:
            rated += _runs_with_any_feedback(runs, window)
        ids = list(dict.fromkeys(rated))
        for start in range(0, len(ids), _RUNS_PER_FEEDBACK_QUERY):
            some = ids[start : start + _RUNS_PER_FEEDBACK_QUERY]
            for feedback in client.list_feedback(run_ids=some):
                yield feedback.model_dump(mode="json")


def _runs_with_changed_feedback(runs: _RunQuery, window: Window, keys: set[str]) -> Iterator[str]:
    # The API accepts `min_feedback_modified_at` only with a filter on a feedback key.
    for key in sorted(keys):
        changed = {"filter": f"feedback.{key}:*", "min_feedback_modified_at": window.since}
        yield from (run["id"] for run in runs(window.horizon, window.until, **changed))


def _runs_with_any_feedback(runs: _RunQuery, window: Window) -> Iterator[str]:
    """The slower search, for a project whose feedback keys cannot be put into a filter."""
    found = runs(window.horizon, window.until, selects=["ID", "FEEDBACK_STATS"])
    first = list(islice(found, _MAX_RUNS_TO_ASK_ABOUT + 1))
    # Asking about each run is cheap in a small project, and does not rely on the statistics.
    is_small = len(first) <= _MAX_RUNS_TO_ASK_ABOUT
    return (run["id"] for run in chain(first, found) if is_small or run.get("feedback_stats"))


def _runs(
    loop: asyncio.Runner, runs: Any, since: datetime, until: datetime, **query: Any
) -> Iterator[dict[str, Any]]:
    while since < until:
        end = min(until, since + _MAX_QUERY_PERIOD)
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
    # The SDK retries only twice after a rate limit, which is too few for a large pull.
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
