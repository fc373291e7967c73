"""Runs a job's steps as GitHub Actions would, each time in a fresh checkout.

Scripts run in bash. The cache and the artifacts are folders. Steps that download are skipped
unless `install` is set, and this Python's ciagent is used in their place.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml


@dataclass
class Job:
    workspace: Path
    values: dict
    failed: bool = False
    log: str = ""
    summary: str = ""
    artifacts: dict = field(default_factory=dict)

    def expand(self, text):
        return re.sub(r"\$\{\{ (.*?) }}", lambda found: self.values.get(found[1], ""), str(text))

    def should_run(self, condition):
        terms = condition.removeprefix("${{ ").removesuffix(" }}").split(" && ")
        if terms[0] in ("always()", "!cancelled()"):
            return all(map(self._holds, terms[1:]))
        return not self.failed and all(map(self._holds, filter(None, terms)))

    def _holds(self, term):
        if found := re.fullmatch(r"(\S+) ([=!])= '(.*)'", term):
            return (self.values.get(found[1], "") == found[3]) == (found[2] == "=")
        return bool(self.values.get(term))


class GitHub:
    def __init__(self, folder, repository, install=False, values=()):
        self.folder, self.repository = folder.resolve(), repository.resolve()
        self.install, self.values = install, dict(values)
        self.cache, self.runs = {}, 0

    def run_workflow(self):
        text = (self.repository / ".github/workflows/ciagent.yml").read_text()
        job = yaml.safe_load(text)["jobs"]["test"]
        return self._run(job["steps"], job["defaults"]["run"]["working-directory"], {}, {})

    def run_action(self, folder, inputs):
        action = yaml.safe_load((folder / "action.yml").read_text())
        given = {name: entry["default"] for name, entry in action["inputs"].items()} | inputs
        values = {f"inputs.{name}": value for name, value in given.items()}
        return self._run(action["runs"]["steps"], ".", values, {"GITHUB_ACTION_PATH": str(folder)})

    def _run(self, steps, working_folder, values, variables):
        self.runs += 1
        runner = self.folder / str(self.runs)
        ignored = shutil.ignore_patterns(".git", ".ciagent", ".venv", "__pycache__")
        shutil.copytree(self.repository, runner / "work", ignore=ignored)
        (temp := runner / "temp").mkdir()
        values |= {"runner.temp": str(temp), "github.run_id": str(self.runs)} | self.values
        job = Job(runner / "work", values)
        files = {name: runner / name for name in ("STEP_SUMMARY", "OUTPUT", "ENV", "PATH")}
        env = os.environ | variables | {f"GITHUB_{name}": str(p) for name, p in files.items()}
        env |= {"GITHUB_ACTIONS": "true", "GITHUB_RUN_ID": str(self.runs), "RUNNER_TEMP": str(temp)}
        if not self.install:
            env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
            values |= {"steps.install.outputs.python": sys.executable}
            values |= {"steps.install.outcome": "success"}
            steps = [step for step in steps if not step.get("name", "").startswith("Install")]
        for step in steps:
            if job.should_run(step.get("if", "")):
                if "uses" in step:
                    outputs = self._use(job, step)
                else:
                    outputs = self._script(job, step, working_folder, env, files)
                values |= {f"steps.{step.get('id')}.outputs.{k}": v for k, v in outputs.items()}
        return job

    def _script(self, job, step, working_folder, env, files):
        for file in files.values():
            file.write_text("")
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=job.workspace / job.expand(step.get("working-directory", working_folder)),
            env=env | {name: job.expand(value) for name, value in step.get("env", {}).items()},
            capture_output=True,
            text=True,
        )
        job.failed |= done.returncode != 0
        job.values[f"steps.{step.get('id')}.outcome"] = "failure" if done.returncode else "success"
        job.log += done.stdout + done.stderr
        job.summary += files["STEP_SUMMARY"].read_text()
        lines = {name: file.read_text().splitlines() for name, file in files.items()}
        env.update(line.split("=", 1) for line in lines["ENV"])
        env["PATH"] = os.pathsep.join([*reversed(lines["PATH"]), env["PATH"]])
        return dict(line.split("=", 1) for line in lines["OUTPUT"])

    def _use(self, job, step):
        given = {name: job.expand(value) for name, value in step.get("with", {}).items()}
        action, path = step["uses"].partition("@")[0], job.workspace / given.get("path", "")
        if action == "actions/cache/save" and path.exists():
            self.cache.setdefault(given["key"], path.read_bytes())
        elif action == "actions/cache/restore":
            for key in [key for key in self.cache if key.startswith(given["restore-keys"])][-1:]:
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(self.cache[key])
        elif action == "actions/upload-artifact" and any(path.glob("*")):
            job.artifacts[given["name"]] = path
            return {"artifact-id": "1"}
        return {"python-path": sys.executable} if action == "actions/setup-python" else {}
