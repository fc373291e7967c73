"""Chooses the weights that turn an answer's risk signals into its score."""

from collections.abc import Sequence

from ciagent.mine.claims.signals import DEFAULT_WEIGHTS

_MIN_LABELS_PER_CLASS = 10
_FOLDS = 5


def fit_weights(labelled: Sequence[tuple[Sequence[float], bool]]) -> Sequence[float] | None:
    """Fit a logistic regression to pairs of signals and "is wrong".

    Returns None if there are too few labels, or if the fit ranks held-out labels no better than the
    default weights do.
    """
    rows = [row for row in labelled if len(row[0]) == len(DEFAULT_WEIGHTS)]
    wrong = [is_wrong for _, is_wrong in rows]
    if min(sum(wrong), len(wrong) - sum(wrong)) < _MIN_LABELS_PER_CLASS:
        return None
    import numpy as np
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    signals = np.array([row[0] for row in rows])
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
    held_out = cross_val_predict(model, signals, wrong, cv=folds, method="decision_function")
    if roc_auc_score(wrong, held_out) <= roc_auc_score(wrong, signals @ np.array(DEFAULT_WEIGHTS)):
        return None
    return [float(weight) for weight in model.fit(signals, wrong).coef_[0]]
