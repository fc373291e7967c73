"""The work of the `mine-checks` command, as one function."""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.progress import ShowProgress
from ciagent.core.spec.load import SpecFile, find_spec
from ciagent.mine.kb import KnowledgeBase, read_kb, usual_kb
from ciagent.mine.mining import Choice, Mining, mine_spec
from ciagent.mine.screen import Screening, screen_answers
from ciagent.mine.stale import Staleness, find_stale
from ciagent.mine.validation import Standing
from ciagent.store import Store
from ciagent.store.checks import replace_facts

_Path = str | os.PathLike[str]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FactListing:
    kb: KnowledgeBase

    def to_json(self) -> dict[str, Any]:
        return {"kb": self.kb.summary(), "facts": [fact.to_json() for fact in self.kb.facts]}


def mine_checks(
    *,
    kb: _Path | None = None,
    config: _Path | None = None,
    store: Store | _Path | None = None,
    yes: bool = False,
    dry_run: bool = False,
    facts: bool = False,
    check: bool = False,
    traces: bool = False,
    llm: str | bool | None = None,
    baseline_dir: _Path | None = None,
    workers: int | None = 1,
    scheduler: str | None = None,
    review: Callable[[Mining], Iterable[Choice]] | None = None,
    progress: ShowProgress = lambda done, total: None,
) -> Mining | Screening | Staleness | FactListing:
    """Mine checks for a spec's queries from a knowledge base. Without a spec, screen the store.

    The arguments are the options of `ciagent mine-checks`, and the result's `to_json()` is what
    `--format json` prints. `llm=True` uses the spec's judge model. The spec is changed only if
    `yes` accepts the validated checks, or if `review` is given and returns some to add.
    `workers` is as for `screen_answers`.
    """
    uses_model = llm is not None and llm is not False
    if facts + check + traces + uses_model > 1:
        cause = "--facts, --check, --traces and --llm do not combine"
        raise CiagentError(cause, hint="Run the command once for each.")
    spec_file = None if kb and (facts or traces) else find_spec(Path(config) if config else None)
    if spec_file is None and (check or uses_model or baseline_dir):
        raise CiagentError(
            "--check, --llm and --baseline-dir need a spec, and there is no ciagent_spec.yaml here",
            hint="Name one with --config, or write one with `ciagent import --golden`.",
        )
    screens = traces or (spec_file is None and not facts)
    if scheduler and not screens:
        raise CiagentError("--scheduler only screens stored answers", hint="Add --traces.")
    store = store if isinstance(store, Store) else Store(store)
    kb_path = kb or default_kb(spec_file)
    knowledge = read_kb(kb_path) if kb_path else None
    result: Mining | Screening | Staleness | FactListing
    if screens:
        result = screen_answers(
            kb=knowledge,
            store=store,
            dry_run=dry_run,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
        if store.is_export:  # the workers have saved the facts, or this is a dry run
            return result
    elif knowledge is None:
        raise CiagentError("no knowledge base was found", hint="Name its folder with --kb.")
    elif facts or spec_file is None:
        result = FactListing(knowledge)
    elif check:
        return find_stale(spec_file, knowledge)  # this runs in CI, so it must not create a store
    else:
        model = (
            (llm if llm and llm is not True else _judge_model(spec_file)) if uses_model else None
        )
        goldens = Path(baseline_dir) if baseline_dir else None
        result = mine_spec(spec_file, knowledge, store=store, baseline_dir=goldens, model=model)
        if yes and not dry_run:
            result.write(result.new(Standing.VALIDATED))
        elif review and not dry_run:
            result.write(review(result))
    if knowledge and not dry_run:
        _save_facts(store, knowledge)
    return result


def default_kb(spec_file: SpecFile | None) -> Path | None:
    """Return the spec's `kb`, or else a folder with a usual name such as kb/."""
    if spec_file and spec_file.spec.kb:
        return spec_file.resolve(spec_file.spec.kb)
    return usual_kb(spec_file.path.parent if spec_file else Path())


def _judge_model(spec_file: SpecFile) -> str:
    config = spec_file.spec.judge_config
    if config is None or config.model is None:
        raise CiagentError("--llm names no model", hint="Write --llm provider:model.")
    return config.model


def _save_facts(store: Store, kb: KnowledgeBase) -> None:
    try:
        replace_facts(store, str(kb.root.resolve()), [fact.to_json() for fact in kb.facts])
    except CiagentError as error:  # the result is still worth reporting
        _log.warning("The `facts` view was not updated: %s", error)
