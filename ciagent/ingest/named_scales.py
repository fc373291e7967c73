"""Choosing the scale and cut-off for the scores of one name, from the options and the values."""

from msgspec.structs import replace

from ciagent.core.scale import Scale, ScaleKind, names_a_fault
from ciagent.core.score import Cutoff
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.store.merge.scores import ScoreColumn

_MIDDLE = 0.5


def choose_scale(column: ScoreColumn, options: TableOptions) -> tuple[Scale, bool]:
    """The column's scale, and whether the user declared it now or in an earlier import.

    An option without a name covers only the columns that it can describe, because one export
    often holds numbers, booleans and categories side by side.
    """
    inferred, stored = _inferred_kind(column), column.stored_scale or Scale()
    general = options.scales.get(None)
    declared = options.scales.get(column.name)
    if declared is None and general and _fits(general.kind, inferred):
        declared = general
    if declared is None and column.declared:
        declared = Scale(stored.kind, stored.low, stored.high)
    scale = declared or Scale(inferred)
    if scale.kind is ScaleKind.PAIRWISE:
        return scale, True

    pass_values = options.pass_values.get(column.name)
    if pass_values is None and (column.other_categories or column.low is None):
        general_values = options.pass_values.get(None, ())
        pass_values = general_values if set(general_values) & set(column.categories) else None
    if pass_values := pass_values or stored.pass_values:
        kind = scale.kind if declared else ScaleKind.CATEGORIES
        return replace(scale, kind=kind, pass_values=pass_values), bool(declared)

    if cutoff := _given_cutoff(column, scale, options):
        scale = replace(scale, pass_at=cutoff.pass_at, lower_is_better=cutoff.lower_is_better)
    elif can_assume_cutoff(column, scale) and not direction_is_unknown(column):
        lower_is_better = bool(column.lower_is_better)
        scale = replace(scale, pass_at=_MIDDLE, lower_is_better=lower_is_better, assumed=True)
    return scale, bool(declared)


def can_assume_cutoff(column: ScoreColumn, scale: Scale) -> bool:
    """True for yes and no, and for numbers from 0 to 1 on a scale that nobody declared."""
    if scale.low is not None or (scale.kind is ScaleKind.CATEGORIES and column.low is None):
        return False
    if column.low is None or column.high is None:
        return column.has_yes_or_no
    return column.low >= 0 and column.high <= 1


def direction_is_unknown(column: ScoreColumn) -> bool:
    """Tools disagree on names such as "hallucination": a high score is good in some of them."""
    return column.lower_is_better is None and names_a_fault(column.name)


def _inferred_kind(column: ScoreColumn) -> ScaleKind:
    if not column.only_0_and_1:
        return ScaleKind.GRADED
    return ScaleKind.CATEGORIES if column.other_categories else ScaleKind.BINARY


def _fits(declared: ScaleKind, inferred: ScaleKind) -> bool:
    if declared is ScaleKind.PAIRWISE:
        return inferred is ScaleKind.CATEGORIES
    return declared is inferred


def _given_cutoff(column: ScoreColumn, scale: Scale, options: TableOptions) -> Cutoff | None:
    if named := options.cutoffs.get(column.name):
        return named
    general = options.cutoffs.get(None)
    is_boolean = scale.kind is ScaleKind.BINARY and column.has_yes_or_no
    if general and scale.contains(general.pass_at) and not (is_boolean and general.pass_at > 1):
        return general
    stored = column.stored_scale
    if stored and stored.pass_at is not None and not stored.assumed:
        return Cutoff(stored.pass_at, stored.lower_is_better)
    return None
