"""Notes for the user about imported scores."""

import shlex
from collections.abc import Iterator

from ciagent.core.scale import Scale, ScaleKind
from ciagent.ingest.named_scales import can_assume_cutoff
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.trace_notes import have
from ciagent.store.merge.scores import ScoreColumn, ScoreFindings


def on_scores(found: ScoreFindings, options: TableOptions) -> Iterator[str]:
    for column, scale, declared in found.columns:
        if note := _on_meaning(column, scale, declared):
            yield note
    known = {*found.names, *options.columns.values(), "verdict", None}
    for what, given in (
        ("A cut-off was", options.cutoffs),
        ("A scale was", options.scales),
        ("Pass values were", options.pass_values),
    ):
        for name in sorted(map(str, given.keys() - known)):
            yield f"{what} given for {name!r}, but no imported score has that name."
    for file in found.files_with_binary_labels:
        yield (
            f"The labels in {file} are all 0 or 1, so they were read as fail and pass. If they "
            "are grades, import again with --scale label=LOW-HIGH."
        )
    if found.unreadable:
        note = (
            have(found.unreadable, "score")
            + " no readable verdict: stored as errors, not as fails."
        )
        if found.unknown_words:
            note += (
                f" Their values include {_listed(found.unknown_words)}. If these are categories, "
                "import again with --scale categories, or say which pass with --pass-values."
            )
        yield note
    if found.without_trace:
        yield (
            have(found.without_trace, "score")
            + " no trace in the store yet. Import the traces too."
        )


def _on_meaning(column: ScoreColumn, scale: Scale, declared: bool) -> str | None:
    name, flag = repr(column.name), shlex.quote(column.name)
    if scale.assumed:
        side, other = (
            ("below", "--pass-at") if scale.lower_is_better else ("at or above", "--pass-below")
        )
        rule = f"to pass {side} {scale.pass_at:g}"
        if column.has_yes_or_no:
            rule = f"to pass when it is {'false or no' if scale.lower_is_better else 'true or yes'}"
        return (
            f"{name} is assumed {rule}. If it is the other way round, import again with "
            f"{other} {flag}=0.5. The same options set another cut-off."
        )
    if declared or scale.pass_values:
        return None
    if column.other_categories:
        return (
            f"{name} has categories that are neither pass nor fail: "
            f"{_listed(column.other_categories)}. Say which pass with --pass-values {flag}=A,B."
        )
    if scale.pass_at is not None:
        return None
    if can_assume_cutoff(column, scale):
        return (
            f"{name} has no verdicts yet, because the source does not say whether a high score "
            f"(or true) is good. If it is good, import again with --pass-at {flag}=0.5. If it is "
            f"bad, use --pass-below {flag}=0.5."
        )
    if scale.kind is ScaleKind.GRADED:
        return (
            f"{name} has scores from {column.low:g} to {column.high:g}. Declare their range with "
            f"--scale {flag}=LOW-HIGH, or say which pass with --pass-at {flag}=NUMBER."
        )
    return None


def _listed(words: list[str]) -> str:
    return ", ".join(repr(word[:40]) for word in words)
