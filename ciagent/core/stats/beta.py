"""The Beta distribution, and Student's t through it.

Importing `scipy.special` takes longer than most commands' own work, and every report has an
interval. The tests hold these functions against it.
"""

from math import exp, lgamma, log, log1p, sqrt

_CLOSE = 1e-14
_TINY = 1e-300
_MOST_STEPS = 100_000


def beta_cdf(a: float, b: float, x: float) -> float:
    """P(X ≤ x), by the continued fraction of DLMF 8.17.22 on the side where it converges fast."""
    if not 0 < x < 1:
        return float(x >= 1)
    if not (a and b):
        return float(not a)
    if x > (a + 1) / (a + b + 2):
        return 1 - _lower_tail(b, a, 1 - x)
    return _lower_tail(a, b, x)


def _lower_tail(a: float, b: float, x: float) -> float:
    # Lentz's method carries the ratios of successive numerators and denominators.
    fraction, above, below = 1.0, 1.0, 0.0
    for step in range(1, _MOST_STEPS):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        above, below = (1 + term / above) or _TINY, 1 / ((1 + term * below) or _TINY)
        fraction *= above * below
        if abs(above * below - 1) < _CLOSE:
            break
    return _density(a, b, x) * x * (1 - x) / (a * fraction)


def _density(a: float, b: float, x: float) -> float:
    return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + (a - 1) * log(x) + (b - 1) * log1p(-x))


def beta_quantile(a: float, b: float, probability: float) -> float:
    """By Newton's method, or by halving the bracket where that would leave it."""
    low, high, x = 0.0, 1.0, a / (a + b)
    while low < x < high:
        excess = beta_cdf(a, b, x) - probability
        low, high = (low, x) if excess > 0 else (x, high)
        better = x - excess / (_density(a, b, x) or _TINY)
        if abs(better - x) <= 1e-12 * x:
            return better
        x = better if low < better < high else (low + high) / 2
    return x


def t_quantile(degrees: float, probability: float) -> float:
    """For a `probability` above one half."""
    share = beta_quantile(0.5, degrees / 2, 2 * probability - 1)
    return sqrt(degrees * share / (1 - share))
