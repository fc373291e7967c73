"""Goldens on the console: what was saved, what there is, and how two versions differ."""

import shlex
from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ciagent.core.outcome import Status
from ciagent.report.run.sentences import percent
from ciagent.report.terminal import count, excerpt, printable, say_next
from ciagent.workflows.regressions.diff import Diff, Paired, QueryDiff, Shift
from ciagent.workflows.regressions.golden_writer import GoldenBatch, ListedGolden

_MAX_LISTED = 20
_RESULT_STYLES = {"written": "green", "unchanged": "dim", "refused": "red", "error": "magenta"}
_HEADLINES = {
    Status.FAIL: ("REGRESSED", "bold red"),
    Status.ERROR: ("NOT MEASURED", "bold yellow"),
    Status.PASS: ("NO REGRESSION", "bold green"),
}
_MEASURES = {
    "cost_usd": ("Cost", "${:.4g}"),
    "total_tokens": ("Tokens", "{:,.0f}"),
    "llm_calls": ("Model calls", "{:.3g}"),
    "latency_ms": ("Latency", "{:,.0f} ms"),
}


def render_golden_batch(batch: GoldenBatch, console: Console) -> None:
    written = batch.having("written")
    verb = "Would write" if batch.dry_run else "Wrote"
    parts = [f"{verb} {count(len(written), 'golden')} of {batch.agent} as {batch.version}"]
    if written and written[0].path:
        parts[0] += f", in {written[0].path.parent}"
    others = {"unchanged": "already there", "refused": "refused", "error": "not measured"}
    parts += [f"{n:,} {word}" for key, word in others.items() if (n := len(batch.having(key)))]
    console.print(printable("; ".join(parts) + "."), style="bold")
    ordered = sorted(batch.goldens, key=lambda saved: (saved.path is not None, not saved.reason))
    for saved in ordered[:_MAX_LISTED]:
        title = excerpt(saved.query or f"trace {saved.trace_id}", console.width - 14)
        console.print(
            Text.assemble("  ", (f"{saved.result:<10}", _RESULT_STYLES[saved.result]), title)
        )
        if saved.reason:
            console.print(" " * 12 + excerpt(saved.reason, 300), style="dim")
    if len(ordered) > _MAX_LISTED:
        console.print(f"  and {len(ordered) - _MAX_LISTED:,} more (--format json lists all)")
    if batch.queries_added:
        added = count(batch.queries_added, "query", "queries")
        console.print(f"{'Would add' if batch.dry_run else 'Added'} {added} to the spec.")
    if any(saved.query for saved in batch.having("refused")):
        console.print("--force-save keeps an answer that was refused.", style="dim")
    for note in batch.notes:
        console.print(printable(f"Note: {note}"), style="yellow")


def render_recorded_goldens(batch: GoldenBatch, console: Console) -> None:
    render_golden_batch(batch, console)
    if batch.having("written", "unchanged"):
        say_next(console, "Compare the agent's answers with the goldens", "test")


def render_baselines(goldens: Sequence[ListedGolden], console: Console) -> None:
    if not goldens:
        console.print("There are no goldens yet. `ciagent record` makes them.")
        return
    table = Table("Agent", "Version", "Saved", "In use", "Query", box=None, pad_edge=False)
    for golden in goldens:
        cells = (golden.agent, golden.version, (golden.captured_at or "")[:10])
        table.add_row(
            *map(printable, cells), "yes" if golden.in_use else "", excerpt(golden.query, 60)
        )
    console.print(table)
    *older, newest = map(shlex.quote, sorted({golden.version for golden in goldens}))
    if older:
        say_next(console, "Compare two versions", f"diff -b {older[-1]} -c {newest}")
    else:
        say_next(console, "After a change, keep another version", "record --version NAME")


