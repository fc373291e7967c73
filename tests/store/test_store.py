import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import duckdb
import numpy
import pytest

from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.pipeline import import_paths
from ciagent.store import Store, connection, insert_rows, migrate
from tests.ingest.exports import Talk, otlp, write
from tests.ingest.stores import with_a_further_step


@pytest.fixture(scope="module")
def one_trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    path = write(folder / "t.json", otlp(Talk(answer="=1+1 [/b] \x1b[2J")))
    import_paths(Store(folder / ".ciagent/store.duckdb"), [path], ImportOptions())
    return folder


@pytest.fixture
def filled(one_trace):
    shutil.copytree(one_trace, ".", dirs_exist_ok=True)
    return Store()


def test_the_stable_views(filled, sql):
    assert [column["column_name"] for column in sql("DESCRIBE traces")] == [
        *("trace_id", "source", "session_id", "started_at", "duration_ms", "question", "answer"),
        *("tools", "llm_calls", "input_tokens", "output_tokens", "cost_usd", "error"),
    ]
    for view in ("judgments", "labels", "runs", "attempts", "outcomes", "facts"):
        assert sql(f"FROM {view}") == []


def test_the_default_folder_ignores_itself_in_git(filled):
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"], text=True) == "?? t.json\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["data.duckdb", "main", "it's/é.csv"])
def test_a_store_may_have_any_name_and_opens_in_plain_duckdb(name, ciagent, sql, monkeypatch):
    monkeypatch.setenv("CIAGENT_STORE", name)
    assert ciagent("import", write("t.json", otlp(Talk()))).code == 0
    assert len(sql("FROM spans")) == 4
    Path(name).rename("moved.duckdb")
    with duckdb.connect("moved.duckdb", read_only=True) as db:
        assert db.sql(
            "SELECT count(*) FROM traces LEFT JOIN judgments USING (trace_id)"
        ).fetchall() == [(1,)]


def test_an_older_store_is_migrated_and_a_newer_one_refused(filled, ciagent, sql, monkeypatch):
    with monkeypatch.context() as later:
        with_a_further_step(later, "ALTER TABLE data.traces ADD COLUMN mood VARCHAR DEFAULT 'ok'")
        assert sql("SELECT mood, llm_calls FROM data.traces") == [{"mood": "ok", "llm_calls": 2}]
    before = filled.path.read_bytes()
    for command in (("sql", "FROM traces"), ("import", "t.json")):
        run = ciagent(*command)
        assert (run.code, f"format version {migrate.FORMAT_VERSION + 1}" in run.text) == (2, True)
    assert filled.path.read_bytes() == before


def test_a_migration_that_fails_changes_nothing(filled, sql, monkeypatch):
    with monkeypatch.context() as later:
        with_a_further_step(later, "DELETE FROM data.traces; SELECT error('disk on fire')")
        with pytest.raises(duckdb.Error), filled.read():
            pass
    assert len(sql("FROM traces")) == 1


def test_other_files_are_not_taken_for_a_store(ciagent):
    write("t.json", otlp(Talk()))
    with duckdb.connect("theirs.duckdb") as db:
        db.execute("CREATE TABLE orders (id INT)")
    Path("notes.txt").write_text("mine")
    for name, cause in (("theirs.duckdb", "not a ciagent store"), ("notes.txt", "cannot be used")):
        before = Path(name).read_bytes()
        run = ciagent("import", "t.json", "--store", name)
        assert (run.code, cause in run.text, Path(name).read_bytes()) == (2, True, before)


def test_an_empty_file_made_for_the_store_becomes_one(ciagent, sql):
    Path("fresh").touch()
    assert ciagent("import", write("t.json", otlp(Talk())), "--store", "fresh").code == 0
    assert len(sql("FROM traces", "--store", "fresh")) == 1


def test_a_held_store_is_waited_for_and_then_explained(filled, ciagent, monkeypatch):
    hold = f"import duckdb; db = duckdb.connect({str(filled.path)!r}); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        monkeypatch.setenv("CIAGENT_STORE_WAIT_S", "0.2")
        monkeypatch.setattr(connection, "_TELL_AFTER_S", 0)
        run = ciagent("sql", "FROM traces")
        assert run.err.count("Waiting for another process") == 1
        assert (run.code, "another process has held the store" in run.text) == (2, True)
        monkeypatch.delenv("CIAGENT_STORE_WAIT_S")
        holder.stdin.write(b"\n")
        holder.stdin.flush()
        assert ciagent("sql", "FROM traces").code == 0


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM data.traces",
        "SELECT 1; DROP VIEW traces",
        "COPY traces TO 'out.csv'",
        "EXPLAIN ANALYZE COPY traces TO 'out.csv'",
        "ATTACH 'out.csv' AS other",
        "FROM read_text('t.json')",
        "SELEC 1",
        "",
    ],
)
def test_sql_only_reads_the_store(query, filled, ciagent, sql):
    run = ciagent("sql", query, "--format", "json")
    assert (run.code, list(run.json)) == (2, ["error"])
    assert (len(sql("FROM traces")), Path("out.csv").exists()) == (1, False)


def test_rows_arrive_as_they_were_given():
    time = datetime(2026, 3, 1, 9, 0, 0, 1)
    given = [
        ('a\n"b" \\ \0 😀', ["it's", None, "[x]"], 0.1 + 0.2, 2**62, time, '{"a":  [1]}', True),
        (Status.PASS, [], 1, numpy.int64(3), time.isoformat(), "null", numpy.False_),
        (None,) * 7,
    ]
    with duckdb.connect() as db:
        db.execute(
            "CREATE TABLE t (a TEXT, b TEXT[], c DOUBLE, d INT8, e TIMESTAMP, f JSON, g BOOL)"
        )
        insert_rows(db, "t", [dict(zip("abcdefg", row, strict=True)) for row in given])
        stored = db.sql("FROM t").fetchall()
    assert stored == [given[0], ("pass", [], 1.0, 3, time, "null", False), given[2]]


def test_sql_without_a_store_makes_none(ciagent):
    run = ciagent("sql", "FROM traces")
    assert (run.code, "ciagent import" in run.err, Path(".ciagent").exists()) == (2, True, False)


def test_any_value_becomes_strict_json(filled, sql):
    query = """SELECT 'nan'::DOUBLE AS a, 1.50 AS a, TIMESTAMPTZ '2026-03-01 10:00+01' AS t,
                      {'k': [1]} AS s"""
    assert sql(query) == [{"a": None, "a_1": 1.5, "t": "2026-03-01T09:00:00", "s": {"k": [1]}}]


def test_answers_stay_text_in_a_terminal_and_a_spreadsheet(filled, ciagent):
    assert "=1+1 [/b] \\x1b[2J" in ciagent("sql", "FROM traces").out
    assert (
        ciagent("sql", "SELECT answer, -1 FROM traces", "--format", "csv", "-o", "a.csv").code == 0
    )
    assert Path("a.csv").read_text().splitlines()[1] == "'=1+1 [/b] \x1b[2J,-1"


def test_preparing_a_store_writes_nothing_and_leaves_errors_to_its_creation(monkeypatch):
    def disk_full(version):
        raise OSError("No space left on device")

    with Store().preparing():
        pass
    monkeypatch.setattr(connection, "_blank_store", disk_full)
    with Store().preparing():
        pass
    assert list(Path().iterdir()) == []
    with pytest.raises(CiagentError, match="cannot be written"):
        Store().create()
