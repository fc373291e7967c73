"""Aligns a model on NQ301, split by question. The labels are those of Kamalloo et al. (2023).

CIAGENT_CORPUS=... OPENAI_BASE_URL=... python -m benchmarks.align.nq301 openai:MODEL FOLDER

The calls are stored in FOLDER, so an interrupted run continues where it stopped.
"""

import os
import subprocess
import sys
from pathlib import Path

import pandas

RUBRIC = "A candidate is correct if it gives the same answer as the reference."
PROMPT = """{rubric}

Question: {question}
Reference: {reference}
Candidate: {answer}

Is the candidate correct? Reply with one word, Yes or No.
"""
LABELS = 110


def main(judge, folder):
    source = Path(os.environ["CIAGENT_CORPUS"], "judged", "nq301_answers.jsonl")
    rows = pandas.read_json(source, lines=True, dtype={"answer": str})
    rows = rows.assign(
        cluster=rows.question_id, reference=rows.gold_answers.str.join(" / "), label=rows.human
    )
    folder.mkdir(parents=True, exist_ok=True)
    columns = ["id", "cluster", "question", "reference", "answer", "label"]
    rows[columns].to_csv(folder / "nq301.csv", index=False)
    (folder / "prompt.txt").write_text(PROMPT)
    ciagent = [sys.executable, "-m", "ciagent"]
    subprocess.run([*ciagent, "import", "nq301.csv"], cwd=folder, check=True)
    flags = ["--judge", judge, "--rubric", RUBRIC, "--prompt-file", "prompt.txt", "--yes"]
    flags += ["--sample", str(LABELS), "--max-tokens", "80", "--timeout", "600", "--workers", "1"]
    return subprocess.run([*ciagent, "judge-align", *flags], cwd=folder, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
