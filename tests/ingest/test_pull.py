"""The real SDKs against a loopback service, whose replies are checked by the SDKs' own models."""

import json
import re
import threading
import uuid
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.ingest import exports
from tests.ingest.exports import EXPECTED, SUMMARY, Talk

SECRET = "sk-secret-0123456789"
PROJECT = str(uuid.UUID(int=7))
PAGE = 2


class Service(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.steps, self.scores, self.served, self.requests = [], [], [], []
        self.refuse = lambda path: None

    def page(self, rows, cursor):
        """The second page is empty, yet has a next."""
        number = int(cursor or 0)
        start = max(0, number - 1) * PAGE
        found = [] if number == 1 else rows[start : start + PAGE]
        self.served += found
        return found, str(number + 1) if start + PAGE < len(rows) or (
            number == 1 and rows
        ) else None


def between(rows, key, since, until):
    since, until = datetime.fromisoformat(since), datetime.fromisoformat(until)
    return [row for row in rows if since <= datetime.fromisoformat(row[key]) < until]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        query = json.loads(body) if body else parse_qs(url.query)
        self.server.requests.append(url.path)
        if refusal := self.server.refuse(url.path):
            return self.reply({"message": f"no, {SECRET}"}, refusal)
        return self.reply(getattr(self, url.path.rpartition("/")[2])(query))

    do_POST = do_GET

    def observations(self, query):
        rows = between(
            self.server.steps, "startTime", *query["fromStartTime"], *query["toStartTime"]
        )
        rows = [
            r
            for r in rows
            if r.get("environment") in query.get("environment", [r.get("environment")])
        ]
        if not {"io", "usage", "model"} <= set(query["fields"][0].split(",")):
            rows = [
                {key: row[key] for key in ("id", "traceId", "startTime", "type")} for row in rows
            ]
        rows, cursor = self.server.page(rows, query.get("cursor", [0])[0])
        return {"data": rows, "meta": {"cursor": cursor}}

    def scores(self, query):
        assert "subject" in query["fields"][0]
        assert int(query["limit"][0]) <= 100
        rows = between(
            self.server.scores, "timestamp", *query["fromTimestamp"], *query["toTimestamp"]
        )
        rows = [row for row in rows if row["source"] in query.get("source", [row["source"]])]
        return {"data": rows, "meta": {"limit": 100}}

    def projects(self, query):
        organization = {"id": "o", "name": "o"}
        return {"data": [{"id": "p", "name": "shop", "metadata": {}, "organization": organization}]}

    def info(self, query):
        return {"version": "0.17.0"}

    def sessions(self, query):
        own = {"id": PROJECT, "tenant_id": PROJECT, "reference_dataset_id": None, "name": "shop"}
        own["start_time"] = "2026-01-01T00:00:00Z"
        if query.get("include_stats") in (["true"], ["True"]):
            own["feedback_stats"] = {row["key"]: {"n": 1} for row in self.server.scores}
        return [own] if query["name"] == ["shop"] else []

    def query(self, query):
        from langsmith.types import Run

        assert query["project_ids"] == [PROJECT]
        rows = between(
            self.server.steps, "start_time", query["min_start_time"], query["max_start_time"]
        )
        if since := query.get("min_feedback_modified_at"):
            # The SDK documents that this parameter requires a feedback condition.
            [key] = re.fullmatch(r"feedback\.(\w+):\*", query["filter"]).groups()
            rated = between(self.server.scores, "modified_at", since, query["max_start_time"])
            rated = [row for row in rated if row["key"] == key]
            return {
                "items": [{"id": r["id"]} for r in rows if r["id"] in [f["run_id"] for f in rated]]
            }
        rows, cursor = self.server.page(rows, query.get("cursor"))
        selected = [{k: v for k, v in row.items() if k.upper() in query["selects"]} for row in rows]
        items = [Run.model_validate(row).to_dict(mode="json") for row in selected]
        return {"items": items, "next_cursor": cursor}

    def feedback(self, query):
        return [row for row in self.server.scores if row["run_id"] in query["run"]]

    def reply(self, document, status=200):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        if status != 200:
            self.send_header("retry-after", "1" if status == 429 else "0")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Account:
    def __init__(self, name, server, monkeypatch):
        self.name, self.server, self.monkeypatch = name, server, monkeypatch
        self.args = ("import", "--from", name, "--project", "shop", "--format", "json")

    def add_talk(self, number, ago):
        self.monkeypatch.setattr(exports, "START", datetime.now(UTC) - ago)
        talk = Talk(trace_id=str(uuid.UUID(int=number)))
        if self.name == "langfuse":
            self.server.steps += exports.observations(talk)
            return
        for run in exports.langsmith(talk):
            parents = [run.pop("parent_run_id")] if "parent_run_id" in run else []
            self.server.steps.append(
                run | {"parent_run_ids": parents, "run_type": run["run_type"].upper()}
            )

    def add_score(self, number, ago=timedelta(0), **changes):
        target, now = str(uuid.UUID(int=number)), (datetime.now(UTC) - ago).isoformat()
        if self.name == "langfuse":
            score = {"name": "right", "value": True, "dataType": "BOOLEAN", "source": "EVAL"}
            score |= {
                "subject": {"kind": "trace", "id": target},
                "projectId": "p",
                "environment": "e",
            }
            score |= dict.fromkeys(("timestamp", "createdAt", "updatedAt"), now)
        else:
            score = {"key": "right", "score": 1, "run_id": target, "trace_id": target}
            score |= {"created_at": now, "modified_at": now, "feedback_source": {"type": "model"}}
        self.server.scores.append(score | {"id": str(uuid.uuid4())} | changes)


@pytest.fixture(params=["langfuse", "langsmith"])
def account(request, monkeypatch):
    from langsmith import utils

    server = Service()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in ("LANGFUSE_BASE_URL", "LANGSMITH_ENDPOINT"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
    for name in ("LANGFUSE_SECRET_KEY", "LANGSMITH_API_KEY"):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk-public")
    utils.get_env_var.cache_clear()
    yield Account(request.param, server, monkeypatch)
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_a_second_pull_fetches_only_what_is_new(account, ciagent, sql):
    account.add_talk(1, timedelta(days=30))
    account.add_talk(2, timedelta(days=2))
    first = ciagent(*account.args, "--since", "7d")
    assert first.code == 0, first.text
    assert sql(SUMMARY) == [EXPECTED]

    account.server.served.clear()
    quiet = ciagent(*account.args, "--since", "7d")
    assert (quiet.code, account.server.served) == (0, [])

    account.add_talk(3, timedelta(minutes=5))  # it reached the service late
    account.add_score(2)
    second = ciagent(*account.args)
    assert second.json["traces"] == {"new": 1, "updated": 0, "already_stored": 0}
    assert sql("SELECT trace_id, verdict FROM judgments") == [
        {"trace_id": str(uuid.UUID(int=2)), "verdict": "pass"}
    ]

    assert ciagent(*account.args, "--since", "60d").json["traces"]["new"] == 1
    assert ciagent(*account.args, "--refetch").json["traces"]["already_stored"] == 3
    assert SECRET not in json.dumps(sql("FROM data.pulls"))


@pytest.mark.slow
def test_a_label_that_is_edited_later_arrives(account, ciagent, sql):
    account.add_talk(1, timedelta(days=3))
    now = datetime.now(UTC).isoformat()
    if account.name == "langfuse":
        human, edit = {"source": "ANNOTATION"}, {"value": False, "updatedAt": now}
    else:
        human, edit = {"feedback_source": {"type": "app"}}, {"score": 0, "modified_at": now}
    account.add_score(1, timedelta(days=2), **human)
    assert ciagent(*account.args).code == 0
    assert sql("SELECT label FROM labels") == [{"label": "pass"}]
    account.server.scores[0] |= edit
    assert ciagent(*account.args).code == 0
    assert sql("SELECT label FROM labels") == [{"label": "fail"}]


@pytest.mark.parametrize("account", ["langsmith"], indirect=True)
def test_feedback_whose_key_cannot_go_into_a_filter_arrives(account, ciagent, sql):
    account.add_talk(1, timedelta(days=3))
    assert ciagent(*account.args).code == 0
    account.add_score(1, key="is it right?")
    assert ciagent(*account.args).code == 0
    assert sql("SELECT judge FROM judgments") == [{"judge": "is it right?"}]


def test_a_rate_limit_is_waited_out(account, ciagent, sql, monkeypatch):
    import asyncio
    import time

    import anyio

    waits = []

    async def nap(seconds):
        waits.append(seconds)

    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(anyio, "sleep", nap)
    monkeypatch.setattr(asyncio, "sleep", nap)
    account.add_talk(1, timedelta(days=1))
    refusals = [429] * 4
    account.server.refuse = lambda path: "v2" in path and refusals and refusals.pop()
    assert ciagent(*account.args).code == 0
    assert [wait for wait in waits if wait] == [1] * 4
    assert sql(SUMMARY) == [EXPECTED]


@pytest.mark.slow
def test_a_pull_that_breaks_off_keeps_what_came_and_starts_again(account, ciagent, sql):
    account.add_talk(1, timedelta(days=1))
    account.server.refuse = lambda path: account.server.served and 400
    run = ciagent(*account.args)
    assert (run.code, run.json["spans"]["new"], SECRET in run.text) == (1, PAGE, False)
    account.server.refuse = lambda path: None
    assert ciagent(*account.args).code == 0
    assert sql(SUMMARY) == [EXPECTED]


def test_a_refused_key_is_named_but_not_shown(account, ciagent):
    account.server.refuse = lambda path: 401
    run = ciagent(*account.args)
    assert (run.code, "refused the key" in run.text, SECRET in run.text) == (2, True, False)


@pytest.mark.parametrize(
    ("args", "message"),
    [(("--project", "other"), "project 'other'"), (("--since", "lately"), "is not a time")],
)
def test_a_wrong_option(args, message, account, ciagent):
    run = ciagent(*account.args, *args)
    assert (run.code, message in run.text) == (2, True)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("langfuse", "LANGFUSE_SECRET_KEY"),
        ("langsmith", "LANGSMITH_API_KEY"),
        ("langfuze", "'langfuse'?"),
    ],
)
def test_nothing_is_asked_without_a_key(name, message, ciagent):
    run = ciagent("import", "--from", name)
    assert (run.code, message in run.text) == (2, True)
