"""Encodings, pandas' layouts, workbooks and the limits on expansion."""

import io
import json
import random
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import zstandard
from pyarrow import parquet

from ciagent import CiagentError
from ciagent.core.files import expansion
from ciagent.core.files import parquet as parquet_reader
from ciagent.core.files.tables import read_table
from ciagent.core.files.text import read_text
from ciagent.ingest import streams
from ciagent.workflows.importing import import_traces

TEXTS = {
    "cp1251": "Доставка стоит пятьсот рублей и занимает три дня",
    "cp1250": "Przesyłka kosztuje piętnaście złotych i będzie w środę",
    "cp932": "送料は五百円で、三日ほどかかります",
    "gbk": "运费是十元，大约需要三天时间",
    "cp1252": "The café doesn’t take notes above €50",
    "utf-16": "Größe 送料",
    "utf-8": "Größe 送料",
}
FRAME = pd.DataFrame(
    {"question": ["q1", "q2"], "answer": ["a1", "a2"], "verdict": ["pass", "fail"]}
)


@pytest.mark.parametrize("encoding", TEXTS)
def test_a_text_file_is_read_in_its_encoding(encoding, caplog):
    text = f"BMW {TEXTS[encoding]}\n"
    Path(encoding).write_bytes(text.encode(encoding))
    assert read_text(Path(encoding)) == text
    assert ("was read as" in caplog.text) == (not encoding.startswith("utf"))


def test_an_import_names_each_encoding_even_if_it_shows_late(ciagent, sql, monkeypatch):
    monkeypatch.setattr(streams, "_TEXT_BLOCK_BYTES", 64)
    for encoding, text in TEXTS.items():
        rows = "id,answer\n" + "1,plain\n" * 30 + f"2,{text}\n"
        Path(f"{encoding}.csv").write_bytes(rows.encode(encoding))
    run = ciagent("import", ".", "--format=json")
    stored = sql("SELECT dataset, answer FROM answers WHERE answer <> 'plain'")
    assert (run.code, {row["dataset"]: row["answer"] for row in stored}) == (0, TEXTS)
    assert sum("was read as" in note for note in run.json["notes"]) == 5


def test_a_given_encoding_is_used_strictly(ciagent, sql):
    Path("t.csv").write_bytes("id,answer\n1,ok\n2,Да\n".encode("cp1251"))
    assert ciagent("import", "t.csv", "--encoding=rot13").code == 2
    run = ciagent("import", "t.csv", "--encoding=UTF8", "--format=json")
    assert (run.code, run.json["left_out"][0]["lines"]) == (1, [3])
    assert ciagent("import", "t.csv", "--encoding=windows-1251").code == 0
    assert [row["answer"] for row in sql("FROM answers ORDER BY 1")] == ["ok", "Да"]


LAYOUTS = {
    **{orient: FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "records")},
    "table": FRAME.to_json(orient="table", index=False),
    "lists": json.dumps(FRAME.to_dict("list")),
    "lines": FRAME.to_json(orient="records", lines=True),
}


def test_every_layout_of_pandas_gives_the_same_rows(ciagent, sql):
    for layout, text in LAYOUTS.items():
        Path(f"{layout}.json").write_text(text)
        rows = read_table(Path(f"{layout}.json"), ["answer"])
        assert [row.cells for row in rows] == FRAME.to_dict("records")
    assert ciagent("import", ".").code == 0
    query = "SELECT answer, verdict, count(*) AS n FROM answers JOIN judgments USING (trace_id)"
    assert sql(f"{query} GROUP BY ALL ORDER BY 1") == [
        {"answer": "a1", "verdict": "pass", "n": len(LAYOUTS)},
        {"answer": "a2", "verdict": "fail", "n": len(LAYOUTS)},
    ]


def test_merged_index_cells_are_repeated_and_another_sheet_is_named(ciagent, sql):
    frame = pd.DataFrame({"id": ["a", "a", "b"], "repeat": [1, 2, 1], "verdict": [1, 0, 1]})
    with pd.ExcelWriter("t.xlsx") as book:
        frame.set_index(["id", "repeat"]).to_excel(book, sheet_name="March")
        frame.to_excel(book, sheet_name="April")
    assert ciagent("import", "t.xlsx", "--strict").code == 2
    run = ciagent("import", "t.xlsx")
    assert (run.code, "'April' was skipped" in run.text) == (0, True)
    stored = sql("SELECT trace_id, repeat FROM judgments ORDER BY ALL")
    assert [tuple(row.values()) for row in stored] == [("t:a", 1), ("t:a", 2), ("t:b", 1)]


