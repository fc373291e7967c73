"""Reads the values that are compared as text: addresses, phones, versions and identifiers."""

import re
from collections.abc import Iterator

from ciagent.checks.facts.units import CURRENCY_PREFIX, UNITS, read_unit
from ciagent.checks.facts.value import Code, Found, ValueKind
from ciagent.checks.facts.words import FUNCTION_WORDS, subject_terms

_EMAIL = re.compile(r"(?<![\w.+-])\w[\w.+-]{0,63}@(?:[\w-]{1,63}\.){1,8}[A-Za-z]{2,24}\b")
_TOP_LEVEL = (
    "com|org|net|edu|gov|int|io|co|ai|app|dev|info|biz|me|us|uk|eu|de|fr|es|it|nl|ca|au|in|jp|ch"
    "|se|nz|br|cloud|shop|store|tech|help|support|xyz|tv|ly|gg|example|test|internal"
)
_MAY_HOLD_URL = re.compile(r"\w\.[A-Za-z]{2}|://")
_URL = re.compile(
    rf"""(?<![\w@.-])(?:(?i:https?://)|(?=(?i:www\.))
        |(?=(?:[\w-]{{1,63}}\.){{1,8}}(?:{_TOP_LEVEL}|COM)(?![\w-]|\.\w)))
    (?P<host>[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{0,9}}(?::\d{{2,5}})?)
    (?P<path>[/?\#][^\s<>()\[\]"'|\0]*)?""",
    re.VERBOSE,
)
_PHONE = re.compile(
    r"""(?<![\w.,$€£/+-])(?:
        \+\d{1,3}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){6,12}
      | (?:1[ .-]?)?(?:\(\d{3}\)[ .-]?|\d{3}[ .-])\d{3}[ .-]\d{4}
      | 1-8\d\d-[A-Z0-9]{3}-?[A-Z]{4}
      | \(?0\d{1,4}\)?(?:[ -]\d{2,8}){1,4}
      | \d{3}-(?!\d\d00)\d{4}
    )(?![\w%]|[.,-]\d)""",
    re.VERBOSE,
)
_MAY_HOLD_PHONE = re.compile(r"\d(?:[ .()-]{0,3}\d){6}|1-8\d\d-")
_KEYPAD = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "22233344455566677778889999")
_MAY_HOLD_VERSION = re.compile(r"\.[\dx]|[vV](?:\.? ?\d|er[s.]|ER[S.])")
_VERSION = re.compile(
    r"""(?<![\w.$€£])(?<!\d-)(?:(?P<label>[a-z]?[A-Z][A-Za-z.]{0,20}[A-Za-z])[ /]?)??
    (?P<mark>(?i:version:?\ v?|ver\.?\ |v\.?))?
    (?P<number>\d{1,5}(?:\.(?:\d{1,6}|x\b)){0,4})(?P<stage>-?(?:alpha|beta|rc)(?:\.?\d+)?)?
    (?![\w%]|[.,]\d)""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    r"(?<![\w$])(?![A-Za-z]+ |\d+ )[A-Za-z0-9]{1,64}"
    r"(?:(?:[-_]|/(?=\d))[A-Za-z0-9]{1,64}){0,9}(?!\w)"
)
_FLAG = re.compile(r"(?<![^\s(\"'])--[a-z][a-z\d]+(?:-[a-z\d]+){0,8}(?![\w-])")
_MAY_HOLD_IDENTIFIER = re.compile(r"[-_/]|\d(?:[A-Z]|(?<=[A-Za-z]\d))")
_PRICE = re.compile(rf"(?:{CURRENCY_PREFIX})\d")
_AMOUNT = re.compile(r"\d+(?:-\d+)?(?:[kKMB]\b|-?(?P<rest>[A-Za-z]+))?")
_SPELLED_CODE = re.compile(r"\b(?i:code|coupon|sku):? \"?([A-Z]{4,20})\b(?![-\d])")


def read_emails(text: str) -> Iterator[Found]:
    for found in _EMAIL.finditer(text):
        yield found.start(), found.end(), ValueKind.EMAIL, Code(found[0].lower())


def read_urls(text: str) -> Iterator[Found]:
    for found in _URL.finditer(text) if _MAY_HOLD_URL.search(text) else ():
        written = found[0].rstrip(".,;:!?~")
        path = written[found.end("host") - found.start() :].partition("#")[0].rstrip("/")
        key = found["host"].lower().removeprefix("www.") + path
        yield found.start(), found.start() + len(written), ValueKind.URL, Code(key)


def read_phones(text: str) -> Iterator[Found]:
    for found in _PHONE.finditer(text) if _MAY_HOLD_PHONE.search(text) else ():
        digits = re.sub(r"[^\d+]", "", found[0].replace("(0)", "").translate(_KEYPAD))
        shortest = 9 if digits.startswith("0") else 7
        if shortest <= len(digits) <= 16 and not read_unit(text, found.end() + 1):
            yield found.start(), found.end(), ValueKind.PHONE, Code(digits)


def read_versions(text: str) -> Iterator[Found]:
    for found in _VERSION.finditer(text) if _MAY_HOLD_VERSION.search(text) else ():
        label, number = found["label"], found["number"]
        if label and (label.lower() in UNITS or label == "Version" or not subject_terms(label)):
            label = None
        thousands = re.fullmatch(r"\d{1,3}(?:\.\d{3})+", number)
        if not found["mark"] and (thousands or number.count(".") < 2):
            named = label and "." in number and not thousands
            if not named or _is_measured(text, found.end()):
                continue
        start = found.start("label" if label else "mark" if found["mark"] else "number")
        key = version_key(number) + re.sub(r"\W", "", found["stage"] or "")
        yield start, found.end(), ValueKind.VERSION, Code(key, label)


def version_key(number: str) -> str:
    return re.sub(r"(?:\.0)+$", "", number)


def _is_measured(text: str, end: int) -> bool:
    following = re.match(r"[ -](\w*(?:illion|thousand))?", text[end : end + 10])
    return bool(following and (following[1] or read_unit(text, end + 1)))


def read_labelled_codes(text: str) -> Iterator[Found]:
    """Yield the codes that have only letters, and are known by the word before: "code WELCOME"."""
    for found in _SPELLED_CODE.finditer(text):
        yield found.start(1), found.end(1), ValueKind.IDENTIFIER, Code(found[1].lower())


def read_flags(text: str) -> Iterator[Found]:
    for found in _FLAG.finditer(text):
        yield found.start(), found.end(), ValueKind.IDENTIFIER, Code(identifier_key(found[0]))


def read_identifiers(text: str) -> Iterator[Found]:
    for found in _TOKEN.finditer(text) if _MAY_HOLD_IDENTIFIER.search(text) else ():
        if not found[0].isalpha() and _is_identifier(found[0]):
            yield found.start(), found.end(), ValueKind.IDENTIFIER, Code(identifier_key(found[0]))


def identifier_key(written: str) -> str:
    return "".join(char for char in written.casefold() if char.isalnum() or char in "+#")


def _is_identifier(token: str) -> bool:
    parts = re.split("[-/]", token)
    if "_" in token or token.startswith("24/7"):
        return True
    if not any(map(str.isdigit, token)):  # X-Real-IP, but not Wi-Fi or TLS-encrypted
        return all(part[0].isupper() for part in parts) and (len(parts) > 2 or token.isupper())
    if all(map(str.isdigit, parts)):
        return len(parts) > 2 and "/" not in token
    if re.match(r"\d+-to-\d|\d+[eE](?:-\d\d?)?$", token):
        return False
    if amount := _AMOUNT.match(token):
        rest = amount["rest"]
        is_unit = rest and rest.lower() in UNITS and (len(rest) > 1 or rest in "LWVxhsmgdl")
        is_word = rest and not rest.isupper() and not re.search(r"[a-z]\d.*[a-z]", token)
        return not (rest is None or is_unit or is_word)
    if _PRICE.match(token) or parts[0].lower() in FUNCTION_WORDS - set("adimst") | {"mid"}:
        return False
    # "pre-2020" and "Top-10" are prose; "gpt-4o", "AB-12" and "us-east-1" are not.
    is_word = len(parts[0]) > 2 and parts[0].isalpha() and parts[0][1:].islower()
    return not (is_word and len(parts) == 2 and parts[1].rstrip("s").isdigit())
