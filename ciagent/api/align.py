"""`judge-align` for Python users."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Literal

from ciagent.api.notebook import displayed
from ciagent.audit.align.align_judge import align
from ciagent.audit.align.options import DEFAULT_FILE, DEFAULT_TARGET, AlignOptions
from ciagent.audit.align.result import Alignment
from ciagent.audit.flags import AnyPath, JudgeName, options_from_flags
from ciagent.core.spec.load import load_spec_file
from ciagent.ingest.options import Setting
from ciagent.store import Store


@displayed
def align_judge(
    *,
    judge: JudgeName | Sequence[JudgeName] | None = None,
    rubric: str | None = None,
    prompt_file: AnyPath | None = None,
    repeats: int | None = None,
    offline: bool = False,
    scale: Setting = None,
    pass_at: Setting = None,
    pass_below: Setting = None,
    pass_values: Setting = None,
    criterion: str | None = None,
    dataset: str | Sequence[str] | None = None,
    since: str | date | None = None,
    sample: int | None = None,
    labels: AnyPath | Sequence[AnyPath] | None = None,
    label_name: str | None = None,
    save: AnyPath = DEFAULT_FILE,
    target_agreement: float = DEFAULT_TARGET,
    max_cost: float | None = None,
    workers: int = 4,
    temperature: float | Literal["none"] | None = None,
    max_tokens: int | None = None,
    timeout: float | None = None,
    config: AnyPath | None = None,
    store: AnyPath | None = None,
) -> Alignment:
    """Look for a judge that agrees better with the labels, as `ciagent judge-align` does.

    If the result's `improved` is true, the aligned judge has been written to `save`. No spec is
    read unless `config` names it.
    """
    flags = {
        k: v
        for k, v in locals().items()
        if k not in ("save", "target_agreement", "config", "store")
    }
    options = options_from_flags(
        spec_file=load_spec_file(Path(config)) if config else None, **flags
    )
    return align(Store(store), AlignOptions(options, Path(save), target_agreement))
