"""A full disk, a damaged store, a closed pipe and a kill each lose nothing and are explained."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas
import pytest

from ciagent.core.errors import CiagentError
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.files.yaml import read_yaml
from ciagent.store import Store
from ciagent.store.export import export_store

COMMAND = [sys.executable, "-m", "ciagent"]
STORE = Path(".ciagent/store.duckdb")


@pytest.fixture
def answers(ciagent, monkeypatch):
    monkeypatch.delenv("CIAGENT_DEBUG")
    Path("a.csv").write_text("question,answer\n" + "".join(f"q{n},a{n}\n" for n in range(50)))
    assert ciagent("import", "a.csv").code == 0


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_store_keeps_its_rows(answers, sql):
    rows = "".join(f"q{n},{os.urandom(2000).hex()}\n" for n in range(3000))
    Path("b.csv").write_text("question,answer\n" + rows)
    for limit in (10_000, 13_000_000):  # reached by the temporary files, and then by the store
        run = subprocess.run(
            [*COMMAND, "import", "b.csv"],
            preexec_fn=lambda limit=limit: resource.setrlimit(
                resource.RLIMIT_FSIZE, (limit, limit)
            ),
            capture_output=True,
            text=True,
        )
        assert (run.returncode, "space" in run.stderr, "bug" in run.stderr) == (2, True, False)
        assert len(sql("FROM traces")) == 50


@pytest.mark.parametrize("damage", ["overwritten", "cut off"])
def test_a_damaged_store_is_named(answers, ciagent, damage):
    content = STORE.read_bytes()
    rest = b"\x07" * (len(content) - 20_000) if damage == "overwritten" else b""
    STORE.write_bytes(content[:20_000] + rest)
    for words in (("sql", "FROM traces"), ("import", "a.csv")):
        run = ciagent(*words, "--format", "json")
        assert (run.code, run.json["error"]["file"]) == (2, str(STORE))
        assert run.json["error"]["cause"].startswith("the store is damaged")


@pytest.mark.slow
@pytest.mark.parametrize(("query", "code"), [("FROM range(50000)", 0), ("SELEC", 2)])
def test_a_closed_pipe_does_not_change_the_exit_code(answers, query, code):
    reader, writer = os.pipe()
    os.close(reader)
    words = ["sql", query, "--format", "json"]
    assert subprocess.run([*COMMAND, *words], stdout=writer, stderr=writer).returncode == code
    os.close(writer)


def test_the_temporary_files_of_a_killed_command_are_removed_by_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = (
        "from ciagent.core.files.scratch import scratch_folder\n"
        "with scratch_folder() as folder: print(folder, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as other:
        theirs = Path(other.stdout.readline().strip())
        with scratch_folder():
            assert theirs.is_dir()
        other.kill()
    with scratch_folder():
        pass
    assert list(tmp_path.iterdir()) == []


def test_the_spill_folder_of_a_killed_command_is_removed_by_the_next_write(answers):
    spill, other = (STORE.with_name(f"store.duckdb.tmp-{end}") for end in ("4242", "1-mine"))
    spill.mkdir()
    other.mkdir()
    with Store().write():
        assert (spill.exists(), other.exists()) == (False, True)


@pytest.mark.slow
def test_exports_at_once_leave_each_row_once(answers):
    exports = [subprocess.Popen([*COMMAND, "export", "out"]) for _ in range(3)]
    assert [export.wait() for export in exports] == [0, 0, 0]
    assert len(pandas.read_parquet("out/traces")) == 50


def test_an_export_to_a_url_is_refused_while_another_holds_it(answers, tmp_path):
    url = (tmp_path / "out").as_uri()
    export_store(Store(), url)
    Path("out/.ciagent-export.lock").touch()
    with pytest.raises(CiagentError, match="another command"):
        export_store(Store(), url)
    export_store(Store(), url, force=True)
    assert export_store(Store(), url).rows["traces"] == 50


@pytest.mark.parametrize(
    ("value", "aliases"), [("x", 2000), ("x" * 20_000, 10)], ids=["many", "long"]
)
def test_aliases_may_add_only_so_much(value, aliases):
    Path("a.yaml").write_text(f"a: &a {value}\nb: [{'*a, ' * aliases}]")
    assert len(read_yaml(Path("a.yaml")).data["b"]) == aliases
    with pytest.raises(CiagentError, match="repeated values"):
        read_yaml(Path("a.yaml"), max_repeats=1000)
