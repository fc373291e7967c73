"""The audit for Python users: DataFrames in and out."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ciagent.audit.options import AuditOptions
from ciagent.audit.result import Audit
from ciagent.audit.run import run_audit
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.score import Cutoff
from ciagent.core.spec.load import load_spec_file
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.pipeline import import_paths
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.plugin.roles import ROLES
from ciagent.judge.base import digest
from ciagent.store import Store

if TYPE_CHECKING:
    import pandas

_Judge = str | Callable[[Any], object]
_Path = str | os.PathLike[str]
_GROUPINGS = ("tag", "model", "week", "dataset")


def audit_judge(
    answers: "pandas.DataFrame | None" = None,
    *,
    columns: Mapping[str, str] | None = None,
    pass_at: float | None = None,
    judge: _Judge | Sequence[_Judge] | None = None,
    rubric: str | Sequence[str] | None = None,
    repeats: int | None = None,
    labels: _Path | Sequence[_Path] | None = None,
    plant: bool = False,
    sample: int | None = None,
    by: Literal["tag", "model", "week", "dataset"] | None = None,
    offline: bool = False,
    max_cost: float | None = None,
    workers: int = 4,
    config: _Path | None = None,
    dataset: str | None = None,
    store: _Path | None = None,
) -> Audit:
    """Audit a judge as `ciagent judge-audit` does, on a DataFrame or else on the store.

    The frame is read like an imported table: `columns` maps a role to a column's name, and
    `pass_at` is the cut-off for scores. It goes into a temporary store, unless `store` names one
    in which to keep the verdicts. `judge` may also be a function. No spec is read unless `config`
    names it.
    """
    for name, number in {"repeats": repeats, "sample": sample, "workers": workers}.items():
        if number is not None and (not isinstance(number, int) or number < 1):
            raise CiagentError(f"{name} is {number!r}", hint="Give a whole number, 1 or more.")
    if by not in (None, *_GROUPINGS):
        raise CiagentError(f"by is {by!r}", hint=f"Give one of {', '.join(_GROUPINGS)}.")
    spec_file = load_spec_file(Path(config)) if config else None
    with tempfile.TemporaryDirectory(prefix="ciagent-audit-") as folder:
        is_scratch = answers is not None and store is None
        place = Store(Path(folder, "store.duckdb") if is_scratch else store)
        if answers is not None:
            cutoffs: dict[str | None, Cutoff] = {} if pass_at is None else {None: Cutoff(pass_at)}
            table = TableOptions(dict(columns or {}), cutoffs)
            dataset = _import(
                answers, table, dataset or ("frame" if is_scratch else None), place, folder
            )
        options = AuditOptions(
            judges=_several(judge),
            rubrics=_several(rubric),
            spec_file=spec_file,
            datasets=_several(dataset),
            sample=sample,
            plant=plant,
            label_files=[Path(path) for path in _several(labels)],
            repeats=repeats,
            offline=offline,
            workers=workers,
            max_cost_usd=max_cost,
            by=by,
            keep_answers=True,
        )
        return run_audit(place, options)


def _several(given: object) -> list[Any]:
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def _import(
    frame: "pandas.DataFrame", table: TableOptions, dataset: str | None, store: Store, folder: str
) -> str:
    """Through the table importer, so that a frame and a file cannot be read differently."""
    import pandas

    if not isinstance(frame, pandas.DataFrame):
        raise CiagentError(f"answers is a {type(frame).__name__}", hint="Give a pandas DataFrame.")
    for role in table.columns.keys() - ROLES.keys():
        hint = did_you_mean(role, ROLES) or "`columns` maps a role to a column's name."
        raise CiagentError(f"there is no role {role!r}", hint=hint)
    index = frame.index
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if frame.empty or not frame.columns.is_unique:
        raise CiagentError("the DataFrame is empty, or has two columns of one name")
    lines = frame.to_json(
        orient="records", lines=True, date_format="iso", double_precision=15, default_handler=str
    )
    # Named after its content, a frame that was edited does not collide with its earlier self.
    dataset = dataset or f"frame-{digest([lines, dict(table.columns)])[:8]}"
    path = Path(folder, "frame.jsonl")
    path.write_text(lines, encoding="utf-8")
    result = import_paths(store, [path], ImportOptions(table, dataset, strict=True))
    for problem in result.left_out:
        row = f", row {index[problem.lines[0] - 1]}" if problem.lines else ""
        raise CiagentError(problem.cause, file=f"the DataFrame{row}", hint=problem.hint)
    return dataset
