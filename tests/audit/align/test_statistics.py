import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from benchmarks.align.simulate import Setting, share_claimed
from ciagent.audit.align.fit import best_candidate, offline_candidates
from ciagent.audit.align.proof import kappa_gain, label_fit
from ciagent.audit.align.split import LabelledSet, group_hash
from ciagent.core.scale import Scale
from ciagent.judge.aligned_decision import DecisionRule, RatingGrid, Voter, decide

NAN = np.nan


def labelled(labels, groups=None, weights=None, check_failed=None, **grids):
    size = len(labels)
    return LabelledSet(
        np.arange(size),
        np.array(labels, float),
        np.array([group_hash(str(n)) for n in (range(size) if groups is None else groups)]),
        np.ones(size) if weights is None else weights,
        np.zeros(size, bool) if check_failed is None else check_failed,
        grids,
    )


@pytest.mark.parametrize("classes", [2, 5])
def test_kappa_is_scikit_learns(classes):
    random = np.random.default_rng(classes)
    labels, weights = random.integers(classes, size=80), random.uniform(1, 4, 80)
    decisions = np.where(random.random(80) < 0.6, labels, random.integers(classes + 1, size=80))
    found = label_fit(decisions.astype(float), labelled(labels, weights=weights))
    expected = cohen_kappa_score(labels, decisions, sample_weight=weights)
    assert found.cohens_kappa == pytest.approx(expected)


def test_the_split_is_pinned_and_keeps_clusters_whole():
    assert group_hash("c1") == 0x2FCC73619F
    working, held_out = labelled([0, 1] * 50, groups=np.arange(100) // 4).split()
    assert len(working) and len(held_out) and not {*working.groups} & {*held_out.groups}


def test_copies_in_one_cluster_prove_nothing():
    labels = np.array([0, 1] * 30, float)
    before = np.where(np.arange(60) < 12, 1 - labels, labels)
    assert kappa_gain(before, labels, labelled(labels)).interval[0] > 0
    assert kappa_gain(before, labels, labelled(labels, np.arange(60) // 12)).interval[0] < 0


def test_a_gain_is_claimed_for_a_bad_cutoff_and_not_for_shuffled_labels():
    assert share_claimed(Setting("", pass_at=0.9), 15) >= 0.9
    assert share_claimed(Setting("", right_share=0.85, shuffled=True), 25) <= 0.05


def test_each_method_wins_where_it_is_the_cure():
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.5

    def noisy(calls):
        return RatingGrid(Scale(), (truth[:, None] ^ (random.random((300, calls)) < 0.25)) * 1.0)

    def winner(data, others=(), binary=True):
        rule = DecisionRule((Voter("a"),), binary)
        return best_candidate(offline_candidates(rule, list(map(Voter, others)), data))

    assert winner(labelled(truth, a=noisy(1))) is None
    assert winner(labelled(truth, a=noisy(5))).method == "majority"
    assert winner(labelled(truth, a=noisy(1), b=noisy(1), c=noisy(1)), "bc").method == "panel"
    caught = ~truth & (random.random(300) < 0.7)
    assert winner(labelled(truth, check_failed=caught, a=noisy(1))).method == "checks_first"
    grades = random.integers(1, 5, 300)
    generous = RatingGrid(Scale.parse("1-5"), grades[:, None] + 1.0)
    calibrated = winner(labelled(grades, a=generous), binary=False)
    assert calibrated.rule.calibration == ((2, 1), (3, 2), (4, 3), (5, 4))


def test_a_pair_whose_orders_disagree_is_a_tie_and_no_rating_is_no_decision():
    values = np.array([[0, 0], [0, 1], [NAN, 1], [NAN, NAN]])
    grid = RatingGrid(Scale.parse("pairwise"), values, ["A", "B", "tie"])
    decisions = decide(DecisionRule((Voter("a", calls=2),), binary=False), {"a": grid})
    np.testing.assert_array_equal(decisions, [0, 2, 1, NAN])
