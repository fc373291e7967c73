"""Renders the files in `templates/`."""

import shlex
from pathlib import Path

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined


def render_template(name: str, **values: object) -> bytes:
    # Variables are written << like this >>, because GitHub's own expressions use braces.
    jinja = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters |= {"block": _yaml_block, "quoted": _yaml_string, "shell": _shell_word}
    return jinja.get_template(f"{name}.jinja").render(values).encode()


def _yaml_block(data: object) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1000).rstrip("\n")


def _yaml_string(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30).rstrip("\n")


def _shell_word(value: object) -> str:
    return shlex.quote(str(value))
