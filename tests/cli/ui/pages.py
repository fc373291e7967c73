"""Small data sets for the UI's tests, and reading its pages as a browser would."""

import html
import json
import re
import shlex
from pathlib import Path


def import_judged(ciagent, size, *flags, name="t", **columns):
    """Import a table. Each column is a value, or a function of the row's number."""
    usual = {
        "id": str,
        "question": "Question {}".format,
        "answer": "Answer {}".format,
        "verdict": lambda n: ("fail", "pass")[n % 2],
    }
    rows = (
        {key: made(n) if callable(made) else made for key, made in (usual | columns).items()}
        for n in range(size)
    )
    Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert ciagent("import", f"{name}.jsonl", *flags).code == 0


def found(pattern, page):
    return [html.unescape(text) for text in re.findall(pattern, page, re.DOTALL)]


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page.partition("<main")[2])).split())


def controls(page):
    """For each label on the page, the fields that say which answer and what is rated."""
    ids, targets = found('data-id="(.*?)"', page), found('data-target="(.*?)"', page)
    return [{"id": key, "target": target} for key, target in zip(ids, targets, strict=True)]


def give(client, control, **fields):
    assert client.post("/label", data=control | fields).status_code == 204


def shown_command(page):
    [command] = found("data-command>(.*?)<", page)
    return shlex.split(command)[1:]


def listed_traces(client, **query):
    page = client.get("/traces", params=query).text
    return set(found(r'href="/trace\?[^"]*?id=([^"&]+)', page.replace("%3A", ":")))
