import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ingest.exports import write

PLUGIN = """
from ciagent.importer import Importer, Span, SpanKind

def translate(record, origin):
    yield Span(trace_id=record["ticket"], span_id="1", kind=SpanKind.LLM,
               input=record["asked"], output=record["said"], input_tokens=record["tokens"])

importer = Importer(lambda record, origin: "ticket" in record, translate)
"""


@pytest.mark.slow
def test_a_third_partys_importer_is_found_and_its_faults_are_contained(sql):
    Path("helpdesk.py").write_text(PLUGIN)
    metadata = Path("helpdesk-1.0.dist-info")
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: helpdesk\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[ciagent.importers]\nhelpdesk = helpdesk:importer\n"
    )
    good = {"ticket": "t1", "asked": "Q?", "said": "A.", "tokens": 5}
    write("t.jsonl", good, {"ticket": "t2"}, good | {"ticket": "t3", "tokens": "many"})
    run = subprocess.run(
        [sys.executable, "-m", "ciagent", "import", "t.jsonl"],
        env=os.environ | {"PYTHONPATH": "."},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    assert "t.jsonl:2: the helpdesk record is malformed: it has no 'asked'" in run.stderr
    assert "t.jsonl:3: input_tokens cannot be 'many'" in run.stderr
    assert sql("SELECT source, question, answer FROM traces") == [
        {"source": "helpdesk", "question": "Q?", "answer": "A."}
    ]
