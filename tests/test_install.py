"""What is committed, installed as a user would, runs the demo from an empty folder."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def pip(*args):
    # Dependencies and the build backend are this environment's, so no index is needed.
    offline = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation")
    subprocess.run([sys.executable, "-m", "pip", *args, *offline], check=True)


@pytest.mark.parametrize("way", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_runs_the_demo(way):
    if way == "wheel":
        pip("wheel", ROOT)
        [package] = Path().glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this copy of the source is not a git checkout")
    pip("install", package, "--target", "site")
    Path("empty").mkdir()
    # -S leaves out the editable install, which would hide a file missing from the package.
    paths = os.pathsep.join([str(Path("site").absolute()), sysconfig.get_path("purelib")])

    def ciagent(*words):
        command = [sys.executable, "-S", "../site/bin/ciagent", *words]
        env = os.environ | {"PYTHONPATH": paths}
        return subprocess.check_output(command, cwd="empty", env=env, text=True)

    assert "held-out answers" in ciagent("demo")
    assert "shop/agent.py" in ciagent("init", "--example", "shop")
