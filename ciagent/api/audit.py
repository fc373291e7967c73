"""The judge audit for Python users, with DataFrames in and out."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ciagent.api.notebook import displayed
from ciagent.audit.audit_judge import run_audit
from ciagent.audit.flags import AnyPath, JudgeName, options_from_flags
from ciagent.audit.options import DEFAULT_EPSILON, DEFAULT_TARGET_WIDTH
from ciagent.audit.result import Audit
from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.spec.load import load_spec_file
from ciagent.ingest.options import ImportOptions, Setting, table_options
from ciagent.ingest.pipeline import import_paths
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.store import Store

if TYPE_CHECKING:
    import pandas


_NOT_AUDIT_FLAGS = ("answers", "columns", "output", "config", "store")


@displayed
def audit_judge(
    answers: "pandas.DataFrame | AnyPath | None" = None,
    *,
    columns: Mapping[str, str] | None = None,
    scale: Setting = None,
    pass_values: Setting = None,
    pass_at: Setting = None,
    pass_below: Setting = None,
    judge: JudgeName | Sequence[JudgeName] | None = None,
    rubric: str | Sequence[str] | None = None,
    prompt_file: AnyPath | Sequence[AnyPath] | None = None,
    criterion: str | None = None,
    level: Literal["answer", "trajectory", "step", "session"] | None = None,
    repeats: int | None = None,
    labels: AnyPath | Sequence[AnyPath] | None = None,
    label_name: str | None = None,
    to_label: int | None = None,
    output: AnyPath | None = None,
    plant: bool = False,
    sample: int | None = None,
    since: str | date | None = None,
    by: Literal["tag", "model", "dataset", "release", "week", "day"] | None = None,
    epsilon: float = DEFAULT_EPSILON,
    target_width: float = DEFAULT_TARGET_WIDTH,
    require: Literal["trustworthy"] | None = None,
    offline: bool = False,
    live: bool = False,
    baseline_dir: AnyPath | None = None,
    max_cost: float | None = None,
    workers: int = 4,
    temperature: float | Literal["none"] | None = None,
    max_tokens: int | None = None,
    timeout: float | None = None,
    config: AnyPath | None = None,
    dataset: str | Sequence[str] | None = None,
    store: AnyPath | None = None,
) -> Audit:
    """Audit a judge as `ciagent judge-audit` does, on a DataFrame or else on the store.

    A DataFrame is read like an imported table, in which `columns` maps a role to a column's name.
    It goes into a temporary store, unless `store` names one in which to keep the verdicts.
    `answers` may also be the path that `--answers` takes, and `judge` may also be a function.
    `output` is the sheet that `to_label` writes. `require` sets the result's `exit_code`. No spec
    is read unless `config` names it.
    """
    flags = {k: v for k, v in locals().items() if k not in _NOT_AUDIT_FLAGS}
    file = answers if isinstance(answers, str | os.PathLike) else None
    frame = None if isinstance(answers, str | os.PathLike) else answers
    if output and not to_label:
        raise CiagentError("output names the sheet of to_label", hint="Add to_label=50.")
    spec_file = load_spec_file(Path(config)) if config else None
    options = options_from_flags(spec_file=spec_file, answers=file, sheet=output, **flags)
    with scratch_folder() as folder:
        is_scratch = frame is not None and store is None
        target = Store(Path(folder, "store.duckdb") if is_scratch else store)
        if frame is not None:
            if len(options.datasets) > 1:
                raise CiagentError("a DataFrame is one dataset", hint="Give it one name.")
            table = replace(
                options.scales or TableOptions(), columns=table_options(column=columns).columns
            )
            name = next(iter(options.datasets), "frame" if is_scratch else None)
            name = _import(frame, table, name, target, Path(folder, "frame.jsonl"))
            # The import has applied the scales. A judge that is asked still needs its own.
            options = replace(
                options, datasets=[name], scales=options.scales if judge or config else None
            )
        return run_audit(target, replace(options, keep_answers=True, save=not is_scratch))


def _import(
    frame: "pandas.DataFrame", table: TableOptions, dataset: str | None, store: Store, path: Path
) -> str:
    """Import the frame through a file, so that a frame and a file cannot be read differently."""
    import pandas

    if not isinstance(frame, pandas.DataFrame):
        raise CiagentError(f"answers is a {type(frame).__name__}", hint="Give a pandas DataFrame.")
    index = frame.index
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if frame.empty or not frame.columns.is_unique:
        raise CiagentError(
            "the DataFrame is empty, or has two columns of one name",
            hint="Give one row for each verdict, under distinct column names.",
        )
    lines = frame.to_json(
        orient="records", lines=True, date_format="iso", double_precision=15, default_handler=str
    )
    # The name comes from the content, so an edited frame does not collide with its earlier self.
    dataset = dataset or f"frame-{digest([lines, dict(table.columns)])[:8]}"
    path.write_text(lines, encoding="utf-8")
    result = import_paths(store, [path], ImportOptions(table, dataset, strict=True))
    for problem in result.left_out:
        row = f", row {index[problem.lines[0] - 1]}" if problem.lines else ""
        raise CiagentError(problem.cause, file=f"the DataFrame{row}", hint=problem.hint)
    return dataset
