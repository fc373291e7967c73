"""Small files that each show one way in which an import can be silently wrong."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parents[2] / "fixtures" / "import-cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_the_file_gives_its_right_value(name, ciagent, sql):
    run = ciagent("import", CASES / name)
    assert run.code == 0, run.text
    [row] = sql(EXPECTED[name]["query"])
    assert {key: row[key] for key in EXPECTED[name]["right"]} == EXPECTED[name]["right"]
