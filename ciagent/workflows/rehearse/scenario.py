"""A scenario: changes to a copy of the live set-up, and what the agents must then say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    PositiveInt,
    model_validator,
)

from ciagent.checks.substrings import contains
from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.files.validation import LineOf
from ciagent.core.spec.load import FileWithLines, load_model
from ciagent.core.spec.schema import Correctness, Layers, Text

_SUFFIXES = (".yaml", ".yml", ".json")


def _listed(entry: Any) -> Any:
    return [entry] if isinstance(entry, str) else entry


Texts = Annotated[list[Text], BeforeValidator(_listed, json_schema_input_type=Text | list[Text])]
_Cell = str | float | bool
_Values = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_listed, json_schema_input_type=_Cell | list[_Cell]),
]


class _ScenarioModel(BaseModel):
    model_config = Layers.model_config


class _OnFile(_ScenarioModel):
    file: Text
    """A path in the copy, or a pattern with `*` and `**`."""


class Spike(_OnFile):
    """Raise or lower the numbers in a column of a CSV, JSON Lines or Parquet file."""

    column: Text
    where: dict[Text, _Values] = {}
    """Change only the rows in which each of these columns has one of the listed values."""
    times: FiniteFloat | None = None
    to: FiniteFloat | None = None

    @model_validator(mode="after")
    def _has_one_amount(self) -> Self:
        if (self.times is None) == (self.to is None):
            raise ValueError("give either `times` or `to`")
        return self


class DropRows(_OnFile):
    where: dict[Text, _Values] = Field(min_length=1)


class DropDays(_OnFile):
    column: Text
    """The column with the dates or times."""
    days: Annotated[
        list[date], BeforeValidator(_listed, json_schema_input_type=date | list[date])
    ] = []
    """The days to drop, written as 2026-03-04."""
    last: PositiveInt | None = None
    """How many of the latest days to drop."""
    date_format: Text | None = None
    """As for `strptime`, such as `%d/%m/%Y`. Needed only where the column is ambiguous."""

    @model_validator(mode="after")
    def _has_one_selection(self) -> Self:
        if bool(self.days) == bool(self.last):
            raise ValueError("give either `days` or `last`")
        return self


class _Rewording(_ScenarioModel):
    allow_leftovers: bool = False
    """Continue even if the old words are still somewhere in the copy."""


class Rename(_Rewording):
    """Replace a name or a value wherever it appears as a whole word."""

    old: Text
    new: Text
    file: Text | None = None
    """The files to change. By default, all files except code."""


class Replace(_Rewording, _OnFile):
    """Replace the words of a rule."""

    old: Text
    new: str


class Reverse(_Rewording, _OnFile):
    """Turn an English rule into its opposite: "cannot be returned" becomes "can be returned"."""

    rule: Text


class Delete(_OnFile):
    pass


class Write(_OnFile):
    """Add a file, or replace all its text."""

    text: str


Action = Spike | DropRows | DropDays | Rename | Replace | Reverse | Delete | Write


class Change(_ScenarioModel):
    model_config = ConfigDict(json_schema_extra={"minProperties": 1, "maxProperties": 1})

    spike: Spike | None = None
    drop_rows: DropRows | None = None
    drop_days: DropDays | None = None
    rename: Rename | None = None
    replace: Replace | None = None
    reverse: Reverse | None = None
    delete: Delete | None = None
    write: Write | None = None

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        if sum(action is not None for _, action in self) != 1:
            raise ValueError(f"a change is one of: {', '.join(type(self).model_fields)}")
        return self

    @property
    def chosen(self) -> tuple[str, Action]:
        return next((kind, action) for kind, action in self if action is not None)


class RehearsalQuestion(Layers, _ScenarioModel):
    ask: Text
    agent: Text | None = None
    """The agent to ask. By default, every agent of the profile is asked."""
    must_contain: Texts = []
    must_not_contain: Texts = []
    must_cite: Texts = []
    """Files of the copy, which the reply must name, or other sources as they are written."""
    reference: Text | None = None
    """A known-good answer, for the judge."""

    @property
    def layers(self) -> Layers:
        own = self.correctness or Correctness()
        merged = {
            "expected_in_answer": [*self.must_contain, *own.expected_in_answer],
            "not_in_answer": [*self.must_not_contain, *own.not_in_answer],
        }
        correctness = own.model_copy(update=merged)
        return Layers(
            correctness=correctness, path=self.path, retrieval=self.retrieval, cost=self.cost
        )

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        layers = self.layers
        assert layers.correctness
        wanted, unwanted = layers.correctness.expected_in_answer, layers.correctness.not_in_answer
        if not (self.must_cite or any(layers.model_dump(exclude_defaults=True).values())):
            raise ValueError(
                "nothing is checked; add must_contain, must_not_contain, must_cite or a layer"
            )
        if layers.correctness.refutes_premise and (self.must_contain or self.must_not_contain):
            raise ValueError(
                "with refutes_premise only the judge decides, and no words are checked"
            )
        for text, other in ((text, other) for text in wanted for other in unwanted):
            if contains(text, other):
                raise ValueError(f"no reply can contain {text!r} and not contain {other!r}")
        return self


class RehearsalScenario(_ScenarioModel):
    name: Text | None = None
    """By default, the file's name."""
    version: Literal[1] = 1
    description: str | None = None
    tags: list[Text] = []
    changes: list[Change] = []
    """The changes, which are applied in this order."""
    questions: list[RehearsalQuestion] = Field(min_length=1)
    warm_up: bool | None = None
    """By default, the profile's `warm_up`."""
    failover: bool = False
    """With --failover, ask these questions while the primary model fails."""


