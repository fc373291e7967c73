"""Reads ArkSim's config.yaml and scenarios.json as a spec."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.files.json_document import read_json
from ciagent.core.files.validation import LineOf, validated
from ciagent.core.files.yaml import read_yaml
from ciagent.core.jsontext import parse_json
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Scenario, Spec, Text

_Place = Sequence[str | int]

DEFAULT_SCENARIOS = "scenarios.json"
_OLD_KEYS = {"scenarios_path": "scenario_file_path"}
_PATHS = (
    *("agent_config_file_path", "scenario_file_path", "simulation_file_path"),
    *("output_file_path", "output_dir"),
)
_LISTS = ("metrics_to_run", "custom_metrics_file_paths")
_MAPPINGS = ("numeric_thresholds", "qualitative_failure_labels", "trace_receiver", "agent_config")
_AUTO_WORKERS = 50
_MISSPELT = 0.8
_OUR_NAMES = {"scenario_id": "name", "user_profile": "persona"}
_ONLY_THEIRS = ("user_id", "origin")


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    agent_config: dict[str, Any] | None = None
    agent_config_file_path: Path | None = None
    scenario_file_path: Path | None = None
    simulation_file_path: Path | None = None
    model: Text | None = None
    provider: Text = "openai"
    num_conversations_per_scenario: Annotated[int, Field(ge=1, le=1000)] = 5
    max_turns: PositiveInt = 5
    num_workers: Annotated[
        int,
        Field(ge=1, le=1000),
        BeforeValidator(
            lambda given: _AUTO_WORKERS if given == "auto" else given,
            json_schema_input_type=int | Literal["auto"],
        ),
    ] = _AUTO_WORKERS
    output_file_path: Path = Path("simulation.json")
    output_dir: Path = Path("results/evaluation")
    simulated_user_prompt_template: str | None = None
    trace_receiver: dict[str, Any] | None = None
    metrics_to_run: list[Text] = []
    custom_metrics_file_paths: list[Text] = []
    generate_html_report: bool = True
    score_threshold: float | None = None
    numeric_thresholds: dict[str, float] = {}
    qualitative_failure_labels: dict[str, list[Text]] = {}
    # ArkSim does not have these keys.
    python: Text | None = None
    send_agent_context: bool = False
    timeout_s: Annotated[float, Field(gt=0)] = 120


@dataclass(frozen=True)
class ArkSimProject:
    config: Config
    """The settings, with their paths resolved."""
    spec_file: SpecFile
    agent_config: dict[str, Any] | None
    agent_folder: Path
    scenarios: dict[str, dict[str, Any]]
    """The entries of scenarios.json as they were written, by id."""
    notes: list[str]


def split_arguments(
    words: Sequence[str], own_flags: Sequence[str] = ()
) -> tuple[str | None, dict[str, Any]]:
    """Return the config file's name, and the keys that `--any-config-key value` overrides."""
    files, overrides, waiting = [], {}, iter(words)
    for word in waiting:
        if not word.startswith("-"):
            files.append(word)
            continue
        flag, equals, value = word.partition("=")
        key = flag.lstrip("-").replace("-", "_")
        key = _OLD_KEYS.get(key, key)
        if key not in Config.model_fields:
            flags = ["--" + name.replace("_", "-") for name in Config.model_fields]
            raise CiagentError(
                f"no such option: {flag}", hint=did_you_mean(flag, [*flags, *own_flags])
            )
        given = value if equals else next(waiting, None)
        if given is None or (not equals and given.startswith("--")):
            raise CiagentError(f"{flag} needs a value")
        overrides[key] = _override(key, given)
    if len(files) > 1:
        cause = f"one argument is expected, and {files[1]!r} is a second"
        raise CiagentError(
            cause, hint="Name one config or run. Write each override as --key value."
        )
    return next(iter(files), None), overrides


def _override(key: str, text: str) -> Any:
    if key in _LISTS:
        items = [item.strip() for item in text.split(",") if item.strip()]
        return items if key == "metrics_to_run" else [str(Path(item).absolute()) for item in items]
    if key not in _MAPPINGS:
        return Path(text).expanduser().absolute() if key in _PATHS else text
    try:
        return parse_json(text)
    except ValueError:
        raise CiagentError(f"{key} takes JSON", hint="""Such as '{"faithfulness": 4}'.""") from None


