from itertools import combinations, product
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from ciagent.core.stats.change import change_in_passes, sign_test
from ciagent.core.stats.repeats import pass_at_k, pass_pow_k, suite_estimates

verdicts = st.lists(st.booleans(), min_size=1, max_size=3)


@given(st.lists(st.booleans(), max_size=7), st.integers(1, 7))
def test_the_estimators_are_the_means_over_all_choices_of_k_runs(runs, k):
    chosen = list(combinations(runs, k))
    for estimator, holds in ((pass_at_k, any), (pass_pow_k, all)):
        expected = pytest.approx(fmean(map(holds, chosen))) if chosen else None
        assert estimator(sum(runs), len(runs), k) == expected


def test_a_case_with_too_few_runs_is_left_out_of_a_larger_k():
    assert suite_estimates(pass_pow_k, [(1, 1), (1, 2), (0, 0)], 3) == {1: 0.75, 2: 0, 3: None}


@given(st.integers(0, 30), st.integers(1, 30))
def test_single_runs_give_mcnemars_test(rises, falls):
    pairs = [((0, 1), (1, 1))] * rises + [((1, 1), (0, 1))] * falls + [((1, 1), (1, 1))] * 9
    expected = pytest.approx(binomtest(rises, rises + falls).pvalue)
    assert (change_in_passes(pairs), sign_test(rises, falls)) == (expected, expected)


@given(st.lists(st.tuples(verdicts, verdicts), min_size=1, max_size=3))
def test_repeated_runs_give_the_permutation_test(cases):
    deals = (map(sum, combinations(old + new, len(new))) for old, new in cases)
    totals, seen = np.array([*map(sum, product(*deals))]), sum(sum(new) for _, new in cases)
    expected = min(1, 2 * min(np.mean(totals <= seen), np.mean(totals >= seen)))
    pairs = [((sum(old), len(old)), (sum(new), len(new))) for old, new in cases]
    assert change_in_passes(pairs) == pytest.approx(expected)
