import inspect
from pathlib import Path

import jsonschema
import msgspec
import pandas
import pytest

from ciagent import CiagentError
from ciagent.api.audit import audit_judge
from ciagent.audit.result import AuditReport

FRAME = pandas.DataFrame(
    {
        "Question": ["a", "b", "c", "d"],
        "answer": ["$1", "$2", "no idea", "$4"],
        "score": [0.9, 0.8, 0.1, None],
        "human": [True, False, False, None],
    },
    index=pandas.Index(list("wxyz"), name="id"),
)
COLUMNS = {"verdict": "score", "label": "human"}


def test_frames_in_and_out():
    audit = audit_judge(FRAME, columns=COLUMNS, pass_at=0.5, by="tag")
    assert audit.report.judge_errors == 1 and not list(Path().iterdir())
    answers = audit.answers().set_index("question").astype(object).fillna("-")
    assert answers.loc[list("abcd"), "verdict"].tolist() == ["pass", "pass", "fail", "-"]
    assert answers.loc["b", ["id", "label", "errors"]].tolist() == ["frame:x", "fail", 0]
    measures = audit.measures().set_index("measure")
    assert measures.loc["false_pass_rate", ["value", "count", "total"]].tolist() == [0.5, 1, 2]
    assert measures.loc["flip_rate", "value"] is pandas.NA
    jsonschema.validate(audit.to_json(), msgspec.json.schema(AuditReport))


@pytest.mark.slow
def test_a_frame_gives_what_its_file_gives(audit, ciagent):
    FRAME.to_csv("frame.csv")
    ciagent(
        "import", "frame.csv", "--column=verdict=score", "--column=label=human", "--pass-at=0.5"
    )
    expected = audit()
    del expected["exit"]
    assert audit_judge(FRAME, columns=COLUMNS, pass_at=0.5).to_json() == expected
    assert audit_judge().to_json() == expected


def test_functions_as_judges():
    def strict(case):
        return case.answer == "$1"

    audit = audit_judge(FRAME, columns={"label": "human"}, judge=[strict, lambda case: True])
    agreement = audit.measures().query("measure == 'label_agreement'").set_index("judge").value
    assert agreement.to_dict() == pytest.approx({"strict": 1, "<lambda>": 1 / 3})
    assert len(audit.answers()) == 8


@pytest.mark.slow
def test_a_store_keeps_what_was_paid_for(server):
    options = {"judge": "openai:m", "rubric": "Is right", "repeats": 1, "store": "kept.duckdb"}
    audit_judge(FRAME, **options)
    edited = audit_judge(FRAME.replace("no idea", "$3"), **options)
    assert (len(server.calls), edited.report.answers_judged) == (5, 4)


@pytest.mark.parametrize(
    ("frame", "options", "error"),
    [
        (FRAME, {"columns": {"lable": "human"}}, "Did you mean 'label'"),
        (FRAME, {"columns": COLUMNS}, "is a score"),
        (FRAME.assign(label=["pass", "hm", "", ""]), {}, "row x: the label 'hm'"),
        (FRAME[:0], {}, "empty"),
        ([{"answer": "a"}], {}, "pandas DataFrame"),
        (FRAME, {"repeats": 0}, "repeats is 0"),
    ],
)
def test_a_bad_frame_is_refused(frame, options, error):
    with pytest.raises(CiagentError, match=error):
        audit_judge(frame, **options)


def test_every_option_of_the_command_is_an_argument():
    from ciagent.cli.commands.judge_audit import command

    flags = {option.opts[0][2:].replace("-", "_") for option in command.params}
    assert flags - set(inspect.signature(audit_judge).parameters) == {"format", "open", "yes"}


def test_a_graded_frame_and_its_display_in_a_notebook():
    frame = pandas.DataFrame({"verdict": [1, 3, 5], "label": [1, 2, 5], "criterion": "<b>"})
    audit = audit_judge(frame, scale="1-5", require="trustworthy")
    assert audit.measures().set_index("measure").loc["mae", "value"] == pytest.approx(1 / 3)
    assert sorted(audit.answers()["rating"]) == [1, 3, 5] and audit.exit_code == 1
    assert "INCONCLUSIVE" in audit._repr_html_() and "(&lt;b&gt;)" in audit._repr_html_()
    with pytest.raises(CiagentError, match="row 2"):
        audit_judge(frame, scale="1-4")
