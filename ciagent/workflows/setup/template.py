"""Filling in the files of `templates/`."""

from pathlib import Path

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined


def fill(name: str, **values: object) -> bytes:
    # GitHub's own expressions are written in braces.
    jinja = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters |= {"block": _block, "quoted": _quoted}
    return jinja.get_template(f"{name}.jinja").render(values).encode()


def _block(data: object) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1000).rstrip("\n")


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30).rstrip("\n")
