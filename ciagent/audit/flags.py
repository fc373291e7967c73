"""Turns the options that the command and `audit_judge` share into `AuditOptions`."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ciagent.audit.options import (
    DEFAULT_EPSILON,
    DEFAULT_TARGET_WIDTH,
    GROUPINGS,
    LEVELS,
    AuditOptions,
)
from ciagent.core.errors import CiagentError
from ciagent.core.scale import parse_score
from ciagent.core.times import parse_since

if TYPE_CHECKING:
    from datetime import date

    from ciagent.core.spec.load import SpecFile
    from ciagent.ingest.options import Setting

JudgeName = str | Callable[[Any], object]
AnyPath = str | os.PathLike[str]
SCALE_FLAGS = ("scale", "pass_at", "pass_below", "pass_values")


def options_from_flags(
    *,
    spec_file: "SpecFile | None" = None,
    judge: JudgeName | Sequence[JudgeName] | None = None,
    rubric: str | Sequence[str] | None = None,
    prompt_file: AnyPath | Sequence[AnyPath] | None = None,
    scale: "Setting" = None,
    pass_values: "Setting" = None,
    pass_at: "Setting" = None,
    pass_below: "Setting" = None,
    criterion: str | None = None,
    level: str | None = None,
    dataset: str | Sequence[str] | None = None,
    answers: AnyPath | None = None,
    baseline_dir: AnyPath | None = None,
    live: bool = False,
    since: "str | date | None" = None,
    sample: int | None = None,
    plant: bool = False,
    labels: AnyPath | Sequence[AnyPath] | None = None,
    label_name: str | None = None,
    to_label: int | None = None,
    sheet: AnyPath | None = None,
    repeats: int | None = None,
    offline: bool = False,
    workers: int = 4,
    max_cost: float | None = None,
    temperature: float | str | None = None,
    max_tokens: int | None = None,
    timeout: float | None = None,
    by: str | None = None,
    epsilon: float = DEFAULT_EPSILON,
    target_width: float = DEFAULT_TARGET_WIDTH,
    require: str | None = None,
) -> AuditOptions:
    """Check each value. A flag that can be repeated takes one value or a sequence."""
    counts = {"repeats": repeats, "sample": sample, "workers": workers, "to_label": to_label}
    for name, number in (counts | {"max_tokens": max_tokens}).items():
        if number is not None and (not isinstance(number, int) or number < 1):
            raise CiagentError(f"{name} is {number!r}", hint="Give a whole number, 1 or more.")
    _check_range("--max-cost", max_cost, math.inf, "0 or more")
    _check_range("--timeout", timeout, math.inf, "above 0", allow_zero=False)
    _check_range("--epsilon", epsilon, 1, "from 0 to 1, such as 0.1")
    _check_range(
        "--target-width", target_width, 1, "between 0 and 1, such as 0.1", allow_zero=False
    )
    for name, value, choices in (
        ("by", by, GROUPINGS),
        ("level", level, LEVELS),
        ("require", require and require.lower(), ("trustworthy",)),
    ):
        if value not in (None, *choices):
            raise CiagentError(f"{name} is {value!r}", hint=f"Give one of {', '.join(choices)}.")

    scales = None
    if any(setting not in (None, ()) for setting in (scale, pass_values, pass_at, pass_below)):
        from ciagent.ingest.options import table_options

        scales = table_options(
            scale=scale, pass_values=pass_values, pass_at=pass_at, pass_below=pass_below
        )
    settings = {"max_tokens": max_tokens, "timeout_s": timeout}
    return AuditOptions(
        judges=_several(judge),
        rubrics=_several(rubric),
        prompt_files=list(map(Path, _several(prompt_file))),
        spec_file=spec_file,
        settings={k: v for k, v in settings.items() if v is not None} | _temperature(temperature),
        scales=scales,
        criterion=criterion,
        level=level,
        datasets=_several(dataset),
        answers_file=Path(answers) if answers else None,
        baseline_dir=Path(baseline_dir) if baseline_dir else None,
        live=live,
        since=None if since is None else parse_since(str(since)).replace(tzinfo=None),
        sample=sample,
        plant=plant,
        label_files=list(map(Path, _several(labels))),
        label_name=label_name,
        to_label=to_label,
        sheet=Path(sheet) if sheet else None,
        repeats=repeats,
        offline=offline,
        workers=workers,
        max_cost_usd=max_cost,
        by=by,
        epsilon=epsilon,
        target_width=target_width,
        require_trustworthy=bool(require),
    )


def flags_to_repeat(options: AuditOptions) -> dict[str, Any] | None:
    """The arguments of `options_from_flags` that say how the answers were judged and compared.

    Returns None for an audit that cannot be repeated offline, one judge at a time.
    """
    variants = max(len(options.rubrics), len(options.prompt_files))
    if options.live or variants > 1 or not all(isinstance(j, str) for j in options.judges):
        return None
    temperature = options.settings.get("temperature", "")
    flags = {
        "judge": list(options.judges),
        "rubric": list(options.rubrics),
        "prompt_file": list(map(str, options.prompt_files)),
        "criterion": options.criterion,
        "level": options.level,
        "answers": options.answers_file and str(options.answers_file),
        "baseline_dir": options.baseline_dir and str(options.baseline_dir),
        "plant": options.plant or None,
        "label_name": options.label_name,
        "repeats": options.repeats,
        "temperature": "none" if temperature is None else temperature,
        "max_tokens": options.settings.get("max_tokens"),
        "epsilon": None if options.epsilon == DEFAULT_EPSILON else options.epsilon,
    }
    if given := options.scales:
        cutoffs = given.cutoffs.items()
        by_name: list[dict[str | None, object]] = [
            {name: str(scale) for name, scale in given.scales.items()},
            {name: cutoff.pass_at for name, cutoff in cutoffs if not cutoff.lower_is_better},
            {name: cutoff.pass_at for name, cutoff in cutoffs if cutoff.lower_is_better},
            {name: ",".join(values) for name, values in given.pass_values.items()},
        ]
        for flag, values in zip(SCALE_FLAGS, by_name, strict=True):
            flags[flag] = [f"{name}={v}" if name else str(v) for name, v in values.items()]
    return {name: value for name, value in flags.items() if value not in (None, "", [])}


def _several(given: object) -> list[Any]:
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def _check_range(
    flag: str, value: float | None, below: float, expected: str, *, allow_zero: bool = True
) -> None:
    if value is None:
        return
    if not isinstance(value, int | float) or not 0 <= value < below or not (value or allow_zero):
        raise CiagentError(f"{flag} is {value!r}", hint=f"Give a number {expected}.")


def _temperature(given: float | str | None) -> dict[str, float | None]:
    if given is None:
        return {}
    number = parse_score(given)
    if (number is None and str(given).lower() != "none") or (number or 0) < 0:
        raise CiagentError(f"--temperature is {given!r}", hint="Give a number, or none.")
    return {"temperature": number}
