"""Our own experiment, from its recordings in fixtures/study."""

import shutil

import pandas
import yaml

from benchmarks.study.commands import audit, ciagent, stability
from ciagent import audit_judge

LARGE = "SmolLM2-1.7B"
HARMLESS = ("reference", "reformatted", "padded")


def figures(recordings):
    shutil.copytree(recordings / "kb", "kb")
    shutil.copy(recordings / "ciagent_spec.yaml", ".")
    ciagent("import", recordings / "traces.jsonl", recordings / "verdicts.csv")
    mined = ciagent("mine-checks", "--yes")
    answers = _answers(recordings)
    verdicts = pandas.read_csv(recordings / "verdicts.csv").rename(columns={"trace_id": "id"})
    checked = answers[answers.check.notna()]
    gate = answers.large.where(answers.check != "fail", "fail")
    graders = pandas.concat(
        [
            answers.merge(verdicts, on="id"),
            checked.assign(judge="checks", verdict=checked.check, repeat=1),
            answers.assign(judge="checks, then large", verdict=gate, repeat=1),
        ]
    )
    graders["cluster"] = graders.question
    planted = pandas.read_csv(recordings / "planted.csv")
    planted["label"] = planted.kind.isin(HARMLESS)
    attempts = answers.assign(case=answers.question, passed=answers.label == "pass")
    missed = answers[(answers.large == "pass") & (answers.label == "fail")]
    return {
        "mined": mined["summary"],
        "answers": {
            "all": len(answers),
            "wrong": int((answers.label == "fail").sum()),
            "close_calls": int((answers.close_call == "yes").sum()),
            "large_missed": len(missed),
            "large_missed_checked": int(missed.check.notna().sum()),
            "large_missed_caught": int((missed.check == "fail").sum()),
        },
        "check_mistakes": checked[checked.check != checked.label][
            ["question", "answer", "label", "close_call"]
        ].to_dict("records"),
        "graders": audit("graders", graders),
        "planted": audit("planted", planted.assign(tags=planted.kind, cluster=planted.question)),
        "runs": stability("runs", attempts[["case", "run", "passed", "answer"]]),
    }


def _answers(recordings):
    """One row for each answer: its run, its label, its check, and the larger judge's majority."""
    judged = audit_judge(store="store.duckdb", config="ciagent_spec.yaml", judge=LARGE, offline=True)
    runs = "row_number() OVER (PARTITION BY question ORDER BY started_at)"
    order = ciagent("sql", f"SELECT trace_id AS id, {runs} AS run FROM traces ORDER BY started_at")
    labels = pandas.read_csv(recordings / "labels.csv").rename(columns={"trace_id": "id"})
    graded = judged.answers()[["id", "question", "answer", "check", "verdict"]]
    answers = pandas.DataFrame(order).merge(graded, on="id").merge(labels, on="id")
    queries = yaml.safe_load((recordings / "ciagent_spec.yaml").read_text())["queries"]
    kinds = {query["query"]: query["tags"][0] for query in queries}
    return answers.rename(columns={"verdict": "large"}).assign(tags=answers.question.map(kinds))
