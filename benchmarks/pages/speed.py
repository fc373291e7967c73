"""Reports of 10,000 answers in Chromium, and the UI's pages over 100,000 traces.

python benchmarks/pages/speed.py [audit] [run] [traces]
"""

import csv
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
from playwright.sync_api import sync_playwright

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


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def show(title, times):
    print(f"{title:<44}{statistics.median(times):6.2f} s")


def write_answers():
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
        for number in range(ANSWERS):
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
    with subprocess.Popen([*CIAGENT, "ui", "--port", "0"], stdout=subprocess.PIPE, text=True) as ui:
        try:
            address = ui.stdout.readline().strip()
            client = httpx2.Client(base_url=address.partition("?")[0], trust_env=False, timeout=60)
            first = client.get(address, follow_redirects=True).text
            assert f"of {TRACES:,}" in first
            for title, path in {
                "the first page": "/traces",
                "page 1,000": "/traces?page=1000",
                "the last page": "/traces?page=2000",
                "a search for two words": "/traces?q=an+be",
                "one trace": "/trace?id=" + first.partition("/trace?id=")[2].partition('"')[0],
            }.items():
                get = lambda path=path: client.get(path).raise_for_status()  # noqa: E731
                show(title, [seconds(get) for _ in range(RUNS)])
        finally:
            ui.terminate()


if __name__ == "__main__":
    for name in sys.argv[1:] or ["audit", "run", "traces"]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            {"audit": audit, "run": run, "traces": traces}[name]()
            os.chdir(ROOT)
