"""What users stored with a release opens in every later one. Never edit `fixtures/format-*`."""

import gzip
import hashlib
from pathlib import Path

import pytest

from ciagent.store import migrate

FIXTURES = Path(__file__).parents[2] / "fixtures"
WAYS = ["store", "export in place", "export imported"]
ROWS = {"traces": 68, "judgments": 184, "labels": 31, "probes": 26, "facts": 17}
ROWS |= {"runs": 2, "cases": 13, "attempts": 35, "outcomes": 65}
ROWS_2 = {"traces": 292, "judgments": 463, "labels": 232, "pairs": 1, "risk": 31}
ROWS_2 |= {"audits": 3, "alignments": 2, "draws": 220, "probes": 81, "facts": 17}
ROWS_2 |= {"runs": 2, "cases": 14, "attempts": 36, "outcomes": 69}
RELEASED_STEPS = {"001_initial": "45925e2d79243826", "002_scales_and_history": "dae321c2835bab5d"}


def opened(version, way, ciagent):
    """Returns the flag that names a copy of that version's store."""
    stored = FIXTURES / f"format-{version}"
    store = ("--store", stored / "export" if way == "export in place" else "old.duckdb")
    if way == "store":
        Path("old.duckdb").write_bytes(gzip.decompress((stored / "store.duckdb.gz").read_bytes()))
    elif way == "export imported":
        assert ciagent("import", stored / "export", *store).code == 0
    return store


def counting(views):
    return "SELECT " + ", ".join(f"(SELECT count(*) FROM {view}) AS {view}" for view in views)


@pytest.mark.parametrize("way", WAYS)
def test_version_1_opens_whole(way, ciagent, sql):
    store = opened(1, way, ciagent)
    assert sql(counting(ROWS), *store) == [ROWS]
    judge = ("--judge", "SmolLM2-1.7B-Instruct", "--offline", "--format", "json")
    assert list(ciagent("judge-audit", *judge, *store).json["labels"].values()) == [17, 9, 3, 2]
    assert "Gave in" in ciagent("report", "--format", "console", *store).text


@pytest.mark.parametrize("way", WAYS)
def test_version_2_opens_whole(way, ciagent, sql):
    store = opened(2, way, ciagent)
    assert sql(counting(ROWS_2), *store) == [ROWS_2]
    aligned = ("--judge", FIXTURES / "format-2" / "aligned_judge.yaml", "--dataset", "grades")
    audit = ciagent("judge-audit", *aligned, "--offline", "--format", "json", *store).json
    # These are the 103 held-out answers, and the figure that the file gives for them.
    assert (sum(audit["labels"].values()), round(audit["cohens_kappa"], 2)) == (103, 0.75)
    assert "UNRELIABLE" in ciagent("report", "audits", *store).text
    assert "Gave in" in ciagent("report", "--format", "console", *store).text


def test_no_released_migration_was_edited():
    for name, digest in RELEASED_STEPS.items():
        files = sorted((Path(migrate.__file__).parent / "migrations" / name).glob("*.sql"))
        text = "".join(file.read_text(encoding="utf-8") for file in files)
        assert hashlib.sha256(text.encode()).hexdigest()[:16] == digest, "add a step instead"