def render_diff(diff: Diff, console: Console) -> None:
    subject = f"{diff.baseline} → {diff.compare}, on {count(len(diff.queries), 'query', 'queries')}"
    console.print(Text.assemble(_HEADLINES[diff.status], "  ", printable(subject)))
    shifts = Counter(query.correctness for query in diff.queries)
    answers = sum(query.answer_changed for query in diff.queries)
    tools = sum(bool(query.tools_changed) for query in diff.queries)
    console.print(f"Correctness: {', '.join(f'{n:,} {shift}' for shift, n in shifts.items())}.")
    if errors := error_note(diff):
        console.print(printable(errors), style="magenta")
    console.print(f"Changed: {count(answers, 'answer')}, {count(tools, 'tool sequence')}.\n")
    table = Table(
        "Mean", "Before", "After", "Up", "Down", "Beyond noise?", box=None, pad_edge=False
    )
    if rate := diff.pass_rate:
        table.add_row("Pass rate", percent(rate.baseline), percent(rate.compare), *_test(rate))
    for name, paired in diff.measures.items():
        title, style = _MEASURES[name]
        table.add_row(title, *map(style.format, (paired.baseline, paired.compare)), *_test(paired))
    if table.rows:
        console.print(table)
    changed = [q for q in diff.queries if q.answer_changed or q.tools_changed or _shifted(q)]
    for query in changed[:_MAX_LISTED]:
        _show_query(query, console)
    if len(changed) > _MAX_LISTED:
        console.print(f"\nand {len(changed) - _MAX_LISTED:,} more (--format json lists all)")
    for name, only in (
        (diff.baseline, diff.only_in_baseline),
        (diff.compare, diff.only_in_compare),
    ):
        if only:
            said = (
                f"\nOnly in {name}, so not compared: {len(only):,}, such as {excerpt(only[0], 50)}"
            )
            console.print(printable(said), style="yellow")
    if diff.status is Status.ERROR and diff.only_in_baseline:
        console.print("`record --force-save` keeps failing answers too; --query compares a part.")
    elif diff.status is not Status.ERROR:
        sides = f"-b {shlex.quote(diff.baseline)} -c {shlex.quote(diff.compare)}"
        say_next(console, "See the changes as a page", f"diff {sides} --open")


def error_note(diff: Diff) -> str | None:
    sides = {
        diff.baseline: [query.baseline for query in diff.queries],
        diff.compare: [query.compare for query in diff.queries],
    }
    counts = [
        f"{errors:,} of {sum(side.attempted for side in own):,} in {name}"
        for name, own in sides.items()
        if (errors := sum(side.errors for side in own))
    ]
    return f"Attempts that ended in an error: {', and '.join(counts)}." if counts else None


def _test(paired: Paired) -> tuple[str, str, str]:
    verdict = "yes" if paired.exceeds_noise else "cannot tell"
    moved = paired.rose or paired.fell
    return (
        f"{paired.rose:,}",
        f"{paired.fell:,}",
        f"{verdict} (p = {paired.p_value:.2g})" if moved else "no change",
    )


def _shifted(query: QueryDiff) -> bool:
    return query.correctness not in (Shift.SAME, Shift.NOT_COMPARED)


def _show_query(query: QueryDiff, console: Console) -> None:
    old, new, room = query.baseline, query.compare, console.width - 6
    shift = f"  {query.correctness} ({old.passed}/{old.scored} → {new.passed}/{new.scored})"
    console.print(Text.assemble("\n", (excerpt(query.query, 60), "bold"), shift * _shifted(query)))
    if new.problem and _shifted(query):
        console.print(f"  {excerpt(new.problem, 300)}")
    if query.answer_changed:
        start = _first_difference(old.answer or "", new.answer or "", room)
        for sign, answer, style in (
            ("-", old.answer or "", "red"),
            ("+", new.answer or "", "green"),
        ):
            console.print(
                f"  {sign} {'…' * bool(start)}{excerpt(answer[start:], room)}", style=style
            )
    if query.tools_changed:
        was, now = (", ".join(side.tools or ()) or "none" for side in (old, new))
        console.print(f"  tools: {excerpt(was, room // 2)} → {excerpt(now, room // 2)}")


def _first_difference(old: str, new: str, room: int) -> int:
    """Where to start quoting, so that the change is in view."""
    same = next(
        (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b),
        min(len(old), len(new)),
    )
    return 0 if same < room * 2 // 3 else same - room // 3