@dataclass(frozen=True)
class ScenarioFile(FileWithLines):
    name: str
    path: Path
    scenario: RehearsalScenario
    line_of: LineOf


def load_scenarios(folder: Path, wanted: Sequence[str], tags: Sequence[str]) -> list[ScenarioFile]:
    """`wanted` are files, folders, or names of scenarios in `folder`. By default, all of those."""
    found: dict[Path, ScenarioFile] = {}
    known: list[ScenarioFile] | None = None
    for name in wanted or [str(folder)]:
        if _is_path(name) or not wanted:
            chosen = _load_all(Path(name))
        else:
            known = known or _load_all(folder)
            if not (chosen := [each for each in known if each.name == name]):
                names = [each.name for each in known]
                hint = choices_hint(name, names)
                raise CiagentError(f"there is no scenario {name!r}", file=folder, hint=hint)
        found |= {each.path.resolve(): each for each in chosen}
    named: dict[str, ScenarioFile] = {}
    for each in found.values():
        if (first := named.setdefault(each.name, each)) is not each:
            error = CiagentError(f"{first.path} is called {each.name!r} too", hint="Rename one.")
            raise each.error_at(error, "name")
    used = {tag for each in named.values() for tag in each.scenario.tags}
    for tag in (tag for tag in tags if tag not in used):
        raise CiagentError(f"no scenario has the tag {tag!r}", hint=choices_hint(tag, sorted(used)))
    return [each for each in named.values() if not tags or set(tags) & set(each.scenario.tags)]


def _is_path(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) or (Path(name).is_dir() and any(_files_in(Path(name))))


def _files_in(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if file.suffix.lower() in _SUFFIXES)
    return sorted(f for f in files if not any(p[0] == "." for p in f.relative_to(folder).parts))


def _load_all(path: Path) -> list[ScenarioFile]:
    files = [path] if path.suffix.lower() in _SUFFIXES else _files_in(path)
    if not files:
        raise CiagentError(
            "there is no scenario here",
            file=path,
            hint="Write one as a .yaml or .json file, or let --from-facts write them.",
        )
    what = "A scenario is a mapping with `changes` and `questions`."
    loaded = ((file, *load_model(file, RehearsalScenario, what)) for file in files)
    return [ScenarioFile(s.name or file.stem, file, s, line_of) for file, s, line_of in loaded]
