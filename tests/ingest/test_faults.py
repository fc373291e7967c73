"""Bad input names its cause, and costs only itself."""

import gzip
import io
import json
import os
import random
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard

from benchmarks.ingest.make_traces import write_traces
from ciagent.core.files import expansion
from ciagent.ingest import containers
from tests.ingest import exports
from tests.ingest.exports import EXPECTED, SUMMARY, Talk, chat, otlp, request, span, write

WHOLE = json.dumps(otlp(Talk(trace_id="b" * 32)), indent=2).encode()
CAPTURE = Path(__file__).parents[2] / "fixtures" / "captures" / "openllmetry.pb"


def nested_gzip(times):
    return gzip.compress(nested_gzip(times - 1)) if times else WHOLE


UNREADABLE = {
    "empty": (b"", "the file is empty"),
    "blank": (b"\xef\xbb\xbf \n\n", "the file is empty"),
    "empty array": (b"[]", "holds no records"),
    "binary": (random.Random(0).randbytes(5000), "binary file"),
    "png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(100), "binary file"),
    "truncated": (WHOLE[:1500], "truncated"),
    "truncated in a string": (WHOLE[: WHOLE.index(b"invoke_ag") + 3], "truncated"),
    "truncated gzip": (gzip.compress(WHOLE)[:200], "gzip data is truncated"),
    "corrupt zstd": (b"\x28\xb5\x2f\xfd" + b"\xff" * 50, "zstd data is corrupt"),
    "truncated zip": (b"PK\x03\x04" + bytes(40), "zip is truncated"),
    "truncated parquet": (b"PAR1" + bytes(40), "Parquet file is truncated"),
    "truncated protobuf": (CAPTURE.read_bytes()[:900], "truncated"),
    "unknown": (b'{"name": "x", "version": 3}', "unknown format, with the fields: name, version"),
    "unknown table": (b"city,rain\nParis,3\n", "--column ROLE=NAME"),
    "prose": (b"Dear team, the export is attached.", "neither JSON nor a table"),
    "numbers": (b"[1, 2]", "not a JSON object"),
    "old excel": (b"\xd0\xcf\x11\xe0" + bytes(100), "Save it as xlsx"),
    "no spans": (b'{"resourceSpans": []}', "holds no spans"),
    "packed again and again": (nested_gzip(6), "packed more than 4 times"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_says_why_and_makes_no_store(name, ciagent):
    content, cause = UNREADABLE[name]
    Path("bad.json").write_bytes(content)
    run = ciagent("import", "bad.json")
    assert run.code == 2
    assert cause in run.text
    assert "bad.json" in run.err
    assert not Path(".ciagent").exists()


def test_unreadable_files_leave_a_store_as_it_was(ciagent, imported):
    imported(otlp(Talk()))
    before = Path(".ciagent/store.duckdb").read_bytes()
    for number, (content, _) in enumerate(UNREADABLE.values()):
        Path(f"bad{number}.json").write_bytes(content)
    run = ciagent("import", *Path().glob("bad*"), "missing.json", "--format", "json")
    assert run.code == 2
    assert len({entry["file"] for entry in run.json["left_out"]}) == len(UNREADABLE) + 1
    assert Path(".ciagent/store.duckdb").read_bytes() == before


def with_a_bad_line():
    Path("t.jsonl").write_text('{"resourceSpans": [{"sco\n' + json.dumps(otlp(Talk())) + "\n")
    return "t.jsonl"


def test_the_rest_is_stored_and_the_exit_code_is_1(ciagent, sql):
    run = ciagent("import", with_a_bad_line())
    assert run.code == 1
    assert "t.jsonl:1: not valid JSON: the line is cut off" in run.err
    assert sql(SUMMARY) == [EXPECTED]


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [
        {"spanId": ""},
        {"attributes": [7]},
        {"startTimeUnixNano": "yesterday"},
        {"endTimeUnixNano": 10**40},
        {"events": "none"},
    ],
)
def test_a_bad_span_costs_only_itself(fault, ciagent, sql):
    path = write("t.json", request(span(1, chat("Q", "A")), span(2) | fault))
    run = ciagent("import", path)
    assert (run.code, "t.json:1" in run.err) == (1, True)
    assert sql("SELECT answer FROM traces") == [{"answer": "A"}]


def with_one_odd_value(document, rng):
    node, key = holder = [json.loads(json.dumps(document))], 0
    while (
        isinstance(node[key], dict | list)
        and node[key]
        and (node is holder[0] or rng.random() < 0.85)
    ):
        node = node[key]
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = rng.choice([None, "", "{", -1, 10**30, 1.5, True, [], [None], {}, {"type": []}])
    return holder[0][0]


def test_values_of_the_wrong_kind_cost_only_their_records(ciagent, sql):
    rng = random.Random(0)
    formats = [otlp, exports.langfuse, exports.langsmith, exports.atif] * 150
    odd = [with_one_odd_value(f(Talk(trace_id=f"c{n:031}")), rng) for n, f in enumerate(formats)]
    run = ciagent("import", write("odd.jsonl", *odd, otlp(Talk())))
    assert run.code == 1
    assert "object has no attribute" not in run.text
    assert sql(f"{SUMMARY} WHERE trace_id = '{Talk.trace_id}'") == [EXPECTED]


def test_a_refused_file_says_so_however_many_other_faults_it_has(ciagent):
    rows = [{"id": n, "label": f"odd {n}"} for n in range(80)]
    run = ciagent("import", write("t.jsonl", *rows, {"id": "x", "verdict": 0.7}))
    assert (run.code, "nothing in this file was stored" in run.text) == (2, True)


def test_a_cut_archive_keeps_the_lines_before_the_cut(ciagent, sql):
    rng = random.Random(0)
    talks = [Talk(trace_id=f"{n + 1:032x}", answer=rng.randbytes(500).hex()) for n in range(20)]
    packed = gzip.compress(write("t", *map(otlp, talks)).read_bytes())
    Path("t.gz").write_bytes(packed[: len(packed) // 2])
    run = ciagent("import", "t.gz")
    assert (run.code, "gzip data is truncated" in run.text) == (1, True)
    assert 5 < len(sql("FROM traces")) < 15


def test_strict_stores_all_or_nothing(ciagent, sql):
    run = ciagent("import", with_a_bad_line(), "--strict")
    assert (run.code, Path(".ciagent").exists()) == (2, False)
    # This fault shows only in the merge.
    write("a.jsonl", {"id": 1, "answer": "A"})
    assert ciagent("import", "a.jsonl", "--strict").code == 0
    write("a.jsonl", {"id": 1, "answer": "B"}, {"id": 2, "answer": "C"})
    assert ciagent("import", "a.jsonl", "--strict").code == 2
    assert sql("SELECT answer FROM traces") == [{"answer": "A"}]


def test_a_dry_run_counts_and_stores_nothing(ciagent, imported, sql):
    path = write("two.jsonl", otlp(Talk()), otlp(Talk(trace_id="b" * 32)))
    run = ciagent("import", path, "--dry-run", "--format", "json")
    assert (run.code, run.json["traces"]["new"], Path(".ciagent").exists()) == (0, 2, False)
    imported(otlp(Talk()))
    run = ciagent("import", path, "--dry-run", "--format", "json")
    assert run.json["traces"] == {"new": 1, "updated": 0, "already_stored": 1}
    assert len(sql("FROM traces")) == 1


@pytest.mark.parametrize("packer", ["gzip", "zstd", "zip"])
def test_a_decompression_bomb_is_refused(packer, ciagent, monkeypatch):
    monkeypatch.setattr(expansion, "ALLOWED_TEXT_BYTES", 2**20)
    blanks, file = b" " * 2**23, io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", blanks)
    packed = {"gzip": gzip.compress(blanks), "zstd": zstandard.compress(blanks)}
    Path("bomb").write_bytes(packed.get(packer, file.getvalue()))
    run = ciagent("import", "bomb")
    assert (run.code, "more than 500 times its size" in run.text) == (2, True)


def test_an_endless_line_is_refused(ciagent, monkeypatch):
    monkeypatch.setattr(containers, "MAX_LINE_CHARACTERS", 2**20)
    run = ciagent("import", stdin="answer\n" + "x" * 2**21)
    assert (run.code, "longer than the limit of 1 MB" in run.text) == (2, True)


def test_text_is_never_markup(ciagent):
    Path("[red]x\x1b[2J.json").write_text('{"[/INST]\\u001b[31m": 1}')
    run = ciagent("import", ".")
    assert "[red]x\\x1b[2J.json" in run.err
    assert "[/INST]\\x1b[31m" in run.err


def start(*args):
    command = [sys.executable, "-m", "ciagent", "import", *args]
    environment = os.environ | {"TMPDIR": str(Path.cwd())}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def holds(process, name):
    links = Path(f"/proc/{process.pid}/fd").glob("*")
    with suppress(FileNotFoundError):  # it closed a file meanwhile
        return any(os.path.realpath(link).endswith(name) for link in links)
    return False


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="watches the process through /proc")
def test_killed_in_mid_merge_then_run_again_equals_a_clean_run(ciagent, sql):
    write_traces(Path("t.jsonl"), 400)
    process = start("t.jsonl", "--store", "killed.duckdb")
    wait_until(lambda: holds(process, "/killed.duckdb"), process)
    time.sleep(0.05)
    process.kill()
    process.communicate()
    for store in ("killed.duckdb", "clean.duckdb"):
        assert ciagent("import", "t.jsonl", "--store", store).code == 0
    for view in ("traces", "spans"):
        fingerprint = f"SELECT count(*), sum(hash(t)) FROM {view} t"
        assert sql(fingerprint, "--store", "killed.duckdb") == sql(
            fingerprint, "--store", "clean.duckdb"
        )


@pytest.mark.skipif(sys.platform != "linux", reason="watches the process through /proc")
def test_ctrl_c_exits_130_and_leaves_nothing():
    os.mkfifo("live.jsonl")
    pipe = os.open("live.jsonl", os.O_RDWR)
    process = start("live.jsonl")
    wait_until(lambda: any(Path().glob("ciagent-scratch-*/files")), process)
    process.send_signal(signal.SIGINT)
    _, said = process.communicate()
    os.close(pipe)
    assert (process.returncode, said) == (130, b"Interrupted.\n")
    assert [path.name for path in Path().iterdir()] == ["live.jsonl"]


@pytest.mark.slow
def test_imports_at_once_all_finish(sql):
    for number in range(3):
        write(f"{number}.json", otlp(Talk()), otlp(Talk(trace_id=f"{number + 1:032x}")))
    processes = [start(f"{number}.json") for number in range(3)]
    for process in processes:
        said = process.communicate()[1]
        assert (process.returncode, said == b"" or said.startswith(b"Waiting")) == (0, True), said
    assert sql(SUMMARY) == [EXPECTED] * 4
