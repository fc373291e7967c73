"""Works out which judge calls the store can answer, and which must be paid for. Pure functions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from ciagent.core.context import DocumentOrigin
from ciagent.core.digest import digest
from ciagent.core.outcome import Status
from ciagent.judge.base import JudgeCall, JudgeInput, Judgment, judge_id_of
from ciagent.judge.records import stored_judgment
from ciagent.store.judgments import CallKey, StoredCalls

_ORIGINS_IN_VERSION_1 = (DocumentOrigin.RETRIEVER, DocumentOrigin.TOOL, DocumentOrigin.GIVEN)


@dataclass(frozen=True, slots=True)
class KeyedCall:
    call: JudgeCall
    key: CallKey
    content_hash: str
    """The hash of what the judge is shown."""

    @property
    def content_key(self) -> str:
        """Calls with the same content key share one verdict."""
        return _content_key(self.content_hash, self.key)


@dataclass
class CallPlan:
    stored: dict[CallKey, Judgment] = field(default_factory=dict)
    """The calls whose verdict is already stored for the same answer and the same text."""
    copies: list[tuple[KeyedCall, Judgment]] = field(default_factory=list)
    """The calls whose verdict is stored for another answer with the same text."""
    to_pay: list[list[KeyedCall]] = field(default_factory=list)
    """The remaining calls, grouped so that each group needs one call to the judge."""
    outdated: list[CallKey] = field(default_factory=list)
    """Stored judgments that were given to an earlier text of these answers."""


def with_keys(calls: Sequence[JudgeCall]) -> list[KeyedCall]:
    id_of = cache(judge_id_of)
    hashes: dict[tuple[int, int, bool], str] = {}  # repeats share their case, so hash it once
    keyed = []
    for call in calls:
        place = (id(call.judge), id(call.case), call.swapped)
        if place not in hashes:
            hashes[place] = _content_hash(call)
        judge_id = id_of(call.judge, call.case.criterion)
        swapped = None if call.case.answer_b is None else call.swapped
        key = CallKey(call.trace_id, call.span_id, judge_id, swapped, call.repeat)
        keyed.append(KeyedCall(call, key, hashes[place]))
    return keyed


def plan_calls(calls: Sequence[KeyedCall], stored: StoredCalls) -> CallPlan:
    # Repeat 0 stands for all the repeats of one judge on one answer.
    hashes_of: defaultdict[CallKey, set[str]] = defaultdict(set)
    reusable = {}
    for key, found in stored.answered.items():
        hashes_of[key._replace(repeat=0)].add(found.content_hash)
        if found.columns["verdict"] != Status.ERROR:  # one bad reply must not spoil later runs
            reusable[_content_key(found.content_hash, key)] = found

    plan, current_hash = CallPlan(), {}
    groups: defaultdict[str, list[KeyedCall]] = defaultdict(list)
    for key, given in {each.key: each for each in reversed(calls)}.items():
        each = _as_judged_before(given, hashes_of.get(key._replace(repeat=0), set()))
        current_hash[key._replace(repeat=0)] = each.content_hash
        criterion = each.call.case.criterion
        if (own := stored.answered.get(key)) and own.content_hash == each.content_hash:
            plan.stored[key] = stored_judgment(own.columns, criterion)
        elif twin := reusable.get(each.content_key):
            plan.copies.append((each, stored_judgment(twin.columns, criterion)))
        else:
            groups[each.content_key].insert(0, each)
    plan.outdated = [
        key
        for key, found in stored.answered.items()
        if current_hash.get(key._replace(repeat=0), found.content_hash) != found.content_hash
    ]
    # In the order of their hashes, a run that stops early has judged a fair sample. An answer's
    # repeats stay together, which suits the server's prompt cache.
    plan.to_pay = sorted(
        groups.values(),
        key=lambda group: (
            group[0].key in stored.failed,
            group[0].content_hash,
            group[0].key.repeat,
        ),
    )
    return plan


def _as_judged_before(each: KeyedCall, stored_hashes: set[str]) -> KeyedCall:
    """Return the call as version 1 would have made it, if its stored verdicts were made that way.

    Version 1 showed a judge no history, no steps and no documents from the prompt. Its verdicts
    stay valid, and further repeats see the same text, so that a difference is not taken for a flip.
    """
    if stored_hashes and each.content_hash not in stored_hashes:
        for case in _version_1_cases(each.call.case):
            call = replace(each.call, case=case)
            if (content_hash := _content_hash(call)) in stored_hashes:
                return KeyedCall(call, each.key, content_hash)
    return each


def _version_1_cases(case: JudgeInput) -> Iterator[JudgeInput]:
    plain = replace(case, history=(), steps=None, documents=())
    yield plain
    texts = [doc.text for doc in case.documents if doc.origin in _ORIGINS_IN_VERSION_1]
    if len(texts) < len(case.documents):
        yield replace(plain, context="\n\n".join(texts))
        if not texts:
            yield replace(plain, context=None)


def _content_hash(call: JudgeCall) -> str:
    return digest(call.judge.shown(call.shown_case))


def _content_key(content_hash: str, key: CallKey) -> str:
    return f"{content_hash}:{key.judge_id}:{key.swapped}:{key.repeat}"
