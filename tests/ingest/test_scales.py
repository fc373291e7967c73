from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.core.scale import OffScaleError, Scale, names_a_fault
from ciagent.store import migrate
from tests.ingest.exports import Talk, langfuse, write


def table(*lines, name="t.csv"):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return name


@pytest.fixture
def rows(sql):
    return lambda query: [tuple(row.values()) for row in sql(query)]


def left_out_lines(run):
    return sorted(line for group in run.json["left_out"] for line in group["lines"])


@given(st.integers(-5, 5), st.integers(1, 100), st.floats(-10, 110))
def test_a_graded_scale_keeps_a_value_or_refuses_it(low, width, value):
    scale = Scale.parse(f"{low}-{low + width}")
    assert Scale.from_stored(scale.to_stored()) == scale
    if low <= value <= low + width:
        assert scale.read(str(value)).score == value
    else:
        with pytest.raises(OffScaleError):
            scale.read(str(value))


def test_a_fault_is_named_by_a_whole_word():
    faults = ["toxicity", "Hallucination", "isHarmful", "pii-leak", "answer harm"]
    others = ["pharmacy_accuracy", "harmony", "harmless", "unbiased", "no_pii", "nontoxic"]
    assert [name for name in faults + others if names_a_fault(name)] == faults


def test_grades_by_criterion(ciagent, rows):
    path = table("id,criterion,verdict,label", "a,tone,1,1", "a,facts,4.5,5", "b,tone,,2")
    for _ in range(2):
        assert ciagent("import", path, "--scale", "1-5").code == 0
    query = "SELECT criterion, repeat, score, verdict, readable, scale.high FROM judgments"
    assert rows(f"{query} ORDER BY trace_id, 1") == [
        ("facts", 1, 4.5, None, True, 5),
        ("tone", 1, 1, None, True, 5),
        ("tone", 1, None, "error", False, 5),
    ]
    assert rows("SELECT score, label FROM labels ORDER BY 1") == [(1, None), (2, None), (5, None)]
    assert ciagent("import", path, "--scale", "1-5", "--pass-at", "4").code == 0
    assert rows("SELECT label FROM labels ORDER BY score") == [("fail",), ("fail",), ("pass",)]


def test_a_value_outside_the_scale_is_an_error_with_its_row(ciagent, rows):
    path = table("id,verdict,label", "a,3,3", "b,7,3", "c,3,6", "d,great,2")
    assert ciagent("import", path, "--scale=1-5", "--strict").code == 2
    run = ciagent("import", path, "--scale=1-5", "--pass-at=3", "--format=json")
    assert (run.code, left_out_lines(run)) == (1, [3, 4, 5])
    verdicts = rows("SELECT verdict, readable FROM judgments ORDER BY trace_id")
    assert verdicts == [("pass", True), ("error", False), ("pass", True), ("error", False)]
    assert rows("SELECT trace_id FROM labels ORDER BY 1") == [("t:a",), ("t:b",), ("t:d",)]
    corrected = table("id,verdict,label", "b,2,3", "d,4,2")
    assert ciagent("import", corrected, "--scale=1-5", "--pass-at=3").code == 0
    assert rows("SELECT count(*) FROM judgments WHERE readable") == [(4,)]


def test_a_rating_of_1_among_grades_is_never_a_pass(ciagent):
    run = ciagent("import", table("id,label", "a,1", "b,4"))
    assert (run.code, "--scale" in run.text, Path(".ciagent").exists()) == (2, True, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scale", "verdicts", "labels", "expected"),
    [
        ("1-5", "2 4", "1 0", [("pass", "binary"), ("fail", "binary")]),
        ("1-5", "2 4", "yes no", [("pass", "binary"), ("fail", "binary")]),
        ("1-5", "2 4", "1 1", [(None, "graded"), (None, "graded")]),
        ("0-1", "0.2 1", "1 0", [("pass", "binary"), ("fail", "binary")]),
        ("0-1", "0.2 1", "1 0.5", [(None, "graded"), (None, "graded")]),
        ("categories", "good bad", "pass fail", [("pass", "binary"), ("fail", "binary")]),
        ("categories", "pass unsure", "pass fail", [(None, "categories"), (None, "categories")]),
    ],
)
def test_a_label_column_is_read_as_a_whole(scale, verdicts, labels, expected, ciagent, rows):
    cells = zip("ab", verdicts.split(), labels.split(), strict=True)
    path = table("id,verdict,label", *map(",".join, cells))
    assert ciagent("import", path, "--scale", scale).code == 0
    assert rows("SELECT label, scale.kind FROM labels ORDER BY trace_id") == expected


