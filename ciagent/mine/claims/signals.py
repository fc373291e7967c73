"""Measures how much of an answer has no basis in its sources, to rank answers for review."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ciagent.checks.facts import language_of
from ciagent.checks.facts.languages import ENGLISH
from ciagent.core.outcome import Outcome, Status
from ciagent.mine.claims import cues
from ciagent.mine.claims.sources import Sources
from ciagent.mine.claims.terms import term_of, tokens, vocabulary, word_start, word_starts
from ciagent.mine.kb.fact import sentences_of
from ciagent.mine.kb.outline import Block

_NOT_A_STATEMENT = (":", "?", "!")
"""The ends of introductions, questions and greetings, whose words need no source."""
_OTHER_SCRIPT = re.compile(r"[^\W\0-ɏ]")
_OPENING = re.compile(r"^\W*(?:\w+ ){0,5}\w+,(?= )")
"""A short phrase that links a sentence to the rest, such as "According to the article,"."""


class RiskSignals(NamedTuple):
    """Counts, each as log(1 + n). A word is new if no source and no user message has it."""

    new_words: float
    new_neighbours: float
    """Pairs of new words in a row, which suggest new content and not a synonym."""
    new_in_worst_sentence: float
    words: float
    failed_claims: float


DEFAULT_WEIGHTS = RiskSignals(1, 0.2, 0, -0.4, 0.7)
"""The weights of the signals in the risk score, for a store without enough labels."""


def risk_signals(
    answer: Sequence[Block], asked: str, sources: Sources, outcomes: Sequence[Outcome]
) -> RiskSignals:
    texts = (text for block in answer for _, text in sentences_of(block))
    is_translated = _is_translated(answer, sources)
    sentences = [
        [
            word_start(term)
            for term in map(term_of, tokens(_OPENING.sub("", text)))
            if term and (term[0] == "#" or not is_translated)
        ]
        for text in texts
        if not text.rstrip("*_ ").endswith(_NOT_A_STATEMENT) and not cues.admits_no_answer(text)
    ]
    new = {word for sentence in sentences for word in sentence} - word_starts(vocabulary(asked))
    for passage in sources.retrieved or [sources.kb]:
        new -= new & passage.word_starts
    per_sentence = [sum(term in new for term in sentence) for sentence in sentences]
    counts = (
        sum(per_sentence),
        sum(a in new and b in new for sentence in sentences for a, b in pairwise(sentence)),
        max(per_sentence, default=0),
        sum(map(len, sentences)),
        sum(outcome.status is Status.FAIL for outcome in outcomes),
    )
    return RiskSignals(*map(math.log1p, counts))


def _is_translated(answer: Sequence[Block], sources: Sources) -> bool:
    """Return whether no source has the answer's language, so that only its numbers can be found."""
    text = " ".join(block.text for block in answer)
    if len(_OTHER_SCRIPT.findall(text)) > len(text) / 3:  # such languages are not detected
        words = word_starts(term for term in vocabulary(text) if not term.isascii())
        return all(words.isdisjoint(passage.word_starts) for passage in sources.passages)
    language = language_of(text)
    return language != ENGLISH and not any(language in p.languages for p in sources.passages)
