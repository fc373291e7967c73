import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from ciagent.core.stats.agreement import (
    Matrix,
    cohens_kappa,
    krippendorffs_alpha,
    pairwise_agreement,
)
from ciagent.core.stats.correction import labels_needed, post_stratified, rogan_gladen
from ciagent.core.stats.paired import paired_test
from ciagent.core.stats.rates import Design, difference, items_needed, rate

pairs = st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=80).map(
    lambda rows: np.array(rows).T
)


def share(hits, design=None):
    hits = np.array(hits, bool)
    return rate(hits, np.ones(len(hits), bool), design or Design.independent(len(hits)))


def cells(*counts):
    """Verdicts and truth with these counts of both pass, false pass, false fail and both fail."""
    return np.repeat([[True, True, False, False], [True, False, True, False]], counts, axis=1)


@given(st.integers(0, 300), st.integers(0, 300))
def test_a_plain_rate_has_scipys_exact_interval(hits, misses):
    assume(hits + misses)
    found = share([1] * hits + [0] * misses)
    exact = stats.binomtest(hits, hits + misses)
    assert (found.count, found.total) == (hits, hits + misses)
    assert found.value == pytest.approx(exact.statistic)
    assert found.interval == pytest.approx(tuple(exact.proportion_ci()), abs=1e-9)


def test_a_rate_of_nothing_is_undefined():
    found = rate(np.array([True]), np.array([False]), Design.independent(1), if_none="none here")
    assert (found.value, found.interval, found.why_undefined) == (None, None, "none here")


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_copies_within_clusters_add_nothing(hits):
    once = [1] * hits + [0] * (20 - hits)
    copied = share(np.repeat(once, 7), Design(np.repeat(np.arange(20), 7), np.ones(140)))
    assert copied.interval == pytest.approx(share(once).interval)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 8)), min_size=1, max_size=60))
def test_clusters_never_narrow_an_interval(rows):
    hits, clusters = map(np.array, zip(*rows, strict=True))
    low, high = share(hits, Design(clusters, np.ones(len(rows)))).interval
    plain = share(hits)
    assert 0 <= low <= plain.interval[0] + 1e-9 and plain.interval[1] - 1e-9 <= high <= 1


def test_an_unseen_hit_weighs_as_much_as_it_could():
    hits, design = np.zeros(30, bool), Design.independent(30)
    assert share(hits).interval[1] < 0.12
    assert rate(hits, ~hits, design, unseen=(20, 1)).interval[1] > 0.7


@given(pairs, st.randoms(use_true_random=False))
def test_kappa_and_the_matrix_agree_with_scikit_learn(votes, random):
    judge, truth = votes
    table = confusion_matrix(~judge, ~truth, labels=[False, True])
    assert Matrix.of(judge, truth) == Matrix(*table.ravel())
    assume(0 < truth.sum() < len(truth))
    for weights in (np.ones(len(truth)), np.array([random.randint(1, 9) / 2 for _ in truth])):
        found = cohens_kappa(judge, truth, Design(np.arange(len(truth)), weights))
        expected = cohen_kappa_score(judge, truth, sample_weight=weights)
        assert found.value == pytest.approx(expected, abs=1e-12)
        assert -1 <= found.interval[0] <= found.value <= found.interval[1] <= 1


@pytest.mark.parametrize("counts", [(9, 0, 0, 0), (7, 0, 2, 0), (0, 1, 0, 8)])
def test_kappa_is_undefined_on_one_class_of_label(counts):
    found = cohens_kappa(*cells(*counts), Design.independent(9))
    assert found.value is None and "one class" in found.why_undefined


def test_kappas_interval_is_the_dirichlet_posteriors():
    counts = np.array([40, 6, 9, 25])
    expected = []
    for prior, level in (((0, 0.5, 0.5, 0), 0.025), ((0.5, 0, 0, 0.5), 0.975)):
        a, b, c, d = stats.dirichlet(counts + prior).rvs(100_000, random_state=3).T
        chance = (a + b) * (a + c) + (c + d) * (b + d)
        expected.append(np.quantile((a + d - chance) / (1 - chance), level))
    found = cohens_kappa(*cells(*counts), Design.independent(80))
    assert found.interval == pytest.approx(expected, abs=0.015)
    tripled = cohens_kappa(*cells(*counts * 3), Design(np.arange(240) // 3, np.ones(240)))
    assert tripled.interval == pytest.approx(found.interval, abs=0.015)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30))