def read_project(path: Path, overrides: Mapping[str, Any] | None = None) -> ArkSimProject:
    document = read_yaml(path, typed_keys=frozenset({"agent_config", "trace_receiver"}))
    if not isinstance(document.data, dict):
        raise CiagentError(
            "not an ArkSim config", file=path, line=1, hint="Write `key: value` lines."
        )
    if "agent" in document.data and document.data.keys() & {"scenarios", "queries"}:
        hint = f"Run `ciagent simulate --config {path}`."
        raise CiagentError("this is a ciagent spec, not an ArkSim config", file=path, hint=hint)
    given = {str(key): value for key, value in document.data.items() if value is not None}
    written = {_OLD_KEYS.get(key, key): value for key, value in given.items()}
    notes = _unknown_keys(written, [*Config.model_fields, *_OLD_KEYS], path, document.line_of)
    config = validated(Config, written | dict(overrides or {}), path, line_of=document.line_of)
    # A path in the file is relative to the file. A default output path is in the working folder.
    paths = {
        key: path.parent / getattr(config, key).expanduser() for key in _PATHS if key in written
    }
    if config.scenario_file_path is None and path.with_name(DEFAULT_SCENARIOS).is_file():
        paths["scenario_file_path"] = path.with_name(DEFAULT_SCENARIOS)
    config = config.model_copy(update=paths)

    agent_config, folder = config.agent_config, path.parent
    if agent_config is None and config.agent_config_file_path:
        agent_config = _read_object(config.agent_config_file_path)
        folder = config.agent_config_file_path.parent
    entries: dict[str, dict[str, Any]] = {}
    scenarios: list[Scenario] = []
    if config.scenario_file_path:
        entries, scenarios = _read_scenarios(config.scenario_file_path, config.max_turns, notes)
    old = {} if config.score_threshold is None else {"overall_score": config.score_threshold}
    model = _model_of(config)
    fields = {
        **config.model_dump(include={*_LISTS, "qualitative_failure_labels", "timeout_s", "python"}),
        "agent": str((agent_config or {}).get("agent_name") or "agent"),
        "scenarios": scenarios,
        "numeric_thresholds": old | config.numeric_thresholds,
        "judge_config": {"model": model},
        "persona_config": {
            "model": model,
            "prompt_template": config.simulated_user_prompt_template or None,
        },
    }

    def line_of(place: _Place) -> int | None:
        key = ["simulated_user_prompt_template"] if place[0] == "persona_config" else place
        return document.line_of(key) if key[0] in written else None

    spec = validated(Spec, fields, path, line_of=line_of, context={"may_be_empty": True})
    return ArkSimProject(
        config, SpecFile(path, spec, line_of), agent_config, folder, entries, notes
    )


def _model_of(config: Config) -> str | None:
    provider = (os.environ.get("LLM_PROVIDER") or config.provider).strip().lower()
    if provider == "azure" and (version := os.environ.get("AZURE_OPENAI_API_VERSION")):
        os.environ.setdefault("OPENAI_API_VERSION", version)  # the SDK's name for it
    if config.model is None or config.model.startswith(f"{provider}:"):
        return config.model
    return f"{provider}:{config.model}"


def _read_object(path: Path) -> dict[str, Any]:
    document = read_json(path)
    if not isinstance(document, dict):
        raise CiagentError("not a JSON object", file=path, line=1)
    return document


def _lines_of(path: Path) -> LineOf:
    def line_of(place: _Place) -> int | None:
        with suppress(CiagentError):  # some JSON is not YAML
            return read_yaml(path).line_of(place)
        return None

    return line_of


def read_entries(path: Path, key: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return a JSON file's content, and the objects that it lists under `key`."""
    document = _read_object(path)
    entries = document.get(key)
    if not (entries and isinstance(entries, list) and all(isinstance(e, dict) for e in entries)):
        raise CiagentError(f"has no {key}", file=path, hint=f'Make "{key}" a list of objects.')
    return document, entries


def _read_scenarios(
    path: Path, max_turns: int, notes: list[str]
) -> tuple[dict[str, dict[str, Any]], list[Scenario]]:
    """Read scenarios.json. ciagent's keys, such as `turns` and `pushbacks`, are allowed too."""
    entries: dict[str, dict[str, Any]] = {}
    scenarios, lines = [], _lines_of(path)
    known = [*_OUR_NAMES, *_ONLY_THEIRS, *Scenario.model_fields]
    for number, entry in enumerate(read_entries(path, "scenarios")[1]):

        def line_of(place: _Place, number: int = number) -> int | None:
            return lines(("scenarios", number, *place))

        notes += [note for note in _unknown_keys(entry, known, path, line_of) if note not in notes]
        given = {_OUR_NAMES.get(k, k): v for k, v in entry.items() if v not in (None, "")}
        fields = {key: value for key, value in given.items() if key in Scenario.model_fields}
        if isinstance(knowledge := fields.get("knowledge"), list):
            texts = (k.get("content", k) if isinstance(k, dict) else k for k in knowledge)
            fields["knowledge"] = [text for text in texts if text != ""]
        limit = {} if fields.get("turns") else {"max_turns": max_turns}
        scenario = validated(Scenario, limit | fields, path, line_of=line_of)
        problem = None
        if not scenario.name or not (scenario.goal or scenario.turns):
            problem = f"a scenario has no {'goal' if scenario.name else 'scenario_id'}"
        elif scenario.name in entries:
            problem = f"two scenarios have the id {scenario.name!r}"
        if problem:
            raise CiagentError(problem, file=path, line=line_of(()))
        entries[scenario.name or ""] = entry
        scenarios.append(scenario)
    return entries, scenarios


def _unknown_keys(
    fields: Mapping[str, Any], known: Sequence[str], path: Path, line_of: LineOf
) -> list[str]:
    """Return a note for each unknown key, since ArkSim allows them. A likely typo is an error."""
    notes = []
    for key in (key for key in fields if key not in known):
        if get_close_matches(key.lower(), known, 1, _MISSPELT):
            hint = did_you_mean(key, known)
            raise CiagentError(f"unknown key {key!r}", file=path, line=line_of((key,)), hint=hint)
        notes.append(f"{path.name}: the key {key!r} is not used.")
    return notes
