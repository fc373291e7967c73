"""Recognises the names of subjects in text, and decides which subjects a figure is about."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

from ciagent.mine.claims import cues
from ciagent.mine.claims.figures import Figure, Reach
from ciagent.mine.claims.similar_subjects import Rivals
from ciagent.mine.claims.terms import term_of, terms_of, tokens

Named = dict[Rivals, frozenset[str]]
"""For each group of rivals, the names that are meant."""
_Key = tuple[str, ...]

_ALTERNATIVES = re.compile(r" / |/(?=[A-Z])|,? (?:or|and|&) |, |[():|]| [-—] ")
_WORD_IN_SENTENCE = re.compile(r"(?<=[a-zß-ÿ,] )(?:\*\*|\[)?([^\W\d_][^\W_]*)")
_JOINING = ("and", "or", "at", "for")
_MAX_NAMES_MEANT = 3
_FIRM = frozenset(Reach) - {Reach.PREVIOUS, Reach.CLOSING, Reach.ROW}
_STRUCTURE = (Reach.HEADING, Reach.TITLE, Reach.LIST_LEAD, Reach.OPENING, Reach.CLOSING, Reach.ROW)


def letter_case(text: str) -> Counter[str]:
    """Count how much more often each word is capitalised inside a sentence than it is not."""
    case: Counter[str] = Counter()
    for line in text.split("\n"):
        words = _WORD_IN_SENTENCE.findall(line)
        is_title = not line.endswith(".") and not any(w.islower() and term_of(w) for w in words)
        for word in () if is_title else words:
            case[word.lower()] += -1 if word.islower() else 1
    return case


@dataclass(slots=True)
class Subjects:
    """What one figure is about."""

    nearest: Named = field(default_factory=dict)
    possible: Named = field(default_factory=dict)
    """Also the names further away that it could be about. A group is absent if that is open."""
    vague: set[Rivals] = field(default_factory=set)
    """The groups of which a claim means one member, without saying which."""

    def excludes(self, claim: "Subjects") -> bool:
        """Return whether this fact is certainly about a rival of the claim's subject."""
        return _differ(self.possible, claim.possible)

    def may_exclude(self, claim: "Subjects") -> bool:
        return _differ(self.nearest, claim.nearest) or not claim.vague.isdisjoint(self.nearest)

    def shares(self, claim: "Subjects") -> bool:
        return any(group in self.nearest for group in claim.nearest) and not self.may_exclude(claim)


def _may_name_another(question: str, group: Rivals, names: frozenset[str]) -> bool:
    """Return True for "and on plus?" after Team: the question has a word of a rival's name."""
    others = {word.lower() for name in group - names for word in tokens(name)[-1:]}
    others -= {word.lower() for name in names for word in tokens(name)}
    return not others.isdisjoint(tokens(question.lower()))


def _differ(first: Named, second: Named) -> bool:
    return any(g in first and first[g].isdisjoint(names) for g, names in second.items())


