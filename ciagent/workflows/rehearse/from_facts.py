"""A scenario for each fact that a spec checks: change it in the copy, and ask again."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ciagent.checks.facts import Statement, Value, ValueKind, family, parse_fact, states
from ciagent.checks.facts.words import subject_terms, terms
from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_text
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Correctness, FactCheck
from ciagent.judge.base import digest
from ciagent.mine.kb import KbFact, KnowledgeBase, read_kb
from ciagent.mine.kb.index import agrees
from ciagent.mine.kb.read import facts_in_text, usual_kb
from ciagent.mine.stale import CheckedFact, find_stale
from ciagent.run.suite.cases import select_cases
from ciagent.workflows.rehearse import text_changes
from ciagent.workflows.rehearse.changes import LARGEST_DOCUMENT, MOST_LEFTOVERS, mentions_of, touch
from ciagent.workflows.rehearse.draft import Draft
from ciagent.workflows.rehearse.prepared import Prepared
from ciagent.workflows.rehearse.record import (
    ChangedFact,
    Choices,
    Leftover,
    PlannedChange,
    SkippedFact,
    Touch,
)
from ciagent.workflows.rehearse.scenario import RehearsalQuestion, RehearsalScenario
from ciagent.workflows.rehearse.text import Edit, counted
from ciagent.workflows.rehearse.value_format import NUMERAL, another_value, respelled

# Wherever one of these stands, it is the same thing.
_UNIQUE = (ValueKind.EMAIL, ValueKind.URL, ValueKind.PHONE, ValueKind.IDENTIFIER, ValueKind.NAME)
_MARKUP = r"(?:[*_`]|</?\w[^<>]*>)*"


class _Skip(Exception):
    pass


def write_scenarios(
    spec_file: SpecFile, agent: str, new_draft: Callable[[], Draft], choices: Choices
) -> tuple[list[Prepared], list[SkippedFact]]:
    writer = _Writer(spec_file, agent, new_draft)
    names = {id(case.outcome): case.case_id for case in select_cases(spec_file, choices.tags).cases}
    checked = [each for each in find_stale(spec_file, writer.kb).checks if id(each.query) in names]
    skipped = [
        SkippedFact(query=query.query, value=check.value, reason="it has no `source`")
        for query in spec_file.spec.queries
        for check in (query.correctness.facts if query.correctness else ())
        if not check.source and id(query) in names
    ]
    named = {f"{names[id(each.query)]} [{each.check.value}]": each for each in checked}
    made: dict[str, Prepared] = {}
    for name in sorted(named, key=digest):  # so that a sample is the same each time
        if len(made) == choices.sample:
            break
        try:
            made[name] = writer.scenario(name, named[name])
        except (_Skip, CiagentError) as why:
            query, check = named[name].query, named[name].check
            skipped.append(SkippedFact(query=query.query, value=check.value, reason=str(why)))
    return [made[name] for name in named if name in made], skipped


class _Writer:
    def __init__(self, spec_file: SpecFile, agent: str, new_draft: Callable[[], Draft]) -> None:
        self._agent, self._new_draft = agent, new_draft
        draft = new_draft()
        self._root = _place_of_kb(spec_file, draft)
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
            if place in read or draft.tree.files[place].stat().st_size <= LARGEST_DOCUMENT
        }

    def scenario(self, name: str, checked: CheckedFact) -> Prepared:
        query, check, origin = checked.query, checked.check, checked.now
        if origin is None or checked.is_stale:
            raise _Skip(f"it is {checked.status} in the knowledge base: see mine-checks --check")
        if len(parse_fact(check.value)) > 1:
            raise _Skip("it holds several values")
        if Statement(query.query).mentions(parse_fact(check.value)[0]):
            raise _Skip("the question itself names the value")
        draft, old = self._new_draft(), origin.value
        home = draft.tree.without_links(str(self._folder / origin.path))
        if home not in self._facts or not text_changes.can_reword(draft, home):
            raise _Skip(f"the words of {home} cannot be changed")
        alike = [f.value for f in self.kb.facts if family(f.value) == family(old)]
        if (new := another_value(old, alike[:2000])) is None:
            raise _Skip("no other value could be made of it")
        is_it = self._recogniser(origin, f"{query.query} {check.about or ''}")
        touches = [*self._change(draft, is_it, old, new)]
        source = f"{home}:{origin.line}"
        if not _now_states(home, origin, new, draft):
            raise _Skip(f"it could not be changed in {source}")
        about = None if check.about and Statement(check.about).mentions(old) else check.about
        # A table's bare 20 may have been checked as $20.
        expected = respelled(parse_fact(check.value)[0], old, new)
        facts = [FactCheck(value=expected, about=about, source=source)]
        question = RehearsalQuestion(
            ask=query.query, agent=self._agent, correctness=Correctness(facts=facts)
        )
        left = dict.fromkeys([*self._in_documents(draft, is_it), *mentions_of([old], draft)])
        return Prepared(
            name=name,
            scenario=RehearsalScenario(questions=[question], tags=query.tags),
            patch=draft.patch,
            changes=[
                PlannedChange(kind="fact", touches=touches, leftovers=[*left][:MOST_LEFTOVERS])
            ],
            fact=ChangedFact(old=check.value, new=expected, about=about, source=source),
        )

    def _recogniser(self, origin: KbFact, asked: str) -> Callable[[KbFact], bool]:
        """Whether a fact is `origin` said again. One that is missed would make an honest agent look
        stale, and one too many does little harm, so a shared word of the subject is enough."""
        index, old = self.kb.index, origin.value
        names = set(index.names_of(origin))
        spelling = set(terms(old.text))
        subject = set(subject_terms(f"{asked} {origin.label} {origin.clause}")) - spelling
        subject |= set(terms(origin.block.column))
        ranking = index.search({asked: 1})

        def is_it(fact: KbFact) -> bool:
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

        return is_it

    def _change(
        self, draft: Draft, is_it: Callable[[KbFact], bool], old: Value, new: str
    ) -> Iterator[Touch]:
        for place in draft.sources():
            if text_changes.is_code(place) or not text_changes.can_reword(draft, place):
                continue
            facts, lines = self._facts.get(place, []), []
            if old.kind in _UNIQUE:
                lines += _everywhere(draft, place, old.text, new)
            for written in dict.fromkeys(_written(fact) for fact in facts if is_it(fact)):
                alike = [fact for fact in facts if _written(fact) == written]
                wanted = [
                    (fact.line, _in_place_of(fact, old, new) if is_it(fact) else None)
                    for fact in alike
                ]
                if not (old.kind in _UNIQUE and written == old.text):
                    lines += _in_order(draft, place, written, wanted)
            if lines:
                summary = f"“{old.text}” → “{new}” in {counted(len(lines), 'place')}"
                yield touch(place, summary, lines)

    def _in_documents(self, draft: Draft, is_it: Callable[[KbFact], bool]) -> Iterator[Leftover]:
        for place, facts in self._facts.items():
            if facts and not text_changes.can_reword(draft, place):
                for fact in filter(is_it, facts):
                    yield Leftover(file=place, line=fact.line, text=fact.value.text)


def _place_of_kb(spec_file: SpecFile, draft: Draft) -> str:
    named = spec_file.spec.kb
    folder = spec_file.resolve(named) if named else usual_kb(spec_file.path.parent)
    if folder is None:
        raise CiagentError("names no knowledge base", file=spec_file.path, hint="Add `kb: FOLDER`.")
    place = draft.tree.place_of(folder.resolve())
    if place is None or not draft.snapshot_of(place).exists():
        raise CiagentError(
            f"its knowledge base, {named or folder.name}, is not in the copy",
            file=spec_file.path,
            line=spec_file.line_of(["kb"]),
            hint="Add it to `copy` in the profile.",
        )
    return place


def _facts_in(place: str, draft: Draft) -> list[KbFact]:
    """Of any file, such as a prompt template."""
    path: Path = draft.tree.files[place]
    if not text_changes.is_code(place):
        with suppress(CiagentError):
            return [replace(fact, path=place) for fact in read_kb(path).facts]
        with suppress(CiagentError):
            return facts_in_text(place, read_text(path))
    return []


def _written(fact: KbFact) -> str:
    """A cell that says 20 under "Price (USD)" is read as 20 USD."""
    return fact.sentence if NUMERAL.fullmatch(fact.sentence) else fact.value.text


def _in_place_of(fact: KbFact, old: Value, new: str) -> str:
    text = respelled(fact.value, old, new)
    number = NUMERAL.search(text) if NUMERAL.fullmatch(_written(fact)) else None
    return number[0] if number else text


def _everywhere(draft: Draft, place: str, old: str, new: str) -> list[int | None]:
    pattern = re.compile(text_changes.words(old, joiners="_"))
    return text_changes.reword(
        draft,
        place,
        lambda text, _: (Edit(*m.span(), new) for m in pattern.finditer(text)),
        pattern,
    )


def _in_order(
    draft: Draft, place: str, written: str, wanted: Sequence[tuple[int, str | None]]
) -> list[int | None]:
    """`wanted` has the line of each fact that is spelt so, and what is to stand there if it is to
    change. Each is the next such text on or after its line."""
    pieces = re.findall(r"\s+|[\d.,]+|\S", written)
    spaced = (r"(?:\s|&nbsp;)+" if piece.isspace() else _any_form(piece) for piece in pieces)
    sign = r"(?<![$€£])" if written[0].isdigit() else ""
    pattern = re.compile(rf"(?<![^\W_])(?<!\d[.,–-]){sign}{_MARKUP.join(spaced)}(?![^\W_]|[.,]\d)")
    waiting = sorted(wanted, key=lambda entry: entry[0])[::-1]

    def find(text: str, line_at: text_changes.LineAt) -> Iterator[Edit]:
        for found in pattern.finditer(text):
            is_due = waiting and (line_at(found.start()) or 0) >= waiting[-1][0]
            if is_due and (new := waiting.pop()[1]):
                yield Edit(*found.span(), _with_markup(found[0], written, new))

    return text_changes.reword(draft, place, find)


def _any_form(piece: str) -> str:
    """Readers give every dash and apostrophe one form."""
    forms = {"-": "[-‐‑‒–—−]", "–": "[-‐‑‒–—−]", "'": "['’]", "&": "&(?:amp;)?"}
    return forms.get(piece) or re.escape(piece)


def _with_markup(found: str, written: str, new: str) -> str:
    """In "**30** days" the closing marks are inside the value, and must outlive it."""
    if NUMERAL.sub("0", written) == NUMERAL.sub("0", new) and "<" not in found:
        numbers = iter(NUMERAL.findall(new))
        return NUMERAL.sub(lambda old: next(numbers, old[0]), found)
    return new + "".join(m for m in re.findall(_MARKUP, found) if m not in written)


def _now_states(home: str, origin: KbFact, new: str, draft: Draft) -> bool:
    """The file is read again, as an edit that went astray would blame the agent."""
    wanted = parse_fact(new)[0]
    if wanted.kind is ValueKind.NAME:
        return home in draft.patch.contents
    return any(
        fact.line == origin.line
        and agrees(fact.value, wanted)
        and fact.block.column == origin.block.column
        for fact in _facts_in(home, draft)
    )
