import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import special

from ciagent.core.stats.beta import beta_cdf, beta_quantile, t_quantile

shapes = st.floats(-1.5, 7).map(lambda power: 10**power)


@given(shapes, shapes, st.sampled_from([0.025, 0.5, 0.975]))
@example(1, 1, 0.975)
@example(1, 1e7, 0.975)
@example(1e7, 1, 0.025)
def test_quantiles_and_probabilities_are_scipys(a, b, probability):
    x = float(special.betaincinv(a, b, probability))
    assert beta_quantile(a, b, probability) == pytest.approx(x, rel=1e-6)
    assert beta_cdf(a, b, x) == pytest.approx(special.betainc(a, b, x), abs=1e-6)


@pytest.mark.parametrize("degrees", [1, 2, 7, 300, 10**6])
def test_students_t_is_scipys(degrees):
    assert t_quantile(degrees, 0.975) == pytest.approx(special.stdtrit(degrees, 0.975), rel=1e-7)
