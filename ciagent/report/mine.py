"""Console reports of `mine-checks`: mined checks, stale checks and the list of facts."""

from rich.console import Console
from rich.text import Text

from ciagent.mine import Candidate, FactListing, Mining, Staleness, Standing
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.mining import MinedQuery
from ciagent.mine.stale import CheckedFact, Freshness
from ciagent.report.terminal import count, excerpt, printable

_STYLES = {Standing.VALIDATED: "green", Standing.REJECTED: "red", Standing.UNVALIDATED: "yellow"}
_MAX_LISTED = 10
_MAX_LINE_CHARS = 240


def render_mining(mining: Mining, console: Console) -> None:
    _render_mining(mining, set(Standing), console)


def render_after_review(mining: Mining, console: Console) -> None:
    console.print()
    _render_mining(mining, {Standing.REJECTED}, console)


def _render_mining(mining: Mining, shown: set[Standing], console: Console) -> None:
    render_kb(mining.kb, console)
    for mined in mining.queries:
        if candidates := [c for c in mined.candidates if c.status in shown]:
            console.print()
            console.print(excerpt(mined.query.query, _MAX_LINE_CHARS), style="bold")
            for candidate in candidates:
                render_candidate(candidate, console)
    unmined = [mined for mined in mining.queries if not mined.candidates and not mined.is_covered]
    if unmined:
        _heading(console, "Queries for which no checkable fact was found")
        for mined in unmined[:_MAX_LISTED]:
            _indented(console, excerpt(mined.query.query))
        _and_more(console, len(unmined))
    _render_reference_conflicts(mining, console)
    _render_kb_conflicts(mining, console)
    _render_totals(mining, console)


def _render_reference_conflicts(mining: Mining, console: Console) -> None:
    conflicts = [(mined, conflict) for mined in mining.queries for conflict in mined.conflicts]
    if conflicts:
        _heading(console, "References that contradict the knowledge base", "yellow")
    for mined, conflict in conflicts:
        _indented(console, excerpt(mined.query.query))
        said = f'the reference ({conflict.reference.origin}) says "{conflict.said}"'
        _indented(console, excerpt(said, _MAX_LINE_CHARS), 4)
        _indented(console, _says(conflict.fact), 4)


def _render_totals(mining: Mining, console: Console) -> None:
    if mining.model_errors:
        _heading(console, f"{count(len(mining.model_errors), 'model call')} failed", "red")
        for error in mining.model_errors[:_MAX_LISTED]:
            _indented(console, excerpt(error, _MAX_LINE_CHARS))
    covered = sum(mined.is_covered for mined in mining.queries)
    totals = [f"{len(mining.new(status)):,} {status}" for status in Standing]
    console.print()
    queries = count(len(mining.queries), "query", "queries")
    console.print(f"Coverage: {covered:,} of {queries} can be checked by a fact.")
    console.print(f"New candidates: {', '.join(totals)}.")
    if any(not mined.references for mined, _ in mining.new(Standing.UNVALIDATED)):
        console.print("To validate a candidate, give its query a `reference`: a known-good answer.")
    path = printable(str(mining.spec_file.path))
    if mining.written:
        console.print(f"Wrote {count(mining.written, 'check')} to {path}.", style="green")
    elif mining.new(Standing.VALIDATED):
        console.print(f"Nothing was written; --yes adds the validated checks to {path}.")
    else:
        console.print(f"{path} is unchanged.")


def render_question(mined: MinedQuery, number: int, total: int, console: Console) -> None:
    console.print()
    console.print(f"[{number}/{total}] {excerpt(mined.query.query, _MAX_LINE_CHARS)}", style="bold")
    for reference in mined.references[:1]:
        _indented(console, f"reference: {excerpt(reference.answer, _MAX_LINE_CHARS)}", style="dim")


def render_candidate(candidate: Candidate, console: Console, *, evidence: bool = False) -> None:
    check = candidate.check
    is_kept = candidate.in_spec and candidate.status is not Standing.REJECTED
    label = "in the spec" if is_kept else candidate.status.value
    line = Text.assemble((f"{label:<12}", "dim" if is_kept else _STYLES[candidate.status]))
    line.append(excerpt(check.value), "bold")
    line.append(f"  about {excerpt(check.about)}" if check.about else "")
    calculated = candidate.status is Standing.VALIDATED and "calculated from other figures"
    line.append(f"  {excerpt(check.source or calculated or '')}", "cyan")
    line.append("  suggested by the model" if candidate.proposed_by == "llm" else "", "dim")
    line.rstrip()
    console.print(Text("  ") + line)
    if is_kept:
        return
    details = [check.quote] if check.quote else []
    details += [candidate.reason] if evidence or candidate.status is not Standing.VALIDATED else []
    details += [f"answer: {candidate.answer}"] if candidate.answer else []
    details += [f"fails: {wrong}" for wrong in candidate.wrong_answers[:3] if evidence]
    for detail in details:
        _indented(console, excerpt(detail, _MAX_LINE_CHARS), 14, style="dim")