def test_alpha_agrees_with_the_krippendorff_package(rows):
    counts = np.array(rows)
    found = krippendorffs_alpha(*counts.T, design=Design.independent(len(rows)))
    if counts[counts.sum(axis=1) > 1].sum(axis=0).all():
        expected = krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")
        assert found.value == pytest.approx(expected, abs=1e-9)
    else:
        assert found.value is None and found.why_undefined


def test_pairwise_agreement():
    assert pairwise_agreement(np.array([2, 2, 1]), np.array([0, 1, 0])) == pytest.approx(2 / 3)
    assert pairwise_agreement(np.array([1]), np.array([0])) is None


@given(pairs)
def test_the_paired_test_is_mcnemars(votes):
    first, second = votes
    found = paired_test(first, second, Design.independent(len(first)))
    won, lost = int((first & ~second).sum()), int((second & ~first).sum())
    assert (found.only_first, found.only_second) == (won, lost)
    assert found.p_value == pytest.approx(
        stats.binomtest(won, won + lost).pvalue if won + lost else 1
    )
    assert found.difference.value == pytest.approx(first.mean() - second.mean())


def corrected(counts, unlabelled_passes, unlabelled_fails):
    judge, truth = cells(*counts)
    more = np.repeat([True, False], [unlabelled_passes, unlabelled_fails])
    passed, sample = np.append(judge, more), Design.independent(len(truth))
    return rogan_gladen(passed, Design.independent(len(passed)), judge, truth, sample).estimate


def test_the_corrected_rate_is_rogan_and_gladens_and_both_samples_widen_it():
    found = corrected((90, 20, 10, 80), 650, 150)
    assert found.value == pytest.approx((0.76 - 0.2) / (0.9 - 0.2))
    for larger in (
        corrected((900, 200, 100, 800), 6500, 1500),
        corrected((90, 20, 10, 80), 7490, 2310),
    ):
        assert larger.value == pytest.approx(found.value)
        assert np.ptp(larger.interval) < np.ptp(found.interval)


@pytest.mark.parametrize("counts", [(50, 50, 0, 0), (26, 24, 24, 26), (5, 45, 45, 5), (2, 0, 0, 0)])
def test_the_correction_is_refused_without_a_judge_better_than_chance(counts):
    found = corrected(counts, 50, 50)
    assert found.value is None and found.why_undefined


def stratified(counts, unlabelled_passes, unlabelled_fails):
    judge, truth = cells(*counts)
    passed = np.append(judge, np.repeat([True, False], [unlabelled_passes, unlabelled_fails]))
    labelled, design = np.arange(len(passed)) < len(truth), Design.independent(len(passed))
    return post_stratified(1 * passed, labelled, np.resize(truth, len(passed)), design).estimate


def test_post_stratification_weights_each_verdict_by_its_share():
    assert stratified((45, 5, 10, 40), 750, 150).value == pytest.approx(0.8 * 0.9 + 0.2 * 0.2)
    useless, labels_alone = stratified((25, 25, 25, 25), 450, 450), share([0, 1] * 50)
    assert np.ptp(useless.interval) < np.ptp(labels_alone.interval)
    assert stratified((0, 0, 20, 30), 900, 50).value is None  # no pass has a label


def test_the_labels_needed_reach_the_width():
    more = labels_needed(stratified((45, 5, 5, 45), 4950, 4950), 100, 10_000, 0.06)
    each = round((100 + more) / 20)
    reached = stratified((9 * each, each, each, 9 * each), 5000 - 10 * each, 5000 - 10 * each)
    assert np.ptp(reached.interval) == pytest.approx(0.06, abs=0.006)
    assert labels_needed(reached, 20 * each, 10_000, 0.01) is None


def test_a_difference_of_rates():
    found = difference(share([1] * 56 + [0] * 14), share([1] * 48 + [0] * 32))
    assert found.value == pytest.approx(0.2)
    # Newcombe's own example, whose Wilson limits give 0.052 to 0.334; exact limits are wider.
    assert 0.03 < found.interval[0] < 0.052 and 0.334 < found.interval[1] < 0.36


def test_items_needed():
    assert items_needed(0, 0.15) == 23
    assert share([0] * 23).interval[1] < 0.15 < share([0] * 22).interval[1]
    assert items_needed(0.149, 0.15) is None
