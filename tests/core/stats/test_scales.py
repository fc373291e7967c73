import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from ciagent.core.stats import graded
from ciagent.core.stats.agreement import category_kappa
from ciagent.core.stats.alt_test import alt_test
from ciagent.core.stats.rates import Design

quick = settings(max_examples=25, derandomize=True, deadline=None)
grades = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=3, max_size=60).map(
    lambda rows: np.array(rows, float).T
)


def figures(scores, labels, design=None):
    design = design or Design.independent(len(scores))
    parts = (f(scores, labels, design) for f in (graded.score_agreement, graded.rank_agreement))
    return {name: estimate for part in parts for name, estimate in vars(part).items()}


@quick
@given(grades, st.booleans())
def test_graded_figures_match_the_libraries(pairs, continuous):
    scores, labels = pairs
    assume(np.ptp(scores) and np.ptp(labels))
    expected = {}
    if continuous:
        scores = scores + np.random.default_rng(0).random(len(scores))
    else:
        expected["weighted_kappa"] = metrics.cohen_kappa_score(
            scores, labels, weights="quadratic", labels=range(1, 6)
        )
    expected |= {
        "ordinal_alpha": krippendorff.alpha([scores, labels], level_of_measurement="ordinal"),
        "spearman": stats.spearmanr(scores, labels)[0],
        "kendall": stats.kendalltau(scores, labels)[0],
        "pearson": stats.pearsonr(scores, labels)[0],
        "mae": metrics.mean_absolute_error(labels, scores),
        "rmse": metrics.root_mean_squared_error(labels, scores),
        "bias": np.mean(scores - labels),
    }
    found = figures(scores, labels)
    assert {name: found[name].value for name in expected} == pytest.approx(expected, abs=1e-7)
    assert all(e.interval[0] <= e.value <= e.interval[1] for e in found.values())


@quick
@given(grades)
def test_weighted_auc_and_kappa_match_scikit_learn(pairs):
    scores, labels = pairs
    assume(0 < np.sum(labels > 3) < len(labels))
    weights = np.random.default_rng(0).integers(1, 5, len(scores)) / 2
    design = Design(np.arange(len(scores)), weights)
    assert graded.auc(scores, labels > 3, design).value == pytest.approx(
        metrics.roc_auc_score(labels > 3, scores, sample_weight=weights)
    )
    assert category_kappa(*pairs.astype(int), design).value == pytest.approx(
        metrics.cohen_kappa_score(scores, labels, sample_weight=weights), abs=1e-9
    )


def test_copies_within_clusters_do_not_narrow_the_intervals():
    random = np.random.default_rng(0)
    labels = random.integers(1, 6, 60).astype(float)
    scores = np.clip(labels + random.integers(-1, 2, 60), 1, 5)
    copied = figures(scores.repeat(9), labels.repeat(9), Design(np.arange(540) // 9, np.ones(540)))
    for name, once in figures(scores, labels).items():
        assert copied[name].interval == pytest.approx(once.interval, abs=0.01)


def test_a_few_perfect_scores_leave_doubt():
    perfect = np.array([1.0, 3, 5, 2, 4])
    assert figures(perfect, perfect)["weighted_kappa"].interval[0] < 0.4


def test_a_constant_side_leaves_correlations_undefined():
    varied, constant = np.array([1.0, 2, 3]), np.full(3, 3.0)
    by_judge, by_labels = figures(constant, varied), figures(varied, constant)
    assert (by_judge["spearman"].value, by_judge["pearson"].value) == (None, None)
    assert by_judge["weighted_kappa"].value == pytest.approx(0)
    assert (by_labels["weighted_kappa"].value, by_labels["mae"].value) == (None, 1)


@pytest.mark.parametrize("is_graded", [False, True])
@pytest.mark.parametrize("judge_noise", [0.3, 0.6, 2])
def test_the_annotator_test_follows_its_definition(is_graded, judge_noise):
    random = np.random.default_rng(1)
    truth = random.integers(0, 5, 80)
    *people, judge = (
        np.clip(np.round(truth + random.normal(0, noise, 80)), 0, 4)
        for noise in (0.4, 0.6, 0.9, judge_noise)
    )

    def score(given, others):
        if is_graded:
            return -np.sqrt(np.mean((others - given) ** 2, axis=0))
        return np.mean(others == given, axis=0)

    p_values, wins = [], []
    for n, person in enumerate(people):
        ours, theirs = (score(given, np.delete(people, n, 0)) for given in (judge, person))
        gaps = 1 * (theirs >= ours) - 1 * (ours >= theirs)
        p_values.append(stats.ttest_1samp(gaps, 0.1, alternative="less").pvalue)
        wins.append(np.mean(ours >= theirs))
    items, raters = np.tile(np.arange(80), 3), np.arange(240) // 80
    found = alt_test(
        judge,
        items,
        raters,
        np.ravel(people),
        Design.independent(80),
        graded=is_graded,
        epsilon=0.1,
    )
    assert found.winning_rate == np.mean(
        stats.false_discovery_control(p_values, method="by") <= 0.05
    )
    assert found.advantage_probability == pytest.approx(np.mean(wins))
