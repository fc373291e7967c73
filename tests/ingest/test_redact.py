import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.core import redact
from ciagent.core.redact import Redactor
from tests.ingest import exports
from tests.ingest.exports import Talk, write

SECRETS = {
    "ana.b+shop@example.co.uk": "EMAIL",
    "4111 1111 1111 1111": "CARD",
    "378282246310005": "CARD",
    "+44 20 7946 0958": "PHONE",
    "(415) 555-0132": "PHONE",
    "020 7946 0958": "PHONE",
    "sk-proj-" + "a1B2" * 8: "KEY",
    "lsv2_pt_" + "0f" * 16: "KEY",
    "AKIA" + "EXAMPLE0" * 2: "KEY",
}


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_gets_one_placeholder_wherever_it_stands(secret):
    hide = Redactor().redact
    placeholder = hide(secret)
    assert placeholder.startswith(f"[{SECRETS[secret]}_")
    assert hide(f"Use {secret}.") == f"Use {placeholder}."
    assert json.loads(hide(json.dumps({"text": f"é\n{secret}"}))) == {"text": f"é\n{placeholder}"}
    assert Redactor(key="ours").redact(secret) != placeholder


def test_spellings_share_a_placeholder_and_values_do_not():
    hide = Redactor().redact
    assert hide("4111-1111-1111-1111") == hide(4111111111111111)
    assert hide("+1 415.555.0132") == hide("(415) 555-0132") != hide("(415) 555-0133")
    assert hide("Ana@Example.com") == hide("ana@example.com")


@pytest.mark.parametrize(
    "harmless",
    [
        "Order 4111111111111112 costs $1,299.00, due 2026-03-01 09:30:00.",
        "1760000000000000000 ns, v1.2.3, 10.42.0.15, 0.4111111111111111",
        "019c5e98-5524-7711-96c4-7b0763d22c39, a risk-assessment-for-everyone, a bearer instrument",
    ],
)
def test_other_numbers_and_words_stay(harmless):
    assert Redactor().redact(harmless) == harmless


@given(st.lists(st.sampled_from(list(SECRETS)) | st.text('abc ,\n"é'), max_size=6))
def test_redacting_twice_changes_nothing_more(parts):
    hide = Redactor().redact
    once = hide(" ; ".join(parts))
    assert not any(secret in once for secret in SECRETS)
    assert hide(once) == once


def test_nothing_secret_reaches_the_store(ciagent, sql):
    said = " and ".join([*SECRETS, "ORD-12345"])
    formats = (exports.otlp, exports.langsmith, exports.atif)
    documents = [export(Talk(said, said, trace_id=f"a{n:031}")) for n, export in enumerate(formats)]
    comment = {"id": "s", "name": "right", "value": 1, "comment": said}
    documents.append(exports.langfuse(Talk(said, said), [comment]))
    documents.append({"id": 1, "answer": said, "verdict": "pass", "reason": said, "notes": said})
    run = ciagent("import", write("t.jsonl", *documents), "--redact-pattern", r"ORD-\d+")
    assert run.code == 0, run.text
    stored = json.dumps([sql(f"FROM data.{table}") for table in ("spans", "traces", "judgments")])
    assert [secret for secret in [*SECRETS, "ORD-12345"] if secret in stored] == []
    assert len(sql("SELECT DISTINCT answer FROM traces")) == 1


def test_a_bad_or_slow_pattern_stores_nothing(ciagent, monkeypatch):
    monkeypatch.setattr(redact, "PATTERN_DEADLINE_S", 0.05)
    path = write("t.json", exports.otlp(Talk(answer="a" * 60 + "!")))
    assert "not a regular expression" in ciagent("import", path, "--redact-pattern", "(").text
    run = ciagent("import", path, "--redact-pattern", "(a|aa)+$")
    assert (run.code, "took over" in run.text, Path(".ciagent").exists()) == (2, True, False)
