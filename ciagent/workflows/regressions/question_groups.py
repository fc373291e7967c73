"""Groups questions that ask the same thing in different words, and spots follow-up questions."""

import re
from collections import Counter
from collections.abc import Sequence

from ciagent.checks.facts.find import EDITIONS
from ciagent.checks.facts.words import subject_terms
from ciagent.mine.question_kind import question_parts

# Merging two different questions loses a test, which is worse than keeping a duplicate.
_MIN_SIMILARITY = 0.7
_MAX_CHARS = 1000
_TOKEN = re.compile(r"[^\W_]+\+?")
_INSIDE_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d_]{2,}")
_CONTINUES = re.compile(r"\W*(?:(?:ok|okay|thanks|so)\W+)*(?:and|but|(?:what|how) about)\b", re.I)
_REFERS_BACK = re.compile(
    r"\b(?:it|its|that|this|they|them|those|these|one|same|then|too|instead|again)\b", re.I
)


def needs_history(question: str, *, has_history: bool) -> bool:
    """Return whether a question probably makes no sense without the turns before it."""
    if _CONTINUES.match(question):
        return True
    return has_history and (bool(_REFERS_BACK.search(question)) or len(subject_terms(question)) < 2)


def group_questions(questions: Sequence[str]) -> list[list[int]]:
    """Return groups of positions. Each group forms around the earliest question that is left.

    Questions are compared by the cosine of their TF-IDF vectors. Two that name different plans,
    products or figures are never grouped, however alike the other words are.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    if not questions:
        return []
    questions = [question[:_MAX_CHARS] for question in questions]
    names = _names(questions)
    details = [_details(question, names) for question in questions]
    vectors = TfidfVectorizer(analyzer=_features, binary=True).fit_transform(questions)
    by_feature = vectors.T.tocsr()
    groups, grouped = [], set()
    for first in range(len(questions)):
        if first not in grouped:
            similarity = vectors[first] @ by_feature
            close = similarity.indices[similarity.data >= _MIN_SIMILARITY].tolist()
            group = sorted(n for n in close if n not in grouped and details[n] == details[first])
            grouped.update(group)
            groups.append(group)
    return groups


def _features(question: str) -> list[str]:
    """The kind of value asked for makes "How much is X?" the same as "What does X cost?"."""
    kinds = [f"asks:{part.kinds[0]}" for part in question_parts(question) if part.explicit]
    return [*subject_terms(question), *kinds] or [question.lower()]


def _names(questions: Sequence[str]) -> set[str]:
    """Return the words that are often capitalised inside a sentence, in lower case."""
    cased = (question for question in questions if not (question.isupper() or question.istitle()))
    counts = Counter(word for question in cased for word in _INSIDE_SENTENCE.findall(question))
    return {
        word.lower()
        for word, count in counts.items()
        if not word.islower()
        and 3 * count >= counts[word.lower()]
        and (subject_terms(word) or word in EDITIONS)
    }


def _details(question: str, names: set[str]) -> set[str]:
    """Return a question's names and figures. A long number is an order's or account's id."""
    return {
        token
        for token in _TOKEN.findall(question.lower())
        if token.rstrip("+") in names or 0 < sum(map(str.isdigit, token)) < 5
    }
