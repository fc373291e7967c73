"""What `test` and `simulate` need in order to stage, record and replay."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ciagent.cli import run_options, shared
from ciagent.cli.shared import FILE, FOLDER
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile
    from ciagent.run.result import RunResult
    from ciagent.store import Store
    from ciagent.workflows.regressions.staging import StagingArea
    from ciagent.workflows.simulate.options import SimulateOptions
    from ciagent.workflows.simulate.result import Simulation

_BASELINE_DIR = Path("<baseline_dir>")
_FLAGS = {"spec_path": "-c", "store_path": "--store", "staged_dir": "--staged-dir"}


staged_dir_option = click.option(
    "--staged-dir",
    type=FOLDER,
    help="Staged files to read besides the store.  [default: .ciagent/staged]",
)
world_option = click.option(
    "--world", type=FILE, help="Serve the agent's tools from this frozen world."
)
staging_options = shared.together(
    click.option(
        "--stage/--no-stage",
        default=None,
        help="Keep failures for `ciagent promote`.  [default: the spec's, else on]",
    ),
    click.option("--staged-dir", type=FOLDER, help="Also write them here, as redacted files."),
)
replay_options = shared.together(
    click.option("--record", is_flag=True, help="Save a conversation of each scenario."),
    click.option("--record-dir", type=FOLDER, help="Record here.  [default: baseline_dir]"),
    click.option(
        "--replay",
        type=click.Path(path_type=Path),
        is_flag=False,
        flag_value=str(_BASELINE_DIR),
        metavar="[PATH]",
        help="Send the user's turns of this golden, or of all in this folder, again. "
        "Without PATH, those in the spec's baseline_dir, if there are any.",
    ),
    world_option,
)


def open_area(
    spec_path: Path | None, store_path: Path | None, staged_dir: Path | None
) -> "StagingArea":
    from ciagent.core.spec.load import find_spec
    from ciagent.store import Store
    from ciagent.workflows.regressions.staging import StagingArea

    if spec_file := find_spec(spec_path, may_be_empty=True):
        load_env(spec_file.path.parent)
    return StagingArea(Store(store_path), spec_file, staged_dir)


def same_flags(names: Iterable[str] = tuple(_FLAGS)) -> str:
    """The path flags of this command, to repeat in the suggested next command."""
    given = click.get_current_context().params
    return "".join(f" {_FLAGS[n]} {shlex.quote(str(given[n]))}" for n in names if given.get(n))


def stage_failures(
    store: "Store",
    spec_file: "SpecFile",
    result: "RunResult",
    stage: bool | None,
    folder: Path | None,
) -> None:
    """Adds a note to the report. The run has been paid for, so an error here must not lose it."""
    from ciagent.core.outcome import Status

    if not any(case.flip or case.having(Status.FAIL) for case in result.cases):
        return
    from ciagent.report.stage import staged_note
    from ciagent.workflows.regressions.staging import StagingArea

    try:
        staged = StagingArea(store, spec_file, folder).take_in(result, stage, as_files=bool(folder))
    except CiagentError as error:
        result.notes.append(f"Staging did not finish: {error}")
    else:
        result.notes += [staged_note(staged, same_flags())] if staged else []


def check_flags(replay: Path | None, world: Path | None) -> None:
    if world and not replay:
        raise CiagentError(
            "--world needs --replay, since a world only knows the calls of recorded turns",
            hint="Add --replay with a golden or a folder.",
        )


def replay_goldens(
    store: "Store",
    spec_file: "SpecFile",
    options: "SimulateOptions",
    place: Path,
    world: Path | None,
) -> "Simulation":
    from ciagent.workflows.regressions.replay import narrowed, run_replays, select_replays

    if place == _BASELINE_DIR:
        place = spec_file.resolve(spec_file.spec.baseline_dir)
        _exit_if_nothing_to_replay(spec_file, place)
    replays, notes = select_replays(spec_file, place, world)
    options.notes = [*options.notes, *notes]
    replays = narrowed(replays, options.scenarios, options.tags)
    with run_options.watching(options):
        return run_replays(store, spec_file, replays, options)


def _exit_if_nothing_to_replay(spec_file: "SpecFile", folder: Path) -> None:
    """A project that has promoted no failure yet must still pass the replay step of its CI."""
    from ciagent.workflows.regressions.conversation_files import find_envelopes

    recordings = find_envelopes(folder) if folder.is_dir() else ()
    if any(envelope.agent in ("", spec_file.spec.agent) for _, envelope in recordings):
        return
    note = f"Nothing was replayed: {folder} holds no promoted failure of {spec_file.spec.agent}."
    shared.warn(note)
    context = click.get_current_context()
    if (output := context.params["output"]).format == "json":
        output.write_json({"replayed": 0, "notes": [note]})
    context.exit(shared.Exit.DONE)


def record(store: "Store", spec_file: "SpecFile", result: "RunResult", folder: Path | None) -> None:
    from ciagent.workflows.regressions.conversation_files import record_run
    from ciagent.workflows.regressions.redaction import Redaction

    folder = folder or spec_file.resolve(spec_file.spec.baseline_dir)
    result.notes += record_run(store, result, folder, Redaction(spec_file.spec))
