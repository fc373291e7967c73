"""The file that `judge-align` writes, and that `--judge` and `judge_config.model` accept."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.files.yaml import read_yaml
from ciagent.core.scale import Scale
from ciagent.judge.aligned_decision import DecisionRule
from ciagent.judge.base import Criterion, JudgeSettings
from ciagent.judge.prompt import checked_template

_SUFFIXES = (".yaml", ".yml")
_HEADER = "# Written by `ciagent judge-align`. Name this file in --judge or judge_config.model.\n"


class LiveSetup(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """How the judges of a decision rule are asked."""

    original_rubric: str | None = None
    """The rubric that was aligned. None if the judge had no rubric."""
    rubric: str | None = None
    """The rubric that replaces it."""
    prompt: str | None = None
    scale: str = "binary"
    categories: tuple[str, ...] = ()
    temperature: float | None
    max_tokens: int

    def settings(self, base: JudgeSettings) -> JudgeSettings:
        template = self.prompt and checked_template(self.prompt)
        return replace(
            base, template=template, temperature=self.temperature, max_tokens=self.max_tokens
        )

    def applies_to(self, criterion: Criterion) -> bool:
        return self.original_rubric is None or criterion.rule in (self.original_rubric, "")

    def criterion(self, original: Criterion) -> Criterion:
        return replace(
            original,
            rule=self.rubric or self.original_rubric or original.rule,
            rating_scale=Scale.parse(self.scale),
            categories=self.categories,
        )


class AlignedFile(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    aligned_judge: Literal[1]
    """The version of this format."""
    method: str
    evidence: str
    """The held-out result, as a sentence for whoever reviews the file."""
    rule: DecisionRule
    criterion: str | None = None
    """The criterion of the verdicts and the labels, if they rate several."""
    live: LiveSetup | None = None
    """None if the judges are known only by their recorded verdicts."""
    fitted_on: str = ""
    """The hashes of the clusters in the working part, separated by spaces."""


def is_aligned_file(name: object) -> bool:
    return isinstance(name, str) and name.lower().endswith(_SUFFIXES)


def read_aligned(path: Path) -> AlignedFile:
    hint = "Name a file that `ciagent judge-align` wrote, or run that command again."
    document = read_yaml(path, max_repeats=1000)
    try:
        aligned = msgspec.convert(document.data, AlignedFile, strict=False)
    except msgspec.ValidationError as error:
        raise CiagentError(f"not an aligned judge: {error}", file=path, hint=hint) from None
    if not aligned.rule.voters or min(voter.calls for voter in aligned.rule.voters) < 1:
        raise CiagentError("its rule asks no judge", file=path, hint=hint)
    if aligned.live:
        try:
            aligned.live.settings(JudgeSettings())
            aligned.live.criterion(Criterion(""))
        except CiagentError as error:
            raise CiagentError(error.cause, file=path, hint=error.hint) from None
    return aligned


def write_aligned(path: Path, aligned: AlignedFile) -> None:
    from ruamel.yaml import YAML
    from ruamel.yaml.scalarstring import LiteralScalarString

    document = msgspec.json.decode(msgspec.json.encode(aligned))
    for key, value in document.get("live", {}).items():
        # A block keeps a prompt readable in a review, but it cannot hold control characters.
        if isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable():
            document["live"][key] = LiteralScalarString(value)
    writer, text = YAML(), io.StringIO()
    writer.width = 100
    writer.dump(document, text)
    write_atomically(path, _HEADER + text.getvalue())
