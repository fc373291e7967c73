"""Redacting what will be committed, so that goldens, worlds and live answers still match."""

import os
import re
from collections.abc import Iterator
from typing import Any

from ciagent.agents.world.calls import redacted_arguments
from ciagent.core.jsontext import json_text
from ciagent.core.redact import Redactor
from ciagent.core.spec.schema import Spec, Staging
from ciagent.core.upstream import models
from ciagent.core.upstream.conversations import Envelope, ScenarioSummary

KEY_VARIABLE = "CIAGENT_REDACT_KEY"
_PLACEHOLDER = re.compile(r"\[(?:KEY|EMAIL|CARD|PHONE|REDACTED)_[a-s]{8}\]")
# No word begins or ends at a bracket.
_BESIDE_A_PLACEHOLDER = re.compile(r"(?:\\b)?(\\\[[A-Z]+_[a-s]{8}\\\])(?:\\b)?")
_ESCAPED = re.compile(r"\\(?=[^\w\s])")
# Names and settings, which a user's pattern must not touch.
_NOT_SAID = frozenset(
    {"path", "cost", "stop_when", "tool", "result_format", "context_file", "source"}
    | {"selector", "type", "field", "required", "match_mode", "arg_match_mode", "tags"}
)
SPAN_TEXT_FIELDS = ("input_data", "output_data", "metadata", "attributes", "graph_state")
_NOT_CHECKS = ("name", "description", "persona", "goal", "turns", "agent_context")


def staging_of(spec: Spec | None) -> Staging:
    setting = spec.staging if spec else None
    return setting if isinstance(setting, Staging) else Staging(enabled=setting is not False)


class Redaction:
    def __init__(self, spec: Spec | None, enabled: bool | None = None) -> None:
        """By default, as the spec's `staging` block says."""
        settings, key = staging_of(spec), os.environ.get(KEY_VARIABLE, "")
        self.enabled = settings.redact if enabled is None else enabled
        self._redactor = Redactor(settings.redact_patterns, key)
        self.key_id: str = Redactor([".+"], key).redact("key id").strip("[]").rpartition("_")[2]

    def __call__(self, value: Any) -> Any:
        return self._redactor.redact(value) if self.enabled else value

    def envelope(self, envelope: Envelope) -> Envelope:
        """A redacted copy."""
        copy = envelope.model_copy(deep=True)
        if not self.enabled:
            return copy
        copy.scenario = ScenarioSummary.model_validate(self._setting(_written(envelope.scenario)))
        if envelope.metadata.redaction_key_id:  # a field named as a secret would change again
            return copy
        copy.metadata.redaction_key_id = self.key_id
        for turn in copy.turns:
            turn.user_message = self(turn.user_message)
            self._trace(turn.trace)
        if note := copy.staging:
            note.scenario_id = None  # a slug, in which nothing can be recognised
            note.failure_summary, note.flip_reason = self([note.failure_summary, note.flip_reason])
        return copy

    def _setting(self, value: Any, key: str = "") -> Any:
        if key in _NOT_SAID:
            return value
        if key == "arguments":
            return redacted_arguments(value, self)
        if isinstance(value, dict):
            is_pattern = value.get("type") == "regex"
            return {
                name: self._setting(held, "pattern" if is_pattern and name == "value" else name)
                for name, held in value.items()
            }
        if isinstance(value, list):
            return [self._setting(item, key) for item in value]
        if isinstance(value, str) and key in ("regex_match", "pattern"):
            return self._pattern(value)
        return self(value) if isinstance(value, str) else value

    def _pattern(self, pattern: str) -> str:
        """`jane@example\\.com` is an address too, and a placeholder's brackets must be escaped."""
        for candidate in re.findall(r"(?:[\w@ -]|\\[.+ @-])+", pattern):
            literal = _ESCAPED.sub("", candidate)
            if (redacted := self(literal)) != literal:
                # The character after a backslash, such as the b of \b, is not part of the text.
                start = pattern.index(candidate)
                kept = int(pattern[start - 1 : start] == "\\" and start > 0)
                redacted = self(literal[kept:]) if kept else redacted
                pattern = pattern.replace(candidate[kept:], re.escape(redacted), 1)
        pattern = _PLACEHOLDER.sub(lambda found: re.escape(found[0]), self(pattern))
        return _BESIDE_A_PLACEHOLDER.sub(r"\1", pattern)

    def _trace(self, trace: models.Trace) -> None:
        self._fields(trace, "test_name", "graph_state", "metadata")
        for span in trace.spans:
            self._fields(span, *SPAN_TEXT_FIELDS)
            for call in span.tool_calls:
                self._fields(call, "arguments", "result", "error")
            for asked in span.llm_calls:
                self._fields(asked, "input_messages", "output_text")

    def _fields(self, holder: object, *names: str) -> None:
        for name in names:
            value = getattr(holder, name)
            is_named = isinstance(value, dict) and name in ("arguments", "metadata")
            setattr(holder, name, redacted_arguments(value, self) if is_named else self(value))

    def only(self, placeholders: frozenset[str], text: str) -> str:
        """`text` with just those values redacted that have one of these placeholders."""
        redacted: str = self._redactor.redact(text)
        if not any(placeholder in redacted for placeholder in placeholders):
            return text
        first, *between = _PLACEHOLDER.split(redacted)
        pieces, place = [first], len(first)
        for number, (found, after) in enumerate(
            zip(_PLACEHOLDER.findall(redacted), between, strict=True), 1
        ):
            is_last = number == len(between)
            end = len(text) - len(after) if is_last else text.find(after, place + 1)
            pieces += [found if found in placeholders else text[place:end], after]
            place = end + len(after)
        mixed = "".join(pieces)
        # Redacted JSON is spaced anew, and then the two texts cannot be lined up.
        return mixed if self._redactor.redact(mixed) == redacted else redacted


def _written(setting: ScenarioSummary) -> dict[str, Any]:
    return setting.model_dump(mode="json", exclude_unset=True)


def check_texts(envelope: Envelope) -> dict[str, str]:
    """Each text in the checks, by its place."""

    def texts(value: Any, place: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, str):
            yield place.removeprefix(".spec").lstrip("."), value
        for key, held in value.items() if isinstance(value, dict) else ():
            if key not in _NOT_CHECKS:
                yield from texts(held, f"{place}.{key}")
        for number, item in enumerate(value) if isinstance(value, list) else ():
            yield from texts(item, f"{place}[{number}]")

    return dict(texts(_written(envelope.scenario), ""))


def placeholders_in_checks(envelope: Envelope) -> frozenset[str]:
    written = json_text(list(check_texts(envelope).values())).replace("\\", "")
    return frozenset(_PLACEHOLDER.findall(written))


def redaction_warnings(before: Envelope, after: Envelope) -> list[str]:
    """Warns where redaction changed a check or a user turn. The warnings hold no secret."""
    raw = check_texts(before)
    warnings = [
        f"Redaction changed the check {place} to {text!r}. It now holds only for that exact "
        "value, which a replay recognises in the answer, and no longer for a part of it."
        for place, text in check_texts(after).items()
        if raw.get(place) != text
    ]
    pairs = zip(before.messages, after.messages, strict=True)
    if changed := [str(number) for number, (one, other) in enumerate(pairs, 1) if one != other]:
        warnings.append(
            f"Redaction changed what the user says in turn {', '.join(changed)}. The agent will "
            "be sent a placeholder, which a frozen world knows and a real back end does not."
        )
    return warnings
