"""Every `sh` block in the docs runs, in order, on a copy of the demo's files."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ciagent.cli.main import SECTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# A failed gate is a result. The set-up commands are run by test_install.py and by .ci/run.
PRELUDE = """
set -eo pipefail
ciagent() { "$PYTHON" -m ciagent "$@" || test $? = 1; }
make() { grep -q "^$1:" "$ROOT/Makefile"; }
uvx() { test "$*" = "--from git+$REPOSITORY ciagent demo"; }
pip() { test "$*" = "install ." -o "$*" = "install .[openai]"; }
uv() { test "$*" = "tool install .[ui,openai]"; }
pytest() { "$PYTHON" -m pytest "$@"; }
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    command = [sys.executable, "-m", "ciagent", "demo", "--dir", folder]
    return folder, subprocess.check_output(command, text=True, env={"COLUMNS": "100"})


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(p, id=p.name, marks=[pytest.mark.slow] if p.parent.name == "reference" else [])
        for p in PAGES
        if blocks(p, "sh")
    ],
)
def test_the_commands_run(page, shop, ciagent):
    # The README and the guide are for a user with no spec and no store.
    is_reference = page.parent.name == "reference"
    left_out = [".ciagent"] + ["ciagent_spec.yaml"] * (not is_reference)
    shutil.copytree(shop[0], ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns(*left_out))
    if is_reference:
        assert ciagent("import", "traces.jsonl", "verdicts.csv").code == 0
        assert ciagent("mine-checks", "--yes").code == 0
    run_script(PRELUDE + "\n".join(blocks(page, "sh")))


def test_the_readme_leads_from_one_export_and_some_documents_to_a_finding(shop):
    shutil.copy(shop[0] / "traces.jsonl", ".")
    shutil.copytree(shop[0] / "kb", "kb")
    strict = 'ciagent() { "$PYTHON" -m ciagent "$@"; }\n'
    printed = run_script(PRELUDE + strict + "".join(blocks(PAGES[0], "sh")[:2]))
    assert missing_lines(blocks(PAGES[0], "console")[0], printed) == []


def missing_lines(shown, printed):
    printed = " ".join(printed.split())
    return [line for line in shown.splitlines() if " ".join(line.split()) not in printed]


def run_script(script):
    run = subprocess.run(
        ["bash", "-c", script],
        env=os.environ | {"PYTHON": sys.executable, "ROOT": str(ROOT)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (run.returncode, "Traceback" in run.stderr) == (0, False), run.stdout + run.stderr
    return run.stdout


def test_the_python_example_runs(shop, capsys):
    shutil.copytree(shop[0], ".", dirs_exist_ok=True)
    exec(blocks(ROOT / "docs" / "reference" / "python.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("UNRELIABLE")


def test_the_readme_shows_what_the_demo_prints(shop):
    assert missing_lines(blocks(PAGES[0], "console")[1], shop[1]) == []


def test_the_references_are_current():
    # In a fresh process, since click remembers how each command's help was first asked for.
    script = "import json, docs.generate as g; print(json.dumps(g.pages()))"
    pages = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))
    for name, text in pages.items():
        assert (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8") == text, (
            "run `make generated`"
        )


def test_the_spec_in_the_manual_loads():
    from ciagent.core.spec.load import load_spec_file

    Path("spec.yaml").write_text(blocks(ROOT / "docs" / "reference" / "spec.md", "yaml")[0])
    assert load_spec_file(Path("spec.yaml")).spec.queries[0].correctness.facts[0].value == "$6.50"


def test_links_lead_somewhere_and_every_command_and_page_is_named():
    for page in {*PAGES, *ROOT.glob("*.md")}:
        links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
        for name, anchor in links:
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"
    readme = PAGES[0].read_text(encoding="utf-8")
    commands = [f"ciagent {name}" for section in SECTIONS.values() for name in section]
    assert [name for name in (*commands, *(p.name for p in PAGES[1:])) if name not in readme] == []
