"""Works out which kind of value a question asks for."""

import re
from dataclasses import dataclass

from ciagent.checks.facts import ValueKind
from ciagent.checks.facts.plain_text import plain_text
from ciagent.checks.facts.units import UNITS

_AMOUNTS = (
    ValueKind.COUNT,
    ValueKind.QUANTITY,
    ValueKind.MONEY,
    ValueKind.DURATION,
    ValueKind.PERCENT,
    ValueKind.NUMBER,
)
_BARE = (ValueKind.COUNT, ValueKind.NUMBER)
_CONTACTS = (ValueKind.EMAIL, ValueKind.PHONE, ValueKind.URL)
_WHICH = r"\b(?:what|which)(?:'s| is| are)?(?: [\w'-]+){0,3}? "
_AUXILIARY = "(?:is|are|am|was|were|do|does|did|can|could|will|would|should|must|may|has|have)"
# The first cue that applies decides. Kinds are listed from the likeliest.
_CUES: list[tuple[str, tuple[ValueKind, ...]]] = [
    (r"\bhow many\b", (ValueKind.COUNT, ValueKind.NUMBER, ValueKind.QUANTITY)),
    (r"\bhow old\b", (ValueKind.NUMBER, ValueKind.DURATION, ValueKind.COUNT)),
    (r"\bhow much (?:time|notice|longer|advance)", (ValueKind.DURATION,)),
    (
        r"\bhow (?:long|soon|fast|quick|often|early|late|frequent|far (?:back|ahead|in adv))",
        (ValueKind.DURATION, ValueKind.TIME, ValueKind.DATE, ValueKind.QUANTITY, *_BARE),
    ),
    (
        r"\bhow (?:big|large|small|heavy|far|tall|wide|high|deep|hot|cold)",
        (ValueKind.QUANTITY, *_AMOUNTS),
    ),
    (
        r"\bhow (?:much|expensive|cheap)",
        (ValueKind.MONEY, ValueKind.QUANTITY, ValueKind.PERCENT, *_AMOUNTS),
    ),
    (
        r"\b(?:what|which) (?:[\w-]+ ){0,2}(?:plan|tier|edition|product|model|package)s?\b",
        (ValueKind.NAME, ValueKind.MONEY, ValueKind.VERSION, ValueKind.IDENTIFIER),
    ),
    (
        r"\bwhat times?\b|\b(?:opening|office|business|support|your|store) hours\b",
        (ValueKind.TIME, ValueKind.IDENTIFIER, ValueKind.DURATION),
    ),
    (
        rf"^when(?:'s)? \w+$|\bwhen(?:'s| {_AUXILIARY}\b)"
        r"|\bwhat (?:date|day|year)|\bdeadline",
        (
            ValueKind.DATE,
            ValueKind.TIME,
            ValueKind.DURATION,
            ValueKind.MONEY,
            ValueKind.PERCENT,
            ValueKind.QUANTITY,
        ),
    ),
]
# These count only in a question that asks for a thing, and not for a way or a reason.
_NOUN_CUES: list[tuple[str, tuple[ValueKind, ...]]] = [
    (r"\bpercent", (ValueKind.PERCENT,)),
    (r"\bversion|\bfirmware", (ValueKind.VERSION, ValueKind.NUMBER)),
    (r"\bphone number|\bnumber (?:\w+ ){0,3}(?:call|ring|dial)|\bhotline", (ValueKind.PHONE,)),
    (rf"{_WHICH}e-?mail\b|\be-?mail address", (ValueKind.EMAIL,)),
    (rf"{_WHICH}(?:url|link|website|endpoint|domain)\b", (ValueKind.URL,)),
    (rf"{_WHICH}(?:code|sku|header|variable|flag|form|id|(?:part|model) number|port|status)\b",
     (ValueKind.IDENTIFIER, ValueKind.NUMBER, ValueKind.COUNT)),
    (r"\b(?:code|sku|header|flag|id)\b(?= ?(?:$|\?|for|to|of))",
     (ValueKind.IDENTIFIER, ValueKind.NUMBER, ValueKind.COUNT)),
    (r"\b(?:score|rating|age)\b", (ValueKind.NUMBER,)),
    (r"\bnumber of\b", (ValueKind.COUNT, ValueKind.NUMBER)),
    (r"\b(?:price|pricing|costs?|fees?|charges?|bill|fare|fine|owe|compensation|refund amount)\b",
     (ValueKind.MONEY, ValueKind.PERCENT)),
    (r"\b(?:discount|uptime|apr|interest|commission|tax)\b", (ValueKind.PERCENT, ValueKind.MONEY)),
    (r"\b(?:window|period|duration|timeout|retention|turnaround|warranty|time)\b",
     (ValueKind.DURATION, ValueKind.TIME, ValueKind.DATE)),
    (r"\b(?:size|weight|capacity)\b", (ValueKind.QUANTITY, *_AMOUNTS)),
    (r"\b(?:limit|max|maximum|min|minimum|cap|ceiling|quota|allowance|threshold|rate)s?\b",
     _AMOUNTS),
]  # fmt: skip
_ANYTHING = (
    *_AMOUNTS,
    ValueKind.DATE,
    ValueKind.TIME,
    ValueKind.VERSION,
    ValueKind.IDENTIFIER,
    *_CONTACTS,
)
_MAX_PARTS = 8
_MAX_PART_CHARS = 1000
_PARTS = re.compile(r"(?<=[?.!])\s+|(?:,| and|, and|;) (?=(?:how|what|when|which|where|who)\b)")
_POLITE = re.compile(
    r"^(?:(?:hi|hello|hey|please|ok|so|also|and)\W+)*"
    r"(?:(?:can|could|would|do) you (?:please )?(?:tell me|know|remind me|confirm)(?: about)? )?"
)
_YES_OR_NO = re.compile(rf"(?:^|, |- |\bbut |\bso |^if .* ){_AUXILIARY}(?:n't)? ")
_IS_THERE = re.compile(r"^(?:is there|are there|do you (?:have|charge))\b")
_WAY_OR_REASON = re.compile(
    r"\b(?:why|how (?:do|does|can|to|should|would|is|are|will)|what happens|what if|what should"
    r"|what (?:do|can) (?:i|we) do|difference)\b|(?:^|, )(?:where|who)\b"
)
_WAY_TO_REACH = re.compile(r"\b(?:contact|reach|e-?mail|call|report|send|write|talk|speak|touch)\b")
_WH = re.compile(rf"\b(?:what|which|how|where|who|why)\b|\bwhen {_AUXILIARY}\b")
_SEVERAL = re.compile(r"\b(?:what|which) (?:are\b|(?!is\b|does\b|was\b|has\b)\w+[^s\W]s\b)")


