"""Checks regular expressions and JSON schemas, with a time limit against endless backtracking."""

import json
import time
from collections.abc import Iterator
from typing import Any, NoReturn

import regex

from ciagent.core.outcome import Outcome, Status

DEADLINE_S = 1.0


def check_regex(pattern: str, answer: str) -> Outcome:
    try:
        found = regex.search(pattern, answer, timeout=DEADLINE_S)
    except TimeoutError:
        return _too_slow("regex_match", pattern)
    if found is None:
        return Outcome("regex_match", Status.FAIL, f"does not match {pattern}", expected=pattern)
    return Outcome(
        "regex_match", Status.PASS, f"matches {pattern}", expected=pattern, found=found[0]
    )


def check_json_schema(schema: dict[str, Any], answer: str) -> Outcome:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        document = json.loads(answer.removeprefix("\ufeff"), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        return Outcome("json_schema", Status.FAIL, f"is not JSON: {error}")
    try:
        error_found = best_match(_validator(schema).iter_errors(document))
    except TimeoutError:
        return _too_slow("json_schema", None)
    except (Unresolvable, RecursionError, regex.error) as error:
        return Outcome("json_schema", Status.ERROR, f"the schema cannot be applied: {error}")
    if error_found is None:
        return Outcome("json_schema", Status.PASS, "matches the schema")
    reason = f"does not match the schema at {error_found.json_path}: {error_found.message[:300]}"
    return Outcome("json_schema", Status.FAIL, reason)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _validator(schema: dict[str, Any]) -> Any:
    """Return a validator that limits the time of patterns and never fetches a `$ref`."""
    from jsonschema import ValidationError, validators
    from referencing import Registry

    base = validators.validator_for(schema)
    deadline = time.monotonic() + DEADLINE_S

    def search(pattern: str, text: str) -> bool:
        left = max(deadline - time.monotonic(), 0.01)
        return regex.search(pattern, text, timeout=left) is not None

    def pattern(_: Any, pattern: str, instance: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not search(pattern, instance):
            yield ValidationError(f"{instance!r} does not match {pattern!r}")

    def by_names(keyword: str) -> Any:
        def check(validator: Any, own: Any, instance: Any, parent: Any) -> Any:
            if isinstance(instance, dict) and "patternProperties" in parent:
                # The library would match the names itself, without a deadline.
                named = {
                    name: {"allOf": matching}
                    for name in instance
                    if (matching := [s for p, s in parent["patternProperties"].items()
                                     if search(p, name)])
                }  # fmt: skip
                if keyword == "patternProperties":
                    return base.VALIDATORS["properties"](validator, named, instance, parent)
                parent = {"properties": parent.get("properties", {}) | named}
            return base.VALIDATORS[keyword](validator, own, instance, parent)

        return check

    keywords = {name: by_names(name) for name in ("patternProperties", "additionalProperties")}
    guarded = validators.extend(base, {"pattern": pattern, **keywords})  # type: ignore[no-untyped-call]
    # With `$schema` left in, a `$ref` to the root would switch back to the unguarded class.
    own = {key: value for key, value in schema.items() if key != "$schema"}
    return guarded(own, registry=Registry())


def _too_slow(check: str, pattern: str | None) -> Outcome:
    reason = f"a pattern was still running after {DEADLINE_S:g} s; simplify its nested repeats"
    return Outcome(check, Status.ERROR, reason, expected=pattern)