def test_categories_and_their_pass_values(ciagent, rows):
    path = table("id,verdict,label", "a,None,minor", "b,MAJOR,major", "c,correct,none")
    assert ciagent("import", path, "--pass-values", "none,Minor").code == 0
    query = "SELECT j.category, verdict, label FROM judgments j JOIN labels USING (trace_id)"
    assert rows(f"{query} ORDER BY trace_id") == [
        ("none", "pass", "pass"),
        ("major", "fail", "fail"),
        ("correct", "fail", "pass"),
    ]


def test_pairs_keep_their_texts_and_both_orders(ciagent, rows):
    header = "id,question,answer_a,answer_b,swapped,verdict,label"
    path = table(header, "1,Q,X,Y,false,1,A", "1,Q,X,Y,true,b,A", "2,Q,V,W,,Tie,2.0")
    assert ciagent("import", path).code == 0
    assert rows("FROM pairs ORDER BY 1") == [("t:1", "X", "Y"), ("t:2", "V", "W")]
    assert rows("SELECT trace_id, swapped, repeat, category FROM judgments ORDER BY ALL") == [
        ("t:1", False, 1, "A"),
        ("t:1", True, 1, "B"),
        ("t:2", False, 1, "tie"),
    ]
    assert rows("SELECT category FROM labels ORDER BY trace_id") == [("A",), ("B",)]
    run = ciagent("import", table(header, "1,Q,Y,X,true,A,B"), "--format=json")
    assert (left_out_lines(run), rows("SELECT count(*) FROM judgments")) == ([2], [(3,)])


@pytest.mark.slow
def test_scales_and_pairs_survive_an_export(ciagent, sql):
    header = "id,answer_a,answer_b,criterion,swapped,verdict,label"
    pairs = table(header, "1,X,Y,c,0,A,A", "1,X,Y,c,1,B,A", "1,X,Y,d,1,B,B", name="p.csv")
    assert ciagent("import", pairs).code == 0
    assert ciagent("import", table("id,verdict,label", "a,2,3"), "--scale=1-5").code == 0
    assert ciagent("export", "out").code == 0
    for _ in range(2):
        assert ciagent("import", "out", "--store", "copy.duckdb").code == 0
    for view in ("judgments", "labels", "pairs"):
        query = f"FROM {view} ORDER BY ALL"
        assert sql(query, "--store", "copy.duckdb") == sql(query) != []


@pytest.mark.parametrize(
    "options",
    [
        ["--column=verdict=gpt", "--column=label=GPT"],
        ["--scale=5-1"],
        ["--scale=1-5", "--pass-at=7"],
        ["--scale=pairwise", "--pass-values=a"],
        ["--pass-at=1", "--pass-below=1"],
    ],
)
def test_options_that_make_no_sense_store_nothing(options, ciagent):
    run = ciagent("import", table("id,answer,gpt", "a,A,1"), *options)
    assert (run.code, Path(".ciagent").exists()) == (2, False)


def langfuse_score(name, value, number=1, **more):
    own = {"id": f"{name}-{number}", "name": name, "value": value, "traceId": Talk.trace_id}
    return own | {"source": "EVAL", "dataType": "NUMERIC", "timestamp": "2026-03-01"} | more


def test_a_declared_scale_covers_later_imports_and_only_fitting_scores(ciagent, rows):
    scores = [langfuse_score("stars", 4), langfuse_score("polite", 0, dataType="BOOLEAN")]
    path = write("t.json", langfuse(Talk(), scores))
    assert ciagent("import", path, "--scale=1-5", "--pass-at=4").code == 0
    later = write("later.jsonl", langfuse_score("stars", 1, 2), langfuse_score("stars", 9, 3))
    assert left_out_lines(ciagent("import", later, "--format=json")) == [2]
    assert rows("SELECT judge, verdict, scale.kind, scale.assumed FROM judgments ORDER BY ALL") == [
        ("polite", "fail", "binary", True),
        ("stars", "error", "graded", False),
        ("stars", "fail", "graded", False),
        ("stars", "pass", "graded", False),
    ]


