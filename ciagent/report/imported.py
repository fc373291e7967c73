"""The console report of an import."""

from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ciagent.ingest.result import EXPORT, ImportResult, LeftOut
from ciagent.report.terminal import count, excerpt, indented, printable, say_next

_MAX_LISTED = 8
_MAX_ERRORS = 25
_MAX_LINES = 5


def render_import(result: ImportResult, console: Console) -> None:
    if not result.only_made_goldens:
        _render_stored(result, console)
    if result.goldens:
        from ciagent.report.goldens import render_golden_batch

        if not result.only_made_goldens:
            console.print()
        render_golden_batch(result.goldens, console)


def _render_stored(result: ImportResult, console: Console) -> None:
    console.print(_headline(result), style="bold", soft_wrap=True)
    if result.read_something:
        console.print(_counts(result))
    for note in result.notes:
        console.print(Text.assemble(("Note: ", "yellow"), printable(note)))
    if result.skipped:
        names = [f"{excerpt(s.file)} ({s.reason})" for s in result.skipped[:_MAX_LISTED]]
        more = ", …" if len(result.skipped) > _MAX_LISTED else ""
        console.print(f"Skipped {count(len(result.skipped), 'file')}: {', '.join(names)}{more}")
    if result.committed and not result.left_out:
        say_next(console, *_next_step(result))


def _next_step(result: ImportResult) -> tuple[str, str]:
    if result.traces.new + result.traces.updated > result.traces_without_content:
        return "Find the answers that contradict your documents", "mine-checks --kb FOLDER"
    if result.judgments.total or result.labels.total:
        return "Find out whether the judge can be believed", "judge-audit"
    return "Look at what was stored", 'sql "SELECT * FROM traces LIMIT 5"'


def render_left_out(result: ImportResult, console: Console) -> None:
    if not (errors := result.left_out):
        return
    console.print("Left out:", style="bold red")
    for error in errors[:_MAX_ERRORS]:
        console.print(f"  {printable(_place(error))}: {printable(error.cause)}", soft_wrap=True)
        if error.hint:
            console.print(indented(printable(error.hint), 4), style="dim")
    if len(errors) > _MAX_ERRORS:
        console.print(f"  … and {len(errors) - _MAX_ERRORS:,} more; --format json lists them.")


def _headline(result: ImportResult) -> str:
    if result.up_to_date:
        return f"The service has nothing since {result.pulled_since:%Y-%m-%d %H:%M} UTC."
    if not result.committed and not (result.dry_run and result.read_something):
        return "Nothing was stored."
    formats = Counter(source for _, source in result.records)
    exports = formats.pop(EXPORT, 0)
    files = count(len({file for file, _ in result.records}) - exports, "file")
    kinds = ", ".join(f"{n} {name}" if len(formats) > 1 else name for name, n in formats.items())
    read = {count(exports, "export"): exports, f"{files} ({kinds})": formats}
    what = " and ".join(text for text, any_read in read.items() if any_read)
    if result.pulled_since:
        records = count(result.records.total(), f"{kinds} record")
        what = f"{records} since {result.pulled_since:%Y-%m-%d %H:%M} UTC"
    if result.dry_run:
        return f"Dry run: read {what} and stored nothing. It would store:"
    return f"Imported {what} into {printable(result.store)}"


def _counts(result: ImportResult) -> Table | str:
    if not (result.committed or result.dry_run):
        return "--strict stores nothing if any of the input would be left out."
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column()
    for title in ("new", "updated", "already there"):
        table.add_column(title, justify="right")
    for name, tally in result.tallies.items():
        if tally.total:
            table.add_row(
                name, *(f"{n:,}" for n in (tally.new, tally.updated, tally.already_stored))
            )
    return table


def _place(error: LeftOut) -> str:
    total = f" ({error.records:,} records)" if error.records > 1 else ""
    if not error.lines:
        return f"{error.file}{total}"
    lines = sorted(error.lines)
    others = "".join(f", {line}" for line in lines[1:_MAX_LINES])
    more = ", …" if len(lines) > _MAX_LINES else ""
    return f"{error.file}:{lines[0]}{others}{more}{total}"