def render_facts(listing: FactListing, console: Console) -> None:
    kb, path = listing.kb, None
    for fact in kb.facts:
        if fact.path != path:
            console.print(printable(path := fact.path), style="bold")
        line = Text(f"{fact.line:>6}  {fact.value.kind:<10}  ")
        line.append(f"{excerpt(fact.value.text, 200):<24}", "bold")
        room = max(console.width - len(line) - 2, 20)
        line.append(f"  {excerpt(fact.label or fact.sentence, room)}", "dim")
        console.print(line, soft_wrap=True)
    console.print()
    render_kb(kb, console)


def render_staleness(staleness: Staleness, console: Console) -> None:
    render_kb(staleness.kb, console)
    for checked in staleness.checks:
        if checked.is_stale or checked.status is Freshness.UNKNOWN:
            _render_stale(checked, console)
    moved = sum(checked.status is Freshness.MOVED for checked in staleness.checks)
    supported = len(staleness.checks) - len(staleness.stale) - len(staleness.unknown)
    console.print()
    console.print(
        f"The knowledge base supports {supported:,} of {count(len(staleness.checks), 'check')}"
        + (f" ({moved:,} in a new place)." if moved else "."),
        style="green" if supported == len(staleness.checks) else "red",
    )
    if staleness.without_source:
        console.print(f"Not checked: {count(staleness.without_source, 'fact')} without a `source`.")
    if staleness.stale:
        console.print("Correct each stale check's reference, delete the check, and mine again.")


def _render_stale(checked: CheckedFact, console: Console) -> None:
    console.print()
    label = "stale" if checked.is_stale else "not checked"
    console.print(Text.assemble((label, "red"), "  ", (excerpt(checked.query.query), "bold")))
    _indented(
        console, excerpt(f"was: {checked.check.value}  {checked.check.source}", _MAX_LINE_CHARS)
    )
    if checked.now:
        _indented(
            console,
            excerpt(f"now: {checked.now.value.text}  {checked.now.source}", _MAX_LINE_CHARS),
        )
        _indented(console, excerpt(checked.now.passage, _MAX_LINE_CHARS), 7, style="dim")
    else:
        _indented(console, "now: not stated" if checked.is_stale else "its document was skipped")


def render_kb(kb: KnowledgeBase, console: Console) -> None:
    console.print(
        f"Read {count(len(kb.documents), 'document')} in {printable(str(kb.root))}: "
        f"{count(len(kb.facts), 'hard fact')}."
    )
    others = [file for file in kb.skipped if not file.unreadable]
    for file in [file for file in kb.skipped if file.unreadable] + others[:_MAX_LISTED]:
        style = "yellow" if file.unreadable else "dim"
        _indented(
            console, excerpt(f"skipped {file.path}: {file.cause}", _MAX_LINE_CHARS), style=style
        )
    _and_more(console, len(others))


def _render_kb_conflicts(mining: Mining, console: Console) -> None:
    if mining.kb_conflicts:
        _heading(console, "The knowledge base contradicts itself", "yellow")
    for number, conflict in enumerate(mining.kb_conflicts[:_MAX_LISTED]):
        if number:
            console.print()
        _indented(console, _says(conflict.first))
        _indented(console, _says(conflict.second))
    _and_more(console, len(mining.kb_conflicts))


def _says(fact: KbFact) -> str:
    return excerpt(f'{fact.source} says "{fact.value.text}": {fact.passage}', _MAX_LINE_CHARS)


def _heading(console: Console, title: str, colour: str = "") -> None:
    console.print()
    console.print(title, style=f"bold {colour}")


def _indented(console: Console, text: str, indent: int = 2, style: str = "") -> None:
    for line in Text(text, style).wrap(console, max(console.width - indent, 20)):
        line.rstrip()
        console.print(Text(" " * indent) + line)


def _and_more(console: Console, total: int) -> None:
    if total > _MAX_LISTED:
        _indented(console, f"and {total - _MAX_LISTED:,} more. Use --format json to see all.")