def test_yes_follows_the_direction_and_pass_values_override_words(ciagent, rows):
    words = {"invented": ["yes", "no"], "accuracy": ["correct", "partly", "wrong"]}
    scores = [
        langfuse_score(name, 0, number, dataType="CATEGORICAL", stringValue=word)
        for name in words
        for number, word in enumerate(words[name])
    ]
    path = write("t.json", langfuse(Talk(), scores))
    assert ciagent("import", path).code == 0
    options = ["--pass-below=invented=0.5", "--pass-values=partly"]
    for given_options in (options, []):
        assert ciagent("import", path, *given_options).code == 0
        passing = rows("SELECT category FROM judgments WHERE verdict = 'pass' ORDER BY 1")
        assert passing == [("no",), ("partly",)]
        assert rows("SELECT count(*) FROM judgments WHERE verdict = 'fail'") == [(3,)]


def test_a_table_s_yes_follows_pass_below(ciagent, rows):
    command = ["import", table("id,toxic", "a,yes", "b,no"), "--column=verdict=toxic"]
    query = "SELECT verdict, scale.assumed FROM judgments ORDER BY trace_id"
    assert ciagent(*command).code == 0
    assert rows(query) == [("pass", True), ("fail", True)]
    assert ciagent(*command, "--pass-below=0.5").code == 0
    assert rows(query) == [("fail", False), ("pass", False)]


def test_an_upgrade_corrects_a_direction_that_came_from_part_of_a_word():
    with duckdb.connect() as db:
        migrate.apply_steps(db, 0, 1)
        for name in ("pharmacy_accuracy", "isToxic"):
            db.execute("INSERT INTO data.cutoffs VALUES (?, 0.5, true, true)", [name])
        migrate.apply_steps(db, 1, 2)
        inverted = db.sql("SELECT name FROM data.cutoffs WHERE lower_is_better").fetchall()
    assert inverted == [("isToxic",)]


def test_a_fault_s_name_gives_no_direction_where_tools_disagree(ciagent, rows):
    feedback = [
        {"id": key, "key": key, "score": True, "run_id": "r", "feedback_source": {"type": "model"}}
        for key in ("hallucination", "pharmacy_accuracy")
    ]
    path = write("f.jsonl", *feedback)
    assert "--pass-below hallucination=0.5" in ciagent("import", path).text
    query = "SELECT verdict, scale.assumed FROM judgments ORDER BY judge"
    assert rows(query) == [("error", False), ("pass", True)]
    assert ciagent("import", path, "--pass-at", "hallucination=0.5").code == 0
    assert rows(query) == [("pass", False), ("pass", True)]


def test_scores_and_labels_on_a_session_and_a_step_meet(ciagent, rows):
    on_session = langfuse_score("solved", 1, traceId=None, sessionId="s1")
    on_step = langfuse_score("fetch", 1, observationId="step")
    assert ciagent("import", write("t.jsonl", langfuse(Talk()), on_session, on_step)).code == 0
    sessions = table("session_id,label,reason", "s1,fail,gave up", name="s.csv")
    steps = table("trace_id,span_id,label", f"{Talk.trace_id},step,pass")
    assert ciagent("import", sessions, steps).code == 0
    query = (
        "SELECT judge, j.level, label, l.reason FROM judgments j JOIN labels l USING (subject_id)"
    )
    assert rows(f"{query} ORDER BY 1") == [
        ("fetch", "step", "pass", None),
        ("solved", "session", "fail", "gave up"),
    ]
    assert rows("SELECT count(*) FROM answers") == [(1,)]


def test_an_edited_annotation_wins_in_either_order(ciagent, rows):
    first = langfuse_score("right", 1, source="ANNOTATION", updatedAt="2026-03-01")
    edited = first | {"value": 0, "updatedAt": "2026-03-02"}
    for version in (first, edited, first):
        assert ciagent("import", write("s.json", version)).code == 0
    assert rows("SELECT label FROM labels") == [("fail",)]


def test_a_text_correction_is_a_reference(ciagent, rows):
    correction = langfuse_score(
        "output", 0, source="ANNOTATION", dataType="CORRECTION", stringValue="It is $7."
    )
    assert ciagent("import", write("t.json", langfuse(Talk(), [correction]))).code == 0
    assert rows("SELECT answer, reference FROM answers") == [(Talk.answer, "It is $7.")]
    assert rows("SELECT count(*) FROM labels") == [(0,)]


def test_a_table_attaches_context_to_stored_traces(ciagent, rows):
    assert ciagent("import", write("t.json", langfuse(Talk(), [langfuse_score("ok", 1)]))).code == 0
    assert ciagent("import", table("trace_id,context", f"{Talk.trace_id},The page.")).code == 0
    query = "SELECT answer, context, stale FROM answers JOIN judgments USING (trace_id)"
    assert rows(query) == [(Talk.answer, "The page.", False)]
