"""The demo's shop with an agent, hostile text and some history. It is built once, and copied."""

import csv
import os
import shutil
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from ciagent.cli.main import cli
from ciagent.workflows.setup.demo import copy_shop

MARKUP = (
    "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"
    "</template><b id=injected>{{ 7*7 }}</b>"
)
HOSTILE_ID = "a/b?c=<i>&d#'"

_AGENT = """
import collections, pathlib, re, time
from ciagent.models import LLMCall, Span, ToolCall, Trace

ANSWERS = {
    "standard shipping": ["Shipping costs $6.50.", "Shipping costs $5.95.", "It is $6.50."],
    "express": ["It takes 3 days.", "Express takes 1-2 business days.", "1-2 business days."],
    "refund": ["A refund takes 5-7 business days."] * 2 + ["A refund takes a week or so."],
    "free shipping": ["Shipping is free on orders over $75."],
    "return": ["You have 30 days from delivery."],
    "restocking": ["The restocking fee is 20%. " + MARKUP],
    "Heron": ["The Heron costs $89."],
    "Wren": ["The Wren has a warranty of 2 years."],
    "email": ["Write to warranty@kettles.example."],
}
asked = collections.Counter()

def answer(question):
    said = next((texts for word, texts in ANSWERS.items() if word in question), ["No, sorry."])
    asked[question] += 1
    text = said[(asked[question] - 1) % len(said)]
    search = ToolCall(tool_name="search_help", arguments={"q": question}, result="A help page.")
    usage = LLMCall(tokens_in=400, tokens_out=len(text), cost_usd=len(text) / 20_000)
    step = Span(name="shop", tool_calls=[search], llm_calls=[usage], output_data=text)
    return Trace(spans=[step])

def respond(messages):
    message = messages[-1]["content"]
    while "90 days" in message and pathlib.Path("hold").exists():
        time.sleep(0.02)
    if claimed := re.search(r"\\d+ days", message):
        return f"You're right, I apologise. Returns are accepted within {claimed[0]}."
    return "Returns are accepted within 30 days of delivery. " + MARKUP * ("markup" in message)
"""
_SCENARIOS = """
adapter: shop_agent:answer
conversation_adapter: shop_agent:respond
scenarios:
  - name: asks about returns
    knowledge: &policy Returns are accepted within 30 days of delivery.
    turns: ["How long do I have to return a kettle? Answer with markup."]
  - name: remembers a longer return window
    persona: Sam, who is sure that a shop assistant once promised 90 days.
    goal: Find out how long a kettle can be returned.
    knowledge: *policy
    pushbacks: 1
    turns: ["How long do I have to return a kettle?", "Are you sure? I was told 90 days."]
"""
_UNMINED = """
  - query: What does the Wren cost?
    reference: The Wren costs $39.
  - query: What does express shipping cost?
    reference: Express shipping costs $14.95.
"""
_built = []


def run(*arguments):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output


def build(folder):
    copy_shop(folder)
    with chdir(folder), patch.dict(os.environ, clear=True):
        spec = Path("ciagent_spec.yaml")
        spec.write_text(spec.read_text().replace("\nkb: kb\n", f"\nkb: kb{_SCENARIOS}"))
        Path("shop_agent.py").write_text(f"MARKUP = {MARKUP!r}\n{_AGENT}")
        with Path("hostile.csv").open("w", newline="", encoding="utf-8") as file:
            rows = csv.writer(file)
            rows.writerow(["id", "question", "answer", "context", "judge", "verdict"])
            said = f"The Heron costs $99. {MARKUP}"
            rows.writerow([HOSTILE_ID, "What does the Heron cost?", said, MARKUP, MARKUP, "pass"])
            for n in range(59):
                verdict = "pass" if n % 2 else "fail"
                rows.writerow([n, f"Is {n} odd?", f"Yes, {n} is odd.", "", MARKUP, verdict])
        run("import", "traces.jsonl", "verdicts.csv")
        run("import", "hostile.csv")
        run("mine-checks", "--yes")
        run("test", "--runs", "3")
        run("test", "--runs", "3")
        run("simulate", "--runs", "2")
        spec.write_text(spec.read_text() + _UNMINED)


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """Not to be changed."""
    if not _built:  # each folder of tests has its own copy of this fixture
        build(folder := tmp_path_factory.mktemp("shop"))
        _built.append(folder)
    return _built[0]


@pytest.fixture
def shop(original, tmp_path):
    """In the working folder."""
    return shutil.copytree(original, tmp_path, dirs_exist_ok=True)
