import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ciagent.run.stored import load_run, stored_runs
from ciagent.store import Store
from ciagent.workflows.rehearse.stored_records import rehearsal_of
from tests.workflows.rehearse.conftest import RETURNS, SHORTER, contents

ONCE = ("--runs", 1)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.slow
def test_after_kill_9_the_live_folder_is_as_it_was_and_the_sweep_resumes(
    live, provider, tmp_path, monkeypatch
):
    monkeypatch.setenv("SIGNAL", str(signal := tmp_path / "signal"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    signal.touch()
    live.profile("untidy")
    live.scenario("first")
    live.scenario("second", [SHORTER, {"delete": {"file": "kb/shipping.md"}}], ask="Now hang.")
    Path("rehearsal.yaml").rename("eu.yaml")
    before = contents(".")
    command = ["-P", "-m", "ciagent", "rehearse", "-p", "eu.yaml", "-n", "1", "-w", "1"]
    with subprocess.Popen([sys.executable, *command]) as sweep:
        try:
            wait_for(lambda: signal.read_text() or sweep.poll() is not None)
        finally:
            sweep.kill()
    assert contents(".") == before
    wait_for(lambda: not is_running(signal.read_text()))
    signal.unlink()
    store = Store(None)
    killed = rehearsal_of(store, load_run(store, stored_runs(store)[-1])).report
    assert (killed.complete, killed.status, killed.live.checksum_after) == (False, "error", None)

    live.write("kb/new.md", "New.")
    assert "the live files have changed since" in live.rehearse("--resume").text
    Path("kb/new.md").unlink()
    code, report = live.report("--resume")
    assert (code, report["summary"]["passed"], len(provider.requests)) == (0, 2, 3)
    assert contents(".") == before
    assert list((tmp_path / "tmp").iterdir()) == []


def test_neither_a_change_nor_an_agent_reaches_out_by_a_link(live, tmp_path):
    outside = tmp_path / "outside"
    live.write(outside / "pages/returns.md", RETURNS)
    live.write(outside / "shipping.md", "Shipping takes 30 days.\n")
    live.write(outside / "hard.md", "Repairs take 30 days.\n")
    Path("kb/returns.md").unlink()
    Path("kb/shipping.md").unlink()
    Path("kb/shipping.md").symlink_to(outside / "shipping.md")
    Path("kb/more").symlink_to("../../outside/pages")
    Path("kb/alias.md").symlink_to(Path("kb/shipping.md").absolute())
    Path("kb/gone.md").symlink_to("more/returns.md")
    os.link(outside / "hard.md", "kb/hard.md")
    live.profile("untidy")
    changes = [
        {"rename": {"old": "30 days", "new": "14 days"}},
        {"write": {"file": "kb/more/new.md", "text": "New."}},
        {"delete": {"file": "kb/more/returns.md"}},
    ]
    live.scenario(changes=changes, must_not_contain="30 days", must_cite="alias.md")
    before = contents(tmp_path)
    assert live.rehearse(*ONCE).code == 0
    assert contents(tmp_path) == before


@pytest.mark.parametrize("path", ["../x.md", "kb/../../x.md", "{tmp}/x.md", "~/x.md", "..\\x.md"])
def test_a_path_out_of_the_copy_is_refused(live, tmp_path, path):
    live.scenario(changes=[{"write": {"file": path.format(tmp=tmp_path), "text": "x"}}])
    run = live.rehearse("--dry-run")
    assert (run.code, "lies outside the copy" in run.text) == (2, True)


def test_an_agent_that_goes_to_the_live_folder_is_stopped_or_found_out(live):
    live.profile("absolute")
    live.scenario("reads")
    live.scenario("shells", changes=[], ask="Use a shell.", must_contain="30 days")
    live.scenario("writes", ask="Now write.")
    code, report = live.report(*ONCE)
    reads, _, writes = (each["questions"][0]["attempts"][0] for each in report["scenarios"])
    assert "read the live kb/returns.md" in reads["error"]["message"]
    assert "tried to write to the live notes.txt" in writes["error"]["message"]
    assert (code, Path("notes.txt").exists()) == (2, False)
    # Another program cannot be stopped, but the checksum shows what it did.
    assert report["live"]["changed"] == ["kb/shipping.md"]
    assert report["live"]["checksum_before"] != report["live"]["checksum_after"]
