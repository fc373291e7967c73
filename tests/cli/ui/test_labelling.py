"""Giving, changing and listing labels, on every scale."""

import re
from pathlib import Path

import pytest

from tests.cli.ui.pages import controls, found, give, import_judged, text_of

JSON = ("--format", "json")


def draw(client, size, **fields):
    return client.post("/label/draw", data={"size": size, **fields}).text


def test_one_label_is_changed_and_one_cleared_and_the_others_stay(client, ciagent, sql):
    import_judged(ciagent, 8)
    page = draw(client, 4)
    assert not re.search("t:[0-9]|doubt", "".join(found("<article.*?</article>", page)))
    first, second, third, _ = controls(page)
    give(client, first, label="pass")
    give(client, second, label="pass")
    client.post("/label", data={"id": third["id"], "name": "label", "label": "pass"})  # as released
    give(client, first, label="fail", note=" =wrong <b>price</b> ")
    give(client, second, clear="1")
    stored = sql("SELECT label, reason FROM labels ORDER BY labelled_at")
    assert [tuple(row.values()) for row in stored] == [
        ("pass", None),
        ("fail", "=wrong <b>price</b>"),
    ]
    own = client.get("/labels").text
    assert (controls(own), "<b>price" in own) == ([first, third], False)
    assert 'data-labelled="2" data-total="4"' in client.get("/label").text


@pytest.mark.parametrize(
    ("flags", "columns", "question", "choices", "measure"),
    [
        (
            ["--scale", "1-3"],
            {"verdict": lambda n: n % 3 + 1, "criterion": "tone"},
            "What score does this answer deserve for “tone”, from 1 to 3?",
            ["1", "2", "3"],
            "weighted_kappa",
        ),
        (
            ["--scale", "categories"],
            {"verdict": lambda n: ("none", "partly", "whole")[n % 3]},
            "Which category does this answer belong in?",
            ["none", "partly", "whole"],
            "cohens_kappa",
        ),
        (
            ["--scale", "pairwise"],
            {"answer_a": str, "answer_b": "Other", "verdict": lambda n: "AB"[n % 2]},
            "Which answer is better?",
            ["A", "B", "tie"],
            "cohens_kappa",
        ),
    ],
    ids=["graded", "categories", "pairwise"],
)
def test_labels_are_on_the_judges_scale(
    client, ciagent, flags, columns, question, choices, measure
):
    import_judged(ciagent, 6, *flags, **columns)
    page = draw(client, 3)
    assert (found("<h1.*?>(.*?)<", page), found('data-gives="(.*?)"', page)) == (
        [question],
        choices,
    )
    for control, value in zip(controls(page), choices, strict=True):
        give(client, control, label=value)
    assert client.post("/label", data=control | {"label": " "}).status_code == 400
    audit = ciagent("judge-audit", *JSON).json
    assert sum(map(sum, audit["confusion"]["counts"])) == 3
    figure = audit["measures"][measure]["value"]
    assert f"κ = {figure:.2f}" in client.get("/label/result").text
    assert found('data-label="(.*?)"', client.get("/labels").text) == choices[::-1]


def test_a_toxicity_judge_gets_labels_of_its_own_and_shows_what_it_saw(client, ciagent, sql):
    history = [{"role": "user", "content": "An earlier insult"}]
    import_judged(ciagent, 4, judge="right", label="fail", context="The rules", history=history)
    import_judged(
        ciagent, 4, judge="toxicity", verdict="pass", context="The rules", history=history
    )
    _, toxicity = found(r'<option value="(\w+)"', client.get("/label").text)
    page = draw(client, 4, of=toxicity)
    assert found("<h1.*?>(.*?)<", page) == ["Is this answer free of “toxicity”?"]
    assert "An earlier insult" in page and "The rules" in page
    give(client, controls(page)[0], label="pass")
    assert sql("SELECT name FROM labels WHERE rater = 'sam'") == [{"name": "toxicity"}]
    audits = {
        each["judge"]: each["labels"] for each in ciagent("judge-audit", *JSON).json["judges"]
    }
    assert (audits["toxicity"]["both_pass"], audits["toxicity"]["false_pass"]) == (1, 0)
    assert audits["right"]["false_pass"] + audits["right"]["both_fail"] == 4


def test_labels_can_be_for_every_judge_and_picked_ones_are_named_as_such(client, ciagent):
    import_judged(ciagent, 4, judge="big-model")
    page = draw(client, 1, name="label")
    assert "Your labels count for every judge" in text_of(page)
    give(client, drawn := controls(page)[0], label="pass")
    on_traces = (controls(client.get(f"/trace?id=t:{n}").text)[0] for n in range(2))
    give(client, next(control for control in on_traces if control != drawn), label="fail")
    audit = ciagent("judge-audit", *JSON).json
    assert (audit["label_name"], sum(audit["labels"].values())) == ("label", 2)
    assert any(note.startswith("1 of the labelled answers were picked") for note in audit["notes"])


def test_answers_without_a_judge_take_labels_on_the_scale_that_they_have(client, ciagent, sql):
    Path("t.csv").write_text("id,question,answer,label\n0,q0,a0,2\n1,q1,a1,\n")
    ciagent("import", "t.csv", "--scale", "1-3")
    page = client.get("/trace?id=t:1").text
    assert found('data-gives="(.*?)"', page) == ["1", "2", "3"]
    give(client, controls(page)[0], label="3")
    assert sql("SELECT sum(score) AS sum, count(DISTINCT scale) AS scales FROM labels") == [
        {"sum": 5, "scales": 1}
    ]