class SubjectNames:
    """The rival names of some sources, and the short forms by which a text may mention them."""

    def __init__(
        self, groups: Iterable[Rivals], case: Mapping[str, int], base: "SubjectNames | None" = None
    ) -> None:
        """The names of `base` are recognised as well."""
        self._case = case
        self._base = base
        self._aliases: dict[_Key, Named] = defaultdict(dict)
        for group in sorted(groups, key=sorted):
            for alias, names in self._aliases_of(group).items():
                self._aliases[alias][group] = names
        self._lengths: dict[str, list[int]] = defaultdict(list)
        for first, length in sorted({(alias[0], len(alias)) for alias in self._aliases})[::-1]:
            self._lengths[first].append(length)
        self.named_in = lru_cache(maxsize=20_000)(self._named_in)
        self._terms_of_name = lru_cache(maxsize=None)(self._name_terms)
        self._meaning = lru_cache(maxsize=None)(self._meaning_of)

    def of_fact(self, fact: Figure) -> Subjects:
        found = Subjects()
        for reach, text in fact.scopes:
            for group, names in self.named_in(text).items():
                found.nearest.setdefault(group, names)
                if group not in found.possible:
                    if reach in _FIRM and not cues.is_comparison(text):
                        found.possible[group] = names | found.nearest[group]
                elif reach is Reach.CLAUSE or (reach in _STRUCTURE and not fact.block.row):
                    found.possible[group] |= names
        return found

    def of_claim(self, claim: Figure, earlier: Sequence[str], asked: Sequence[str]) -> Subjects:
        """Resolve the subject from the claim's surroundings, the answer so far, then the user.

        `earlier` is the answer's previous blocks, and `asked` is the question and then the
        history. Both have the latest first.
        """
        found = Subjects()
        settled: set[Rivals] = set()
        by_heading: set[Rivals] = set()
        # After "It is much like the Pro.", the next "it" is not the Pro.
        scopes = [
            s for s in claim.scopes if s[0] is not Reach.ANTECEDENT or not cues.is_comparison(s[1])
        ]
        # In "it is slower than the Pro, but it uses 70 W", the last name is not the subject.
        firm = _FIRM - {Reach.SENTENCE} if cues.starts_with_pronoun(claim.clause_before) else _FIRM
        for reach, text in (*scopes, *((Reach.PREVIOUS, text) for text in earlier)):
            for group, names in self.named_in(text).items():
                is_firm = reach in firm and not cues.is_comparison(text)
                if not is_firm and not self.terms(Subjects({group: names})):
                    continue  # an ordinary word further away, such as "cashback", is no subject
                if group not in found.nearest:
                    found.nearest[group] = found.possible[group] = names
                    by_heading |= {group} if reach is Reach.HEADING else set()
                elif (
                    reach is Reach.CLAUSE
                    or (reach is Reach.TITLE and group in by_heading)
                    or (is_firm and group not in settled)
                ):
                    found.nearest[group] = found.possible[group] = found.possible[group] | names
                if is_firm:
                    settled.add(group)
        for position, text in enumerate(asked):
            for group, names in self.named_in(text).items():
                if position and group not in settled and _may_name_another(asked[0], group, names):
                    found.vague.add(group)
                    settled.add(group)
                if group not in settled and not found.nearest.setdefault(group, names) < names:
                    found.possible[group] = found.nearest[group] | names
                settled.add(group)
        # In "$9, against $7", the second figure belongs to a subject that is not named.
        is_contrast = cues.is_contrast(claim.before)
        own = self.named_in(claim.scopes[0][1]) if is_contrast else {}
        for group, names in list(found.possible.items()):
            if len(names) > _MAX_NAMES_MEANT:  # "the Pro" is the Pro of the series in the question
                found.possible[group] = found.nearest[group] = self._closest(names, asked[:3])
            if len(found.possible[group]) > _MAX_NAMES_MEANT or (is_contrast and group not in own):
                found.vague.add(group)
                del found.possible[group], found.nearest[group]
        return found

    def _closest(self, names: frozenset[str], texts: Sequence[str]) -> frozenset[str]:
        for text in texts:
            exact = (n for n in self.named_in(text).values() if len(n) <= _MAX_NAMES_MEANT)
            if named := names & frozenset().union(*exact):
                return named
        said = frozenset().union(*map(terms_of, texts))
        shared = {name: len(self._terms_of_name(name) & said) for name in names}
        most = max(shared.values())
        return frozenset(name for name in names if shared[name] == most)

    def terms(self, subjects: Subjects) -> frozenset[str]:
        """Return the terms that the names of these subjects consist of."""
        names = (
            name for n in subjects.nearest.values() if len(n) <= _MAX_NAMES_MEANT for name in n
        )
        return frozenset().union(*map(self._terms_of_name, names))

    def _name_terms(self, name: str) -> frozenset[str]:
        words = [word for word in tokens(name) if self._is_name_word(word)]
        return frozenset(filter(None, map(term_of, words)))

    def holds(self, figure: Figure) -> bool:
        """Return whether the figure is only part of a name, as 14 is in "Aero 14"."""
        if self._base and self._base.holds(figure):
            return True
        if not figure.value.text[0].isalnum() or not self._aliases:
            return False
        before = tokens(figure.before[-80:])
        words = (*before, *tokens(figure.sentence[figure.span[0] : figure.span[1] + 80]))
        return any(
            start <= len(before) < start + len(alias) for start, alias in self.mentions(words)
        )

    def all_mentions(self, text: str) -> list[tuple[int, _Key]]:
        return [
            *self.mentions(tokens(text)),
            *(self._base.all_mentions(text) if self._base else ()),
        ]

    def _named_in(self, text: str) -> Named:
        named: Named = dict(self._base.named_in(text)) if self._base else {}
        for _, alias in self.mentions(tokens(text)):
            for group, names in self._meaning(alias).items():
                named[group] = named.get(group, names) | names
        return named

    def mentions(self, words: Sequence[str]) -> Iterator[tuple[int, _Key]]:
        """Yield the position and alias of each name. The longest match wins."""
        keys = tuple(map(_key_of, words))
        end = 0
        for start, key in enumerate(keys):
            for length in self._lengths.get(key, ()) if start >= end else ():
                alias = keys[start : start + length]
                if alias in self._aliases and self._is_used_as_name(words, start, len(alias)):
                    yield start, alias
                    end = start + length
                    break

    def _is_used_as_name(self, words: Sequence[str], start: int, length: int) -> bool:
        """Tell "on Free" from "it is free": a common word must be written as a name."""
        word = words[start]
        if length == 1 and word.isdigit():
            return start > 0 and words[start - 1].lower() == "the"
        if length > 1 or (self._case.get(word.lower(), 0) >= 0 and term_of(word)):
            return True
        following = "".join(words[start + 1 : start + 2])
        is_subject = not following.islower() or following.endswith("s") or following in _JOINING
        return not word.islower() and (start > 0 or len(words) <= 2 or is_subject)

    def _meaning_of(self, alias: _Key) -> Named:
        """Return what an alias names. "Pro plan" also names the "Pro" of another table."""
        own = self._aliases[alias]
        meaning = dict(own)
        for part in sorted(_runs(alias), key=len, reverse=True):
            other = self._aliases.get(part, {})
            if all(other.get(group) == names for group, names in own.items()):
                meaning = other | meaning
        return meaning

    def _aliases_of(self, group: Rivals) -> dict[_Key, frozenset[str]]:
        holders: dict[_Key, dict[str, frozenset[str]]] = defaultdict(dict)
        uses = Counter(word for name in group for word in set(tokens(name)))
        for name in group:
            for part in {name, *(p for p in _ALTERNATIVES.split(name) if not p.islower())}:
                words = tokens(part)
                keys = frozenset(map(_key_of, words))
                # "Size" alone does not mean "Image Size", but "Image" may.
                opening = words[: 1 + sum(1 for _ in takewhile(lambda word: uses[word] > 1, words))]
                is_title = not any(word.islower() and term_of(word) for word in words)
                opening = opening if is_title else ()
                marks = {
                    w
                    for w in words
                    if self._is_proper(w) or (w in opening and self._is_name_word(w))
                }
                for run in _runs(words):
                    is_whole = run == words and (part == name or len(run) > 1 or run[0].istitle())
                    if _can_be_name(run, words) and (is_whole or not marks.isdisjoint(run)):
                        known = holders[tuple(map(_key_of, run))]
                        known[name] = min(known.get(name, keys), keys, key=len)
        return {
            alias: names
            for alias, known in holders.items()
            if len(names := _shortest(known)) < len(group)
        }

    def _is_proper(self, word: str) -> bool:
        """Return whether the sources write a word as a name, or it is a code such as "X200"."""
        return self._case.get(word.lower(), 0) > 0 or any(map(str.isdigit, word))

    def _is_name_word(self, word: str) -> bool:
        """Like `_is_proper`, but also True for a word that only headings and labels use."""
        return self._is_proper(word) or (not word.islower() and word.lower() not in self._case)


