"""An export holds the whole store: for other programs, for reading in place, and for merging."""

import json
import shutil
from pathlib import Path

import duckdb
import pandas
import pytest

from ciagent.ingest.options import ImportOptions
from ciagent.ingest.pipeline import import_paths
from ciagent.store import Store, migrate
from ciagent.store.export import export_store
from tests.ingest import exports
from tests.ingest.exports import Talk, otel_spans, request, write
from tests.ingest.stores import contents, execute, with_a_further_step

SAMPLES = {"TIMESTAMP": "'2026-03-02 23:59:59.999999'", "JSON": "'{\"é\": [1]}'", "BOOLEAN": "true"}
SAMPLES["VARCHAR[]"] = "['it''s', NULL]"


def a_row_for(table, columns):
    values = (
        SAMPLES.get(kind, f"coalesce(try_cast('7' AS {kind}), try_cast('[7]' AS {kind}))")
        for kind in columns.values()
    )
    return f"INSERT INTO data.{table} VALUES ({', '.join(values)});"


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A store with rows in every table that the schema has, and beside it its export."""
    folder = tmp_path_factory.mktemp("full")
    store = Store(folder / "store.duckdb")
    score = {"id": "s", "traceId": "b" * 32, "name": "correctness", "value": 0.9, "source": "API"}
    traces = write(
        folder / "traces.jsonl",
        exports.otlp(Talk()),
        exports.langfuse(Talk(trace_id="b" * 32), [score]),
        exports.atif(Talk(trace_id="c" * 32)),
    )
    rows = [
        {"case": f"c{n // 2}", "run": n % 2, "passed": n != 3, "answer": f"A{n}", "judge": "j"}
        | {"verdict": n % 3 > 0, "label": n % 4 > 0}
        for n in range(12)
    ]
    table = write(folder / "results.jsonl", *rows)
    assert import_paths(store, [traces, table], ImportOptions()).left_out == []
    tables = migrate.tables(migrate.FORMAT_VERSION)
    empty = [table for table, rows in contents(store.path).items() if not rows]
    execute(store.path, "".join(a_row_for(table, tables[table]) for table in empty))
    export_store(store, str(folder / "it's [1]"))
    return store.path, folder / "it's [1]"


@pytest.fixture
def copy(full):
    return Path(shutil.copytree(full[1], "copy"))


def test_every_table_comes_back_and_a_second_import_changes_nothing(full, ciagent):
    store, folder = full
    original = contents(store)
    assert all(original.values())
    for change in ("new", "already_stored"):
        run = ciagent("import", folder, "--format", "json")
        assert (run.code, run.json["traces"][change], run.json["runs"][change]) == (0, 15, 1)
        assert contents(None) == original
    assert contents(folder) == original


def test_other_programs_read_what_the_views_show(full, copy, sql):
    spans = pandas.read_parquet(copy / "spans").query("kind != 'trace'")
    shown = sql("SELECT span_id, input, output FROM spans", "--store", full[0])
    assert sorted(spans.output.dropna()) == sorted(pandas.DataFrame(shown).output.dropna())
    judgments = pandas.read_parquet(copy / "judgments")
    assert judgments.query("judge == 'correctness'").verdict.tolist() == ["pass"]
    by_date = "SELECT date, count(*) FROM 'copy/traces/*/*.parquet' GROUP BY 1 ORDER BY 1"
    assert duckdb.connect().sql(by_date).fetchall() == [("2026-03-01", 3), ("unknown", 12)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ("sql", "FROM spans JOIN traces USING (trace_id) ORDER BY ALL"),
        ("judge-audit", "--offline", "--judge", "j"),
        ("stability",),
    ],
    ids=lambda command: command[0],
)
def test_a_command_says_the_same_of_the_folder_as_of_the_store(command, full, ciagent):
    places = shutil.copy(full[0], "store.duckdb"), full[1]  # an audit is saved in its store
    of_store, of_folder = (ciagent(*command, "--format", "json", "--store", at) for at in places)
    assert (of_folder.code, of_folder.json) == (of_store.code, of_store.json)
    assert of_folder.code != 2


def test_a_folder_is_only_read(copy, ciagent):
    before, file = sorted(Path().rglob("*")), part(copy).absolute()
    for command in (
        ("import", "-"),
        ("test", "--mock"),
        ("sql", "DROP VIEW traces"),
        ("sql", f"EXPLAIN ANALYZE COPY traces TO '{file}' (USE_TMP_FILE false)"),
        ("sql", f"WITH c AS (COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)) SELECT 1"),
        ("sql", f"FROM read_text('{__file__}')"),
    ):
        assert ciagent(*command, "--store", copy).code == 2, command
    assert sorted(Path().rglob("*")) == before


@pytest.mark.slow
def test_an_older_export_is_migrated_and_a_newer_one_refused(copy, ciagent, sql, monkeypatch):
    with monkeypatch.context() as later:
        step = "ALTER TABLE data.traces ADD mood VARCHAR; UPDATE data.traces SET mood = source;"
        with_a_further_step(later, step + "CREATE TABLE data.moods AS SELECT 'ok' AS mood")
        query = "SELECT count(mood) AS n, (FROM data.moods) AS mood FROM data.traces"
        assert ciagent("import", copy).code == 0
        assert sql(query) == sql(query, "--store", copy) == [{"n": 15, "mood": "ok"}]
        assert ciagent("export", "newer").code == 0
    for command in (
        ("sql", "FROM traces", "--store", "newer"),
        ("import", "newer", "--store", "x"),
    ):
        run = ciagent(*command)
        assert (run.code, "Upgrade ciagent" in run.text) == (2, True)


def escaping(folder):
    manifest = json.loads((folder / "_ciagent.json").read_text())
    manifest["tables"]["spans"]["files"][0]["path"] = "../other.parquet"
    (folder / "_ciagent.json").write_text(json.dumps(manifest))


def part(folder):
    return next(folder.glob("labels/*/*"))


DAMAGE = {
    "is missing": lambda folder: part(folder).unlink(),
    "has changed": lambda folder: part(folder).write_bytes(b"PAR1"),
    "export cannot be read": lambda f: part(f).write_bytes(bytes(part(f).stat().st_size)),
    "_ciagent.json cannot be read": lambda folder: (folder / "_ciagent.json").write_text("{"),
    "outside the folder": escaping,
    "_ciagent.json": lambda folder: (folder / "_ciagent.json").unlink(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_export_is_never_read_in_part(cause, copy, ciagent):
    DAMAGE[cause](copy)
    for run in (ciagent("import", copy), ciagent("sql", "FROM traces", "--store", copy)):
        assert (run.code, cause in run.text) == (2, True), run.text
    assert not Store().exists() or not any(contents(None).values())


def test_an_export_replaces_only_what_the_store_holds(full, copy, ciagent):
    files = len(list(copy.rglob("*.parquet")))
    assert ciagent("export", copy, "--store", full[0]).code == 0
    assert len(list(copy.rglob("*.parquet"))) == files
    execute(None, "SELECT 1")
    refused = ciagent("export", copy)
    assert (refused.code, "traces which this store lacks (15)" in refused.text) == (2, True)
    assert ciagent("export", "--format", "parquet", copy, "--force").code == 0
    assert pandas.read_parquet(copy / "traces").answer.tolist() == []
    assert ciagent("import", copy).code == 0
    write("theirs/traces/mine.json", {})
    for place in ("theirs", "theirs/traces/mine.json", "."):
        assert ciagent("export", place, "--force").code == 2
    assert len(list(Path("theirs").rglob("*"))) == 2


def test_an_export_is_not_passed_off_as_redacted(copy, ciagent):
    assert (ciagent("import", copy, "--redact").code, Store().exists()) == (2, False)


def shard(name, *records, script="SELECT 1"):
    store = Store(f"{name}.duckdb")
    assert import_paths(store, [write("input.jsonl", *records)], ImportOptions()).left_out == []
    execute(store.path, script)
    export_store(store, f"shards/{name}")


@pytest.mark.slow
def test_shards_merge_into_one_store(ciagent, sql):
    def own_work(verdict, minute, ended):
        return f"""
            INSERT INTO data.judges VALUES ('id', 'live', '{{}}');
            INSERT INTO data.judgments
                (trace_id, judge_id, repeat, verdict, content_hash, judged_at)
            VALUES ('{Talk.trace_id}', 'id', 1, '{verdict}', 'h', '2026-03-01 10:{minute}');
            INSERT INTO data.runs (run_id, command, name, mock, started_at, ended_at)
            VALUES ('resumed', 'test', 'shop', false, '2026-03-01', {ended});
            INSERT INTO data.attempts (run_id, case_id, run, trace_ids, status)
            VALUES ('resumed', 'c', '1', [], if({ended} IS NULL, NULL, 'pass'))"""

    spans = otel_spans(Talk())
    later = spans[0] | {"name": "renamed"}
    rows = [{"id": n, "answer": f"A{n}", "label": "pass"} for n in range(2)]
    shard("1", request(*spans[:2]), rows[0], script=own_work("pass", 10, "NULL"))
    shard("2", request(later, *spans[1:]), *rows, script=own_work("fail", 20, "'2026-03-02'"))
    assert ciagent("import", "shards").code == 0
    merged = contents(None)
    assert sql(exports.SUMMARY + " WHERE source = 'otel'") == [exports.EXPECTED]
    assert [len(merged[table]) for table in ("spans", "labels", "judges", "runs")] == [6, 2, 1, 1]
    assert sql("SELECT name FROM spans WHERE parent_id IS NULL") == [{"name": "renamed"}]
    assert sql("SELECT repeat, verdict FROM judgments ORDER BY 1") == [
        {"repeat": 1, "verdict": "pass"},
        {"repeat": 2, "verdict": "fail"},
    ]
    assert sql("SELECT status FROM attempts") == [{"status": "pass"}]
    assert ciagent("import", "shards/2", "shards/1").code == 0
    assert contents(None) == merged


@pytest.mark.slow
def test_shards_that_disagree_are_told_so_and_no_verdict_changes_its_answer(ciagent, sql):
    same = {"id": 2, "answer": "Same"}
    shard("1", {"id": 1, "answer": "Yes", "label": "pass"}, same | {"verdict": "pass"})
    shard("2", {"id": 1, "answer": "No", "label": "fail"}, same | {"verdict": "fail"})
    run = ciagent("import", "shards", "--format", "json")
    assert (run.code, [group["records"] for group in run.json["left_out"]]) == (1, [1, 1])
    assert sql("SELECT answer, label FROM answers JOIN labels USING (trace_id)") == [
        {"answer": "Yes", "label": "pass"}
    ]
    assert sql("SELECT verdict FROM judgments WHERE verdict <> 'error'") == [{"verdict": "pass"}]
