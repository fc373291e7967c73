"""Reports of 10,000 answers in Chromium, and the UI's pages over 100,000 traces.

python benchmarks/pages/speed.py [audit] [run] [traces] [review]
"""

import csv
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
from playwright.sync_api import sync_playwright

from ciagent.cli.ui.project import UiProject
from ciagent.cli.ui.server import UiServer
from ciagent.store import Store

ROOT = Path(__file__).parents[2]
CIAGENT = [sys.executable, "-m", "ciagent"]
ANSWERS, ITEMS, TRACES, RUNS = 10_000, 200, 100_000, 5
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
PADDING = " If anything else is unclear, write back and we will gladly look into it." * 4
# Ends once the browser has drawn what the action changed.
TIMED = """async (action) => {
    const began = performance.now();
    const search = document.querySelector("[data-search]");
    if (action.click) document.querySelector(action.click).click();
    else Object.assign(search, {value: action.type}).dispatchEvent(new Event("input"));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - began) / 1000;
}"""


def ciagent(*arguments):
    done = subprocess.run([*CIAGENT, *arguments], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr


def seconds(action, clock=time.perf_counter):
    started = clock()
    action()
    return clock() - started


def show(title, times):
    print(f"{title:<44}{statistics.median(times):6.2f} s")


def write_answers(size=ANSWERS):
    """A fifth are wrong, and the judge passes half of those."""
    chance = random.Random(0)
    spec = ["agent: shop", "queries:"]
    for item in range(ITEMS):
        fact = f"value: ${item + 10}, source: 'a.md:{item + 1}', quote: It costs ${item + 10}."
        spec.append(f"- {{query: 'What is item {item}?', correctness: {{facts: [{{{fact}}}]}}}}")
    Path("ciagent_spec.yaml").write_text("\n".join(spec))
    with Path("answers.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "question", "answer", "verdict", "label", "reason"])
        for number in range(size):
            item, right = number % ITEMS, chance.random() < 0.8
            answer = f"It costs ${item + (10 if right else 11)}.{PADDING}"
            verdict = right or chance.random() < 0.5
            rows.writerow([number, f"What is item {item}?", answer, verdict, right, "It is fine."])


def audit():
    write_answers()
    ciagent("import", "answers.csv")
    for form in ("json", "html"):
        write = ["judge-audit", "--format", form, "-o", f"audit.{form}"]
        times = [seconds(lambda write=write: ciagent(*write)) for _ in range(RUNS)]
        show(f"judge-audit --format {form}", times)
    browse(Path("audit.html").resolve(), ".both_pass")


def run():
    query = "- {{query: 'What is item {0}?', correctness: {{expected_in_answer: ['{0}']}}}}"
    queries = "\n".join(map(query.format, range(ANSWERS // 5)))
    Path("ciagent_spec.yaml").write_text(f"agent: shop\nadapter: shop:answer\nqueries:\n{queries}")
    said = f"question * (random.random() < 0.9) + {PADDING!r}"
    Path("shop.py").write_text(
        f"import random\nanswer = lambda question: {said} + random.choice('.!?')"
    )
    ciagent("test", "--runs", "5", "--no-stage")
    show("report", [seconds(lambda: ciagent("report", "-o", "run.html")) for _ in range(RUNS)])
    browse(Path("run.html").resolve(), ".chip")


def browse(file, button):
    print(f"{'the file':<44}{file.stat().st_size / 1e6:6.1f} MB")
    times = {"open it": [], "choose a list": [], "search that list": []}
    with sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page()
        for _ in range(RUNS):
            times["open it"].append(seconds(lambda: page.goto(file.as_uri())))
            times["choose a list"].append(page.evaluate(TIMED, {"click": button}))
            times["search that list"].append(page.evaluate(TIMED, {"type": "item 17?"}))
            assert "item 17?" in page.inner_text("[data-items]")
    for title, taken in times.items():
        show(title, taken)


def traces():
    maker = ROOT / "benchmarks" / "ingest" / "make_traces.py"
    subprocess.run([sys.executable, maker, "t.jsonl", str(TRACES)], check=True, capture_output=True)
    ciagent("import", "t.jsonl")
    with serving() as client:
        first = client.get("/traces").text
        assert f"of {TRACES:,}" in first
        pages = {
            "the first page": "/traces",
            "page 1,000": "/traces?page=1000",
            "the last page": "/traces?page=2000",
            "a search for two words": "/traces?q=an+be",
            "one trace": "/trace?id=" + first.partition("/trace?id=")[2].partition('"')[0],
        }
        time_pages(client, pages)


def review():
    """The pages that audit a judge, when every answer has a verdict and a label."""
    write_answers(TRACES)
    Path("ciagent_spec.yaml").unlink()
    ciagent("import", "answers.csv")
    with serving() as client:
        pages = {
            "one judged trace": "/trace?id=answers:7",
            "failed by a judge": "/traces?trouble=judge",
            "the queue": "/label",
            "the audit": "/audit",
        }
        time_pages(client, pages)


@contextmanager
def serving():
    """Serve in this process, whose processor time then includes the server's."""
    server = UiServer(UiProject(Store(), "benchmark"), 0)
    thread = threading.Thread(target=server.serve)
    thread.start()
    try:
        origin = server.address.partition("?")[0]
        with httpx2.Client(base_url=origin, trust_env=False, timeout=120) as client:
            client.get(server.address)
            yield client
    finally:
        server.stop()
        thread.join()


def time_pages(client, pages):
    for title, path in pages.items():
        get = lambda path=path: client.get(path).raise_for_status()  # noqa: E731
        show(f"{title} (processor time)", [seconds(get, time.process_time) for _ in range(RUNS)])


if __name__ == "__main__":
    for name in sys.argv[1:] or ["audit", "run", "traces", "review"]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            {"audit": audit, "run": run, "traces": traces, "review": review}[name]()
            os.chdir(ROOT)