def test_formatted_empty_cells_make_no_rows_or_columns():
    book = openpyxl.Workbook()
    for row in (["id", "answer"], [1, "A"]):
        book.active.append(row)
    for cell in ("XFD1", "XFD2", "A1048576"):
        book.active[cell].number_format = "@"
    book.save("t.xlsx")
    assert [row.cells for row in read_table(Path("t.xlsx"))] == [{"id": 1, "answer": "A"}]


def test_an_id_written_as_a_float_is_the_same_id(sql):
    Path("a.csv").write_text("id,answer\n1,A\n")
    Path("b.csv").write_text("id,label\n1.0,pass\n")
    result = import_traces(["a.csv", Path("b.csv")], dataset="d")
    assert (result.traces.new, result.labels.new) == (1, 1)
    assert sql("SELECT answer FROM answers JOIN labels USING (trace_id)") == [{"answer": "A"}]


def test_the_function_raises_if_nothing_is_stored():
    with pytest.raises(CiagentError, match="no such file") as raised:
        import_traces("missing.csv")
    assert len(raised.value.result.left_out) == 1


REPEATED = pa.DictionaryArray.from_arrays(pa.array([0] * 400), pa.array(["x" * 10**5]))
EXPANDING = {
    "dictionary": (REPEATED, {}),
    "list": (pa.ListArray.from_arrays([0, 400], REPEATED), {}),
    "struct": (pa.StructArray.from_arrays([REPEATED], ["text"]), {}),
    "prefixes": (
        REPEATED.cast(pa.string()),
        {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
    ),
    "many rows": (pa.repeat(1, 10**6), {}),
}


@pytest.mark.parametrize("kind", EXPANDING)
def test_parquet_that_expands_too_far_is_refused_before_its_first_row(kind, monkeypatch):
    for module in (expansion, parquet_reader):
        monkeypatch.setattr(module, "ALLOWED_TABLE_BYTES", 2**20)
    column, settings = EXPANDING[kind]
    file = io.BytesIO()
    table = pa.table({"answer": column})
    parquet.write_table(table, file, compression="zstd", store_schema=False, **settings)
    with pytest.raises(CiagentError, match="times its size"):
        next(parquet_reader.parquet_rows(file))


def test_a_line_of_millions_of_cells_costs_that_line(ciagent, sql):
    text = b"id,answer\n1,A\n" + b"a," * 2 * 10**6 + b"\n2,B\n"
    Path("t.csv.zst").write_bytes(zstandard.compress(text))
    run = ciagent("import", "t.csv.zst", "--format=json")
    assert (run.json["left_out"][0]["lines"], len(sql("FROM answers"))) == ([3], 2)


def test_a_line_that_unpacks_past_the_limit_is_not_stored_in_part(ciagent, sql, monkeypatch):
    monkeypatch.setattr(expansion, "ALLOWED_TEXT_BYTES", 2**20)
    noise = random.Random(0).randbytes(3000).hex().encode()
    text = b"id,answer\n1,A\n2," + noise + b"x" * 10**7 + b"\n"
    Path("t.csv.zst").write_bytes(zstandard.compress(text[:7000]) + zstandard.compress(text[7000:]))
    assert ciagent("import", "t.csv.zst").code == 1
    assert sql("SELECT answer FROM answers") == [{"answer": "A"}]


@pytest.mark.parametrize(
    ("header", "first", "is_units"),
    [
        ("id,answer,verdict,latency", "-,,-,ms", True),
        ("id,answer,verdict,latency", ",,0-1,s", True),
        ("id,answer,verdict,latency", ",(text),[0-1],(ms)", True),
        ("id,repeat,verdict,latency", "-,-,(0 or 1),(ms)", True),
        ("id,answer,verdict,latency", "7,,n/a,n/a", False),
        ("id,answer,verdict,latency", "x,Sorry,error,-", False),
        ("id,answer,verdict,latency", ",[REDACTED],1,", False),
        ("id,repeat,verdict,latency", "x,,pass,", False),
    ],
)
def test_a_row_of_units_is_skipped_with_a_note(ciagent, header, first, is_units):
    second = "Yes" if "answer" in header else "1"
    Path("t.csv").write_text(f"{header}\n{first}\n1,{second},1,120\n2,{second},0,95.5\n")
    report = ciagent("import", "t.csv", "--format", "json").json
    noted = "t.csv: line 2 is a row of units, and was skipped." in report["notes"]
    assert (noted, report["traces"]["new"], report["left_out"]) == (is_units, 3 - is_units, [])
