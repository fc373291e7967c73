"""What users stored with a release opens in every later one. Never edit `fixtures/format-1`."""

import gzip
import hashlib
from pathlib import Path

import pytest

from ciagent.store import migrate

STORED = Path(__file__).parents[2] / "fixtures" / "format-1"
ROWS = {"traces": 68, "judgments": 184, "labels": 31, "probes": 26, "facts": 17}
ROWS |= {"runs": 2, "cases": 13, "attempts": 35, "outcomes": 65}
RELEASED_STEPS = {"001_initial": "45925e2d79243826"}


@pytest.mark.parametrize("way", ["store", "export in place", "export imported"])
def test_version_1_opens_whole(way, ciagent, sql):
    store = ("--store", STORED / "export" if way == "export in place" else "old.duckdb")
    if way == "store":
        Path("old.duckdb").write_bytes(gzip.decompress((STORED / "store.duckdb.gz").read_bytes()))
    elif way == "export imported":
        assert ciagent("import", STORED / "export", *store).code == 0
    counts = ", ".join(f"(SELECT count(*) FROM {view}) AS {view}" for view in ROWS)
    assert sql(f"SELECT {counts}", *store) == [ROWS]
    judge = ("--judge", "SmolLM2-1.7B-Instruct", "--offline", "--format", "json")
    assert list(ciagent("judge-audit", *judge, *store).json["labels"].values()) == [17, 9, 3, 2]
    assert "Gave in" in ciagent("report", "--format", "console", *store).text


def test_no_released_migration_was_edited():
    for name, digest in RELEASED_STEPS.items():
        files = sorted((Path(migrate.__file__).parent / "migrations" / name).glob("*.sql"))
        text = "".join(file.read_text(encoding="utf-8") for file in files)
        assert hashlib.sha256(text.encode()).hexdigest()[:16] == digest, "add a step instead"