def _shortest(holders: Mapping[str, frozenset[str]]) -> frozenset[str]:
    """Return the names that an alias means: "Silver" is Silver and not Silver Plus."""
    words = min(holders.values(), key=len)
    is_base = all(words <= other for other in holders.values())
    return frozenset(n for n, other in holders.items() if other == words or not is_base)


def _can_be_name(run: _Key, name: _Key) -> bool:
    is_series = len(run) > 1 and run[0].istitle() and run[1][0].isdigit()  # "Well 30"
    return is_series or _has_word(run) or _is_model_number(run, name)


def _has_word(run: Sequence[str]) -> bool:
    """A bare number or a function word cannot be a name, and "30 days" is a value."""
    content = [word for word in run if word[0].isalpha() and term_of(word)]
    return bool(content) and not (run[0][0].isdigit() and content[0].islower())


def _is_model_number(run: _Key, name: _Key) -> bool:
    """People call the Polar 440 "the 440", and the Polar 440X "the 440X"."""
    return len(run) == 1 and run[0][0].isdigit() and len(run[0]) > 2 and name[0][0].isalpha()


def _runs(words: _Key) -> Iterator[_Key]:
    return (words[a:b] for a in range(len(words)) for b in range(a + 1, len(words) + 1))


@lru_cache(maxsize=100_000)
def _key_of(word: str) -> str:
    lower = word.lower()
    return "plus" if word == "+" else lower.removesuffix("s") if len(lower) > 4 else lower
