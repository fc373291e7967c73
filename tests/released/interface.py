"""Lists everything that a user's program can depend on, one name to a line.

To pin a release: `python -m tests.released.interface fixtures/release-N`.
Keep only the lines that no earlier release has.
"""

import inspect
import json
import shutil
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

import click
import duckdb
import yaml
from click.testing import CliRunner
from pydantic import BaseModel

from ciagent.cli.main import cli
from ciagent.cli.mcp.arguments import Signature
from ciagent.cli.mcp.tools import TOOLS
from ciagent.cli.schemas import schemas
from ciagent.cli.ui.app import _TABS
from ciagent.store import migrate

ROOT = Path(__file__).parents[2]
PUBLIC_MODULES = ("ciagent", "ciagent.models", "ciagent.world", "ciagent.importer")


def commands(command=cli, name="ciagent"):
    yield name
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            yield f"{name} ARGUMENT"
            continue
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"{name} {flag}"
            yield from (f"{name} {flag} {one}" for one in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in (*command.list_commands(context), "generate-checks"):
            if found := command.get_command(context, child):
                yield from commands(found, f"{name} {child}")


def python_names():
    for module in map(import_module, PUBLIC_MODULES):
        for name in module.__all__:
            yield from _members(f"{module.__name__}.{name}", getattr(module, name))
    for point in distribution("ciagent").entry_points:
        yield f"entry point {point.group} {point.name}"


def _members(name, value):
    yield name
    if inspect.isfunction(value):
        yield from _parameters(name, value)
    if not (inspect.isclass(value) and value.__module__.startswith("ciagent")):
        return
    if not hasattr(value, "__members__") and not issubclass(value, BaseException):
        yield from _parameters(name, value)
    if issubclass(value, BaseModel):
        # Until it is first used, a model with `defer_build` shows this signature as its own.
        yield from _parameters(name, value.__init__)
    ours = [base for base in value.__mro__ if base.__module__.startswith("ciagent")]
    for member in {key for base in ours for key in (*vars(base), *inspect.get_annotations(base))}:
        if not member.startswith(("_", "model_config")):
            yield f"{name}.{member}"
            if inspect.isfunction(method := getattr(value, member, None)):
                yield from _parameters(f"{name}.{member}", method)


def _parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"{name}({parameter.name})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name}({parameter.name}) is at position {position}"
        if parameter.default is not parameter.empty:
            yield f"{name}({parameter.name}) is optional"


def schema_keys():
    for name, schema in schemas().items():
        yield from _schema_keys(schema, schema.get("$defs", {}), name.split(".")[0] + " ", ())


def _schema_keys(node, definitions, path, seen):
    if not isinstance(node, dict):
        return
    if (reference := node.get("$ref")) and reference not in seen:
        target = definitions[reference.rpartition("/")[2]]
        yield from _schema_keys(target, definitions, path, (*seen, reference))
    yield from (f"{path} = {value}" for value in node.get("enum", ()))
    for key, child in node.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from _schema_keys(child, definitions, f"{path}.{key}", seen)
    for child in (*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())):
        yield from _schema_keys(child, definitions, path, seen)
    yield from _schema_keys(node.get("items"), definitions, f"{path}[]", seen)
    yield from _schema_keys(node.get("additionalProperties"), definitions, f"{path}.*", seen)


def view_columns():
    with duckdb.connect() as db:
        migrate.upgrade(db, Path("memory"))
        for view, column, kind in db.sql(
            "SELECT table_name, column_name, data_type FROM information_schema.columns "
            "WHERE table_schema = 'main'"
        ).fetchall():
            yield f"{view}.{column} {kind}"


def servers():
    yield from (f"ui {route}" for routes in _TABS.values() for route in routes)
    for name, tool in TOOLS.items():
        yield f"mcp {name}"
        yield from (f"mcp {name} {key}" for key in Signature(tool, cli).schema["properties"])
    action = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
    yield from (f"action {part} {key}" for part in ("inputs", "outputs") for key in action[part])


def json_keys():
    """The keys that the commands without a published schema print, on the bundled examples."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        _invoke("demo", "--dir", "shop")
        with chdir("shop"):
            # Wrong answers must be able to become goldens here, so nothing is labelled or screened.
            shutil.rmtree(".ciagent")
            _invoke("import", "traces.jsonl", "verdicts.csv")
            _invoke("mine-checks", "--yes")
            for line in (
                "import traces.jsonl verdicts.csv labels.csv --store new.duckdb",
                "import traces.jsonl --dry-run",
                "import traces.jsonl --version prod --force-save",
                "import missing.jsonl",
                "mine-checks --dry-run",
                "mine-checks --facts",
                "mine-checks --traces",
                "mine-checks --check",
                "validate",
                "doctor",
                "baselines",
                "atlas list",
                "atlas run prompt-leak",
            ):
                yield from _printed_keys(line)
        shutil.copytree(ROOT / "fixtures/peers/ciagent", "peer")
        with chdir("peer"):
            Path("questions.txt").write_text("How long is the warranty?\n")
            Path("lenient.py").write_text("def judge(case):\n    return True\n")
            for line in (
                "record --version v2 --force-save --judge python:lenient:judge",
                "diff --baseline v1 --compare v2",
                "calibrate --dry-run",
                "world show worlds/send-it-back.world.json",
                "bootstrap -c new.yaml --adapter shop_agent:answer --queries questions.txt --yes",
                "init",
            ):
                yield from _printed_keys(line)
        _invoke("atlas", "copy", "empty-retrieval", "desk")
        with chdir("desk"):
            _invoke("test", "--runs", "2")
            stage_id = _invoke("sql", "SELECT min(stage_id) FROM staged", "--format", "csv").split()
            for line in ("stage list", "stage show ID", "stage verify ID", "promote ID --xfail"):
                yield from _printed_keys(line, ID=stage_id[-1])


def _invoke(*words):
    return CliRunner().invoke(cli, words, catch_exceptions=False).stdout


def _printed_keys(line, **values):
    words = [values.get(word, word) for word in line.split()]
    yield from _keys(json.loads(_invoke(*words, "--format", "json")), f"{line}: ")


def _keys(value, path):
    if isinstance(value, dict):
        for key, child in value.items():
            yield f"{path}.{key}"
            yield from _keys(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from _keys(child, f"{path}[]")


PARTS = {
    part.__name__: part
    for part in (commands, python_names, schema_keys, view_columns, servers, json_keys)
}

if __name__ == "__main__":
    for part_name, part in PARTS.items():
        text = "".join(f"{line}\n" for line in sorted(set(part())))
        Path(sys.argv[1], f"{part_name}.txt").write_text(text, encoding="utf-8")
