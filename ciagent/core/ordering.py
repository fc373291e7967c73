"""Sorting names as people do."""

import re


def natural_order(name: str) -> list[str | tuple[int, str]]:
    """A sort key under which "run 10" follows "run 9"."""
    parts = re.split(r"0*([0-9]+)", name)
    return [(len(part), part) if place % 2 else part for place, part in enumerate(parts)]
