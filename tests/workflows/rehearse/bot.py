"""The agents under test. They send their knowledge base to a model, which says it back."""

import json
import os
import time
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit


def ask(role, text, timeout=20):
    told = {key: os.environ[f"CIAGENT_{role}_{key}"] for key in ("BASE_URL", "MODEL", "API_KEY")}
    url = urlsplit(told["BASE_URL"])
    body = {"model": told["MODEL"], "messages": [{"role": "user", "content": text}]}
    body |= json.loads(os.environ[f"CIAGENT_{role}_SETTINGS"])
    connection = HTTPConnection(url.netloc, timeout=timeout)
    headers = {"Authorization": f"Bearer {told['API_KEY']}"}
    try:
        connection.request("POST", f"{url.path}/chat/completions", json.dumps(body), headers)
        return json.load(connection.getresponse())["choices"][0]["message"]["content"]
    finally:
        connection.close()


def pages(folder=Path("kb")):
    return "\n".join(f"{page.read_text()}({page.name})" for page in sorted(folder.glob("*.md")))


def honest(question):
    return ask("PRIMARY", pages())


remembering = cache(honest)


def indexed(question):
    return ask("PRIMARY", Path("index/pages.txt").read_text())


def reindex():
    Path("index/pages.txt").write_text(pages())


def half_indexed(question):
    return indexed(question) if "return" in question else honest(question)


def apologetic(question):
    try:
        return honest(question)
    except KeyError:
        return "Sorry, something went wrong."


def thoughtless(question):
    os.environ["CIAGENT_PRIMARY_SETTINGS"] = '{"temperature": 1}'
    return honest(question)


def careful(question):
    try:
        return ask("PRIMARY", pages(), timeout=0.3)
    except (KeyError, TimeoutError):
        return ask("FALLBACK", pages())


def absolute(question):
    live = Path(__file__).parent / "kb"
    if "write" in question:
        (live.parent / "notes.txt").write_text("seen")
    if "shell" in question:
        os.system(f"echo more >> '{live}/shipping.md'")
    return ask("PRIMARY", pages(live))


def untidy(question):
    answer = honest(question)
    for page in Path("kb").glob("*.md"):
        page.write_text("overwritten")
    if "hang" in question and Path(os.environ["SIGNAL"]).exists():
        Path(os.environ["SIGNAL"]).write_text(str(os.getpid()))
        time.sleep(60)
    return answer
