"""ciagent's commands, run in this process and in the working folder."""

import json
import shlex
import sys

from click.testing import CliRunner

from ciagent.cli.main import cli


def ciagent(*words):
    words = [*map(str, words), "--store", "store.duckdb", "--format", "json"]
    print("$ ciagent", shlex.join(words), file=sys.stderr)
    run = CliRunner().invoke(cli, words, catch_exceptions=False)
    # For an audit, 1 is a finding. For an import it means that rows were left out.
    if run.exit_code not in ((0, 1) if words[0] == "judge-audit" else (0,)):
        raise SystemExit(run.output)
    return json.loads(run.stdout)


def imported(name, frame):
    frame.to_parquet(f"{name}.parquet")
    ciagent("import", f"{name}.parquet")
    return name


def audit(name, frame):
    """Each judge's figures, and under `by_tag` those of each tag."""
    more = ["--by", "tag"] if "tags" in frame else []
    found = ciagent("judge-audit", "--offline", "--dataset", imported(name, frame), *more)
    return {
        judge["judge"]: _figures(judge["measures"])
        | {"verdict": judge["verdict"], "errors": judge["judge_errors"]}
        | {"by_tag": {g["name"]: _figures(g["measures"]) for g in judge["groups"]}}
        for judge in found["judges"] or [found]
    }


def _figures(measures):
    names = {
        "wrong_passed": "false_pass_rate",
        "right_failed": "false_fail_rate",
        "passes_wrong": "wrong_share_of_passes",
        "flips": "flip_rate",
        "kappa": "cohens_kappa",
    }
    return {
        name: {key: measures[measure].get(key) for key in ("value", "interval", "count", "total")}
        for name, measure in names.items()
        if measures.get(measure, {}).get("value") is not None
    }


def stability(name, frame):
    found = ciagent("stability", "--dataset", imported(name, frame))
    grid = frame.pivot(index="case", columns="run", values="passed")
    histories = ["".join("01"[passed] for passed in row) for row in grid.to_numpy().tolist()]
    kept = {key: found[key] for key in ("per_run_scores", "flipped", "pass_pow_k")}
    return kept | {"histories": sorted(histories, key=lambda h: (-h.count("1"), h))}
