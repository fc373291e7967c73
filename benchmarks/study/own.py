"""Our own experiment, from its recordings in fixtures/study."""

import shutil

import pandas
import yaml

from benchmarks.study.commands import audit, ciagent, stability
from ciagent import audit_judge

JUDGES = ("SmolLM2-360M", "SmolLM2-1.7B")
HARMLESS = ("reference", "reformatted", "padded")


def figures(recordings):
    shutil.copytree(recordings / "kb", "kb")
    shutil.copy(recordings / "ciagent_spec.yaml", ".")
    ciagent("import", recordings / "traces.jsonl", recordings / "verdicts.csv")
    mined = ciagent("mine-checks", "--yes")
    answers = _answers(recordings)
    verdicts = pandas.read_csv(recordings / "verdicts.csv").rename(columns={"trace_id": "id"})
    checked = answers[answers.check.notna()]
    graders = pandas.concat(
        [
            answers.merge(verdicts, on="id"),
            checked.assign(judge="checks", verdict=checked.check, repeat=1),
        ]
    )
    graders["cluster"] = graders.question
    planted = pandas.read_csv(recordings / "planted.csv")
    planted["label"] = planted.kind.isin(HARMLESS)
    attempts = answers.assign(case=answers.question, passed=answers.label == "pass")
    return {
        "mined": mined["summary"],
        "answers": {
            "all": len(answers),
            "wrong": int((answers.label == "fail").sum()),
            "close_calls": int((answers.close_call == "yes").sum()),
            "wrong_unchecked": int(((answers.label == "fail") & answers.check.isna()).sum()),
        },
        "false_passes": {judge: _false_passes(answers, judge) for judge in JUDGES},
        "check_mistakes": checked[checked.check != checked.label][
            ["question", "answer", "label", "close_call"]
        ].to_dict("records"),
        "graders": audit("graders", graders),
        "planted": audit("planted", planted.assign(tags=planted.kind, cluster=planted.question)),
        "runs": stability("runs", attempts[["case", "run", "passed", "answer"]]),
    }


def _false_passes(answers, judge):
    missed = answers[(answers[judge] == "pass") & (answers.label == "fail")]
    return {"total": len(missed), "count": int((missed.check == "fail").sum())}


def _answers(recordings):
    """One row for each answer: its run, its label, its check, and each judge's majority."""
    runs = "row_number() OVER (PARTITION BY question ORDER BY started_at)"
    query = (
        f"SELECT trace_id AS id, question, answer, {runs} AS run FROM traces ORDER BY started_at"
    )
    judged = audit_judge(store="store.duckdb", config="ciagent_spec.yaml", offline=True).answers()
    labels = pandas.read_csv(recordings / "labels.csv").rename(columns={"trace_id": "id"})
    answers = (
        pandas.DataFrame(ciagent("sql", query))
        .merge(judged[["id", "check"]].drop_duplicates(), on="id")
        .merge(judged.pivot(index="id", columns="judge", values="verdict"), on="id")
        .merge(labels, on="id")
    )
    queries = yaml.safe_load((recordings / "ciagent_spec.yaml").read_text())["queries"]
    return answers.assign(tags=answers.question.map({q["query"]: q["tags"][0] for q in queries}))
