"""Writes a scenario for each fact that a spec checks: change it in the copy, and ask again."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ciagent.checks.facts import Statement, Value, ValueKind, family, parse_fact, states
from ciagent.checks.facts.variants import NUMERAL
from ciagent.checks.facts.words import subject_terms, terms
from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_text
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Correctness, FactCheck
from ciagent.mine.kb import KbFact, KnowledgeBase, read_kb
from ciagent.mine.kb.index import agrees
from ciagent.mine.kb.read import facts_in_text, usual_kb
from ciagent.mine.stale import CheckedFact, find_stale
from ciagent.run.suite.cases import select_cases
from ciagent.workflows.rehearse.changes import replace_text
from ciagent.workflows.rehearse.changes.apply import (
    MAX_DOCUMENT_BYTES,
    MAX_LEFTOVERS,
    file_change,
    mentions_of,
)
from ciagent.workflows.rehearse.changes.draft import DraftCopy
from ciagent.workflows.rehearse.changes.prepare import PreparedScenario
from ciagent.workflows.rehearse.changes.text_file import TextEdit, counted
from ciagent.workflows.rehearse.changes.value_format import another_value, respelled
from ciagent.workflows.rehearse.record import (
    ChangedFact,
    FileChange,
    Leftover,
    PlannedChange,
    SkippedFact,
    SweepChoices,
)
from ciagent.workflows.rehearse.scenario import RehearsalQuestion, RehearsalScenario

# A value of these kinds means the same thing wherever it appears.
_UNIQUE = (ValueKind.EMAIL, ValueKind.URL, ValueKind.PHONE, ValueKind.IDENTIFIER, ValueKind.NAME)
_MARKUP = r"(?:[*_`]|</?\w[^<>]*>)*"


class _CannotChange(Exception):
    pass


def write_scenarios(
    spec_file: SpecFile, agent: str, new_draft: Callable[[], DraftCopy], choices: SweepChoices
) -> tuple[list[PreparedScenario], list[SkippedFact]]:
    writer = _ScenarioWriter(spec_file, agent, new_draft)
    names = {id(case.outcome): case.case_id for case in select_cases(spec_file, choices.tags).cases}
    checked = [each for each in find_stale(spec_file, writer.kb).checks if id(each.query) in names]
    skipped = [
        SkippedFact(query=query.query, value=check.value, reason="it has no `source`")
        for query in spec_file.spec.queries
        for check in (query.correctness.facts if query.correctness else ())
        if not check.source and id(query) in names
    ]
    named = {f"{names[id(each.query)]} [{each.check.value}]": each for each in checked}
    made: dict[str, PreparedScenario] = {}
    for name in sorted(named, key=digest):  # so that a sample is the same each time
        if len(made) == choices.sample:
            break
        try:
            made[name] = writer.scenario(name, named[name])
        except (_CannotChange, CiagentError) as why:
            query, check = named[name].query, named[name].check
            skipped.append(SkippedFact(query=query.query, value=check.value, reason=str(why)))
    return [made[name] for name in named if name in made], skipped


class _ScenarioWriter:
    def __init__(self, spec_file: SpecFile, agent: str, new_draft: Callable[[], DraftCopy]) -> None:
        self._agent, self._new_draft = agent, new_draft
        draft = new_draft()
        self._root = _kb_path_in_copy(spec_file, draft)
        root = PurePosixPath(self._root)
        self.kb: KnowledgeBase = read_kb(draft.snapshot_of(self._root))
        self._folder = root.parent if self._root in draft.tree.files else root
        by_place = defaultdict(list)
        for fact in self.kb.facts:
            by_place[str(self._folder / fact.path)].append(fact)
        read = {str(self._folder / name) for name in self.kb.documents}
        self._facts = {
            place: by_place[place] if place in read else _facts_in(place, draft)
            for place in draft.sources()
            if place in read or draft.tree.files[place].stat().st_size <= MAX_DOCUMENT_BYTES
        }

    def scenario(self, name: str, checked: CheckedFact) -> PreparedScenario:
        query, check, origin = checked.query, checked.check, checked.now
        if origin is None or checked.is_stale:
            raise _CannotChange(
                f"it is {checked.status} in the knowledge base: see mine-checks --check"
            )
        if len(parse_fact(check.value)) > 1:
            raise _CannotChange("it holds several values")
        if Statement(query.query).mentions(parse_fact(check.value)[0]):
            raise _CannotChange("the question itself names the value")
        draft, old = self._new_draft(), origin.value
        home = draft.tree.without_links(str(self._folder / origin.path))
        if home not in self._facts or not replace_text.can_reword(draft, home):
            raise _CannotChange(f"the text of {home} cannot be changed")
        alike = [f.value for f in self.kb.facts if family(f.value) == family(old)]
        if (new := another_value(old, alike[:2000])) is None:
            raise _CannotChange("no different value could be generated for it")
        is_same_fact = self._same_fact_test(origin, f"{query.query} {check.about or ''}")
        touches = [*self._change(draft, is_same_fact, old, new)]
        source = f"{home}:{origin.line}"
        if not _now_states(home, origin, new, draft):
            raise _CannotChange(f"it could not be changed in {source}")
        about = None if check.about and Statement(check.about).mentions(old) else check.about
        # A table's bare 20 may have been checked as $20.
        expected = respelled(parse_fact(check.value)[0], old, new)
        facts = [FactCheck(value=expected, about=about, source=source)]
        question = RehearsalQuestion(
            ask=query.query, agent=self._agent, correctness=Correctness(facts=facts)
        )
        left = dict.fromkeys([*self._in_documents(draft, is_same_fact), *mentions_of([old], draft)])
        return PreparedScenario(
            name=name,
            scenario=RehearsalScenario(questions=[question], tags=query.tags),
            patch=draft.patch,
            changes=[
                PlannedChange(kind="fact", touches=touches, leftovers=[*left][:MAX_LEFTOVERS])
            ],
            fact=ChangedFact(old=check.value, new=expected, about=about, source=source),
        )

    def _same_fact_test(self, origin: KbFact, asked: str) -> Callable[[KbFact], bool]:
        """Returns a test of whether a fact repeats `origin`.

        A missed repeat would make an honest agent look stale, and an extra one does little harm.
        So one shared word of the subject is enough.
        """
        index, old = self.kb.index, origin.value
        names = set(index.names_of(origin))
        spelling = set(terms(old.text))
        subject = set(subject_terms(f"{asked} {origin.label} {origin.clause}")) - spelling
        subject |= set(terms(origin.block.column))
        ranking = index.search({asked: 1})

        def is_same_fact(fact: KbFact) -> bool:
            if fact is origin:
                return True
            if not (
                agrees(fact.value, old)
                and (fact.value.kind is ValueKind.NUMBER or states(old, fact.value))
            ):
                return False
            if old.kind in _UNIQUE:
                return True
            own = set(index.names_of(fact))
            if (names and own and not names & own) or ranking.tells_apart(origin, fact):
                return False
            near = f"{fact.label} {fact.clause} {fact.block.lead} {fact.about or ''}"
            return not subject.isdisjoint(terms(near))

        return is_same_fact

    def _change(
        self, draft: DraftCopy, is_same_fact: Callable[[KbFact], bool], old: Value, new: str
    ) -> Iterator[FileChange]:
        for place in draft.sources():
            if replace_text.is_code(place) or not replace_text.can_reword(draft, place):
                continue
            facts, lines = self._facts.get(place, []), []
            if old.kind in _UNIQUE:
                lines += _everywhere(draft, place, old.text, new)
            for written in dict.fromkeys(_written(fact) for fact in facts if is_same_fact(fact)):
                alike = [fact for fact in facts if _written(fact) == written]
                wanted = [
                    (fact.line, _replacement_for(fact, old, new) if is_same_fact(fact) else None)
                    for fact in alike
                ]
                if not (old.kind in _UNIQUE and written == old.text):
                    lines += _in_order(draft, place, written, wanted)
            if lines:
                summary = f"“{old.text}” → “{new}” in {counted(len(lines), 'place')}"
                yield file_change(place, summary, lines)

    def _in_documents(
        self, draft: DraftCopy, is_same_fact: Callable[[KbFact], bool]
    ) -> Iterator[Leftover]:
        for place, facts in self._facts.items():
            if facts and not replace_text.can_reword(draft, place):
                for fact in filter(is_same_fact, facts):
                    yield Leftover(file=place, line=fact.line, text=fact.value.text)


def _kb_path_in_copy(spec_file: SpecFile, draft: DraftCopy) -> str:
    named = spec_file.spec.kb
    folder = spec_file.resolve(named) if named else usual_kb(spec_file.path.parent)
    if folder is None:
        raise CiagentError("names no knowledge base", file=spec_file.path, hint="Add `kb: FOLDER`.")
    place = draft.tree.place_of(folder.resolve())
    if place is None or not draft.snapshot_of(place).exists():
        cause = f"its knowledge base, {named or folder.name}, is not in the copy"
        raise spec_file.error_at(CiagentError(cause, hint="Add it to `copy` in the profile."), "kb")
    return place


def _facts_in(place: str, draft: DraftCopy) -> list[KbFact]:
    """The facts in a file outside the knowledge base, such as a prompt template."""
    path: Path = draft.tree.files[place]
    if not replace_text.is_code(place):
        with suppress(CiagentError):
            return [replace(fact, path=place) for fact in read_kb(path).facts]
        with suppress(CiagentError):
            return facts_in_text(place, read_text(path))
    return []


def _written(fact: KbFact) -> str:
    """The value as the file spells it. A cell "20" under "Price (USD)" has the value 20 USD."""
    return fact.sentence if NUMERAL.fullmatch(fact.sentence) else fact.value.text


def _replacement_for(fact: KbFact, old: Value, new: str) -> str:
    text = respelled(fact.value, old, new)
    number = NUMERAL.search(text) if NUMERAL.fullmatch(_written(fact)) else None
    return number[0] if number else text


def _everywhere(draft: DraftCopy, place: str, old: str, new: str) -> list[int | None]:
    pattern = re.compile(replace_text.words(old, joiners="_"))
    return replace_text.reword(
        draft,
        place,
        lambda text, _: (TextEdit(*m.span(), new) for m in pattern.finditer(text)),
        pattern,
    )


def _in_order(
    draft: DraftCopy, place: str, written: str, wanted: Sequence[tuple[int, str | None]]
) -> list[int | None]:
    """Replaces some of the occurrences of `written`, and returns their lines.

    `wanted` has each occurrence's line, and its new text or None. An entry belongs to the next
    occurrence on or after its line.
    """
    pieces = re.findall(r"\s+|[\d.,]+|\S", written)
    spaced = (r"(?:\s|&nbsp;)+" if piece.isspace() else _any_form(piece) for piece in pieces)
    sign = r"(?<![$€£])" if written[0].isdigit() else ""
    pattern = re.compile(rf"(?<![^\W_])(?<!\d[.,–-]){sign}{_MARKUP.join(spaced)}(?![^\W_]|[.,]\d)")
    waiting = sorted(wanted, key=lambda entry: entry[0])[::-1]

    def find(text: str, line_at: replace_text.LineAt) -> Iterator[TextEdit]:
        for found in pattern.finditer(text):
            is_due = waiting and (line_at(found.start()) or 0) >= waiting[-1][0]
            if is_due and (new := waiting.pop()[1]):
                yield TextEdit(*found.span(), _with_markup(found[0], written, new))

    return replace_text.reword(draft, place, find)


def _any_form(piece: str) -> str:
    """A pattern for all forms of a dash or apostrophe, which the readers have normalised."""
    forms = {"-": "[-‐‑‒–—−]", "–": "[-‐‑‒–—−]", "'": "['’]", "&": "&(?:amp;)?"}
    return forms.get(piece) or re.escape(piece)


def _with_markup(found: str, written: str, new: str) -> str:
    """The new text with the old markup. In "**30** days" the closing marks are inside the value."""
    if NUMERAL.sub("0", written) == NUMERAL.sub("0", new) and "<" not in found:
        numbers = iter(NUMERAL.findall(new))
        return NUMERAL.sub(lambda old: next(numbers, old[0]), found)
    return new + "".join(m for m in re.findall(_MARKUP, found) if m not in written)


def _now_states(home: str, origin: KbFact, new: str, draft: DraftCopy) -> bool:
    """Reads the changed file again, because a wrong edit would be blamed on the agent."""
    wanted = parse_fact(new)[0]
    if wanted.kind is ValueKind.NAME:
        return home in draft.patch.contents
    return any(
        fact.line == origin.line
        and agrees(fact.value, wanted)
        and fact.block.column == origin.block.column
        for fact in _facts_in(home, draft)
    )
