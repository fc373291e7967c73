"""The published data sets, read from clones of their publishers' repositories."""

import csv
import json

import pandas

from benchmarks.study.commands import audit, stability

REPOSITORIES = ("OpenQA-eval", "LLMBar", "tau-bench")


def figures(clones):
    return nq301(clones / "OpenQA-eval") | {
        "llmbar": audit("llmbar", llmbar(clones / "LLMBar")),
        "tau": stability("tau", tau(clones / "tau-bench")),
    }


def nq301(clone):
    def read(name):
        with (clone / f"data/NQ301_{name}.tsv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file, delimiter="\t"))[1:]

    rows = []
    files = zip(read("human"), read("gpt-4"), read("text-davinci-003"), strict=True)
    for number, (human, gpt4, davinci) in enumerate(files):
        cluster, question, answer, label, first, second = human[:6]
        row = {"id": number, "cluster": cluster, "question": question, "answer": answer}
        row |= {"label": label, "first": first, "second": second}
        # One of GPT-4's rows is about another answer, and davinci's file lacks a tab.
        is_same = gpt4[2].strip().casefold() == answer.strip().casefold()
        rows.append(row | {"judge": "GPT-4", "verdict": gpt4[3] if is_same else ""})
        rows.append(row | {"judge": "text-davinci-003", "verdict": davinci[2]})
    frame = pandas.DataFrame(rows)
    person = frame[frame.judge == "GPT-4"].assign(judge="second annotator")
    against_one = pandas.concat([frame, person.assign(verdict=person.second)])
    return {
        "nq301": audit("nq301", frame),
        "nq301_against_one": audit("nq301-one", against_one.assign(label=against_one["first"])),
    }


def llmbar(clone):
    """Three of its runs begin with the same call, which makes them repeats."""
    rows = []
    for subset in ("Natural", "Adversarial/Neighbor"):
        for judge in ("GPT-4", "ChatGPT"):
            for repeat, run in enumerate(("CoT", "Swap", "Swap_CoT"), 1):
                path = clone / f"Dataset/LLMBar/{subset}/evaluators/{judge}/{run}/result.json"
                for number, pair in enumerate(json.loads(path.read_bytes())):
                    for order in ("swap = False", "swap = True"):
                        winner = pair["results"][0][order]["winner"]
                        rows.append(
                            {
                                "id": f"{subset} {number} {order}",
                                "cluster": f"{subset} {number}",
                                "judge": judge,
                                "repeat": repeat,
                                "verdict": {"1": "pass", "2": "fail"}.get(str(winner), ""),
                            }
                        )
    return pandas.DataFrame(rows)


def tau(clone):
    trials = json.loads((clone / "historical_trajectories/gpt-4o-airline.json").read_bytes())
    return pandas.DataFrame(
        {"case": trial["task_id"], "run": trial["trial"], "passed": trial["reward"] == 1}
        for trial in trials
    )
