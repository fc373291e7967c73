"""A program written against a release keeps working. Never edit `fixtures/release-*`."""

import pytest

from tests.released.interface import PARTS, ROOT


@pytest.mark.parametrize("part", PARTS)
def test_nothing_released_was_removed(part):
    files = ROOT.glob(f"fixtures/release-*/{part}.txt")
    released = {line for file in files for line in file.read_text(encoding="utf-8").splitlines()}
    assert released
    assert sorted(released - set(PARTS[part]())) == []
