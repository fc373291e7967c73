"""Replaces secrets and personal details with placeholders that stay the same for one value."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import regex

from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import decoded, json_text

PATTERN_DEADLINE_S = 2.0

_KEY = re.compile(
    r"""(?<![\w-])(?:
        (?:sk|rk)[-_](?=[\w-]{0,200}\d|(?:proj|ant|live|test|lf)[-_]|[A-Za-z]{20})[\w-]{16,}
      | (?:lsv2|ls_|hf|gsk|gh[opsur]|github_pat|whsec)_\w{16,} | (?:xox[abeprs]|glpat)-[\w-]{10,}
      | AIza[\w-]{30,} | (?:AKIA|ASIA)[A-Z0-9]{16} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}
    )
    | (?<=[Bb]earer\ )(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{16,}
    | -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY-----[\w\s+/=\\]*(?:-----END\ [A-Z\ ]{0,40}-----)?""",
    re.VERBOSE,
)
_SECRET_NAME = r"(?:api[_-]?key|secret(?:[_-]?(?:access[_-]?)?key)?|password|access[_-]?token)"
_ASSIGNED_SECRET = re.compile(rf"(?i){_SECRET_NAME}[\"']?\s?[:=]\s?[\"']?([\w.~+/=-]{{12,}})")
_SECRET_FIELD = re.compile(rf"(?i)(?:{_SECRET_NAME}|authorization)$")
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[A-Za-z]{2,}")
_CARD = re.compile(
    r"(?<![\w.-])[2-6]\d{3}(?:([ -]?)\d{4}\1\d{4}\1\d{4}|([ -]?)\d{6}\2\d{4,5})(?![\w-]|\.\d)"
)
# A bare run of digits is more often an order number, so a phone needs its "+" or its grouping.
_PHONE = re.compile(
    r"""(?<![\w.+-])(?:
        \+[1-9](?:[ .-]?\(?\d\)?){7,14}
      | (?:1[ .-])?(?:\(\d{3}\)[ .-]?|\d{3}[ .-])\d{3}[ .-]\d{4}
      | \(?0\d{1,4}\)?[ ]\d{3,4}[ ]?\d{3,4} | 0\d(?:[ .]\d\d){4}
    )(?![\w-]|\.\d)""",
    re.VERBOSE,
)


class PatternTimeoutError(CiagentError):
    pass


class Redactor:
    """Redacts text. Without `key`, nobody can test a guessed value against a placeholder."""

    def __init__(self, patterns: Sequence[str] = (), key: str = "", public: str = "") -> None:
        """Emails and phone numbers that appear in `public`, such as a help desk's, are kept."""
        self._public = {("EMAIL", found[0].casefold()) for found in _EMAIL.finditer(public)}
        self._public |= {("PHONE", _number(found[0])) for found in _PHONE.finditer(public)}
        self._key = hashlib.sha256(key.encode()).digest()
        self._patterns = [_compiled(pattern) for pattern in patterns]

    def redact(self, value: Any) -> Any:
        """Returns a copy of text or decoded JSON, with every string redacted."""
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, list | tuple):
            return [self.redact(item) for item in value]
        if isinstance(value, dict):
            return {self._text(str(name)): self._field(name, item) for name, item in value.items()}
        if isinstance(value, int) and _CARD.fullmatch(digits := str(value)) and _luhn(digits):
            return self._placeholder("CARD", digits)
        return value

    def _field(self, name: object, value: Any) -> Any:
        if isinstance(value, str) and value and _SECRET_FIELD.search(str(name)):
            return self._placeholder("KEY", value.removeprefix("Bearer "))
        return self.redact(value)

    def _string(self, text: str) -> str:
        # In JSON text, an escape such as \n would run into the word after it.
        inner = decoded(text)
        if inner is text:
            return self._text(text)
        redacted = self.redact(inner)
        return text if redacted == inner else json_text(redacted)

    def _text(self, text: str) -> str:
        for pattern in self._patterns:
            try:
                text = pattern.sub(self._replacer("REDACTED"), text, timeout=PATTERN_DEADLINE_S)
            except TimeoutError:
                raise PatternTimeoutError(
                    f"the pattern {pattern.pattern!r} took over {PATTERN_DEADLINE_S:g} s",
                    hint="Avoid nested repeats such as (a+)+.",
                ) from None
        text = _KEY.sub(self._replacer("KEY"), text)
        text = _ASSIGNED_SECRET.sub(self._assigned, text)
        if "@" in text:
            text = _EMAIL.sub(self._replacer("EMAIL", str.casefold), text)
        text = _CARD.sub(self._card, text)
        return _PHONE.sub(self._replacer("PHONE", _number), text)

    def _replacer(self, kind: str, identity: Callable[[str], str] = str) -> Callable[[Any], str]:
        def replace(found: Any) -> str:
            text: str = found[0]
            is_kept = not text or (kind, identity(text)) in self._public
            return text if is_kept else self._placeholder(kind, identity(text))

        return replace

    def _assigned(self, found: re.Match[str]) -> str:
        return found[0].removesuffix(found[1]) + self._placeholder("KEY", found[1])

    def _card(self, found: re.Match[str]) -> str:
        digits = _digits(found[0])
        return self._placeholder("CARD", digits) if _luhn(digits) else found[0]

    def _placeholder(self, kind: str, identity: str) -> str:
        digest = hashlib.blake2s(identity.encode(), digest_size=4, key=self._key).hexdigest()
        # Letters only, so that no check reads a number in it.
        return f"[{kind}_{digest.translate(_DIGITS_TO_LETTERS)}]"


_DIGITS_TO_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def _compiled(pattern: str) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise CiagentError(
            f"{pattern!r} is not a regular expression: {error}", hint="Fix --redact-pattern."
        ) from None


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


def _number(phone: str) -> str:
    """Returns digits that are the same with and without the country code."""
    return _digits(phone)[-10:]


def _luhn(digits: str) -> bool:
    values = [int(digit) for digit in reversed(digits)]
    return (sum(values[::2]) + sum(sum(divmod(2 * value, 10)) for value in values[1::2])) % 10 == 0