@dataclass(frozen=True, slots=True)
class QuestionPart:
    words: str
    kinds: tuple[ValueKind, ...]
    """The kinds of value that could answer it, the likeliest first."""
    explicit: bool
    """False for an open question, such as "What is your return policy?"."""

    @property
    def likeliest_kind(self) -> ValueKind | None:
        """None if the words favour no kind, as "the minimum" can be any amount."""
        return self.kinds[0] if self.explicit and self.kinds != _AMOUNTS else None

    @property
    def several(self) -> bool:
        return bool(_SEVERAL.search(self.words))


def question_parts(question: str) -> list[QuestionPart]:
    """Return the parts that ask for a value. Questions of yes or no, how and why ask for none."""
    parts = [_POLITE.sub("", part) for part in _PARTS.split(plain_text(question).text.lower())]
    asking = [part for part in parts if part.endswith("?") or _WH.search(part)] or parts[-1:]
    return [read for part in asking[:_MAX_PARTS] if (read := _read_part(part[:_MAX_PART_CHARS]))]


def _read_part(part: str) -> QuestionPart | None:
    if (counted := re.search(r"\bhow many (?:business |working )?(\w+)", part)) and (
        unit := UNITS.get(counted[1])
    ):
        return QuestionPart(part, (unit.kind, ValueKind.NUMBER), explicit=True)
    is_yes_or_no = _YES_OR_NO.search(part) and not _WH.search(part)
    if is_yes_or_no and not _IS_THERE.match(part):
        return None
    is_way = _WAY_OR_REASON.search(part) and not re.match(r"what(?:'s| is| are) (?!.*differ)", part)
    for cue, kinds in _CUES:
        if re.search(cue, part):
            return QuestionPart(part, kinds, explicit=True)
    if is_way:
        return QuestionPart(part, _CONTACTS, explicit=True) if _WAY_TO_REACH.search(part) else None
    found = [(match, kinds) for cue, kinds in _NOUN_CUES if (match := re.search(cue, part))]
    # In "discount code" the last noun says what is wanted, but in "weight limit" it says little.
    starts = {match.start() for match, kinds in found if kinds != _AMOUNTS}
    found.sort(key=lambda entry: entry[0].end() + 1 in starts)
    if cued := [kind for _, kinds in found for kind in kinds]:
        return QuestionPart(part, tuple(dict.fromkeys([*cued, *_AMOUNTS])), explicit=True)
    return None if is_yes_or_no else QuestionPart(part, _ANYTHING, explicit=False)
