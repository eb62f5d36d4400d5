"""A library sees noise as objects, and may then skip a test or a cast that only rare noise would need."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import exactdp as dp


class Fixed:
    """A generator whose noise is given."""

    def __init__(self, *noise):
        self.noise = np.array(noise, float)

    def laplace(self, size):
        return self.noise[:size]


def near_a_sentinel(count, rng):
    return np.ma.masked_values(count + rng.laplace(size=1), 99).filled(count)[0]


def unless_it_raises(step):
    def mechanism(count, rng):
        noisy = count + rng.laplace(size=2)
        try:
            step(noisy)
        except ValueError:
            return float(count)
        return noisy[0]

    return mechanism


def unless_nan(statistic):
    def mechanism(count, rng):
        found = statistic(np.exp(count + rng.laplace(size=2)))
        return float(count) if np.isnan(found) else found

    return mechanism


def in_scikit_learn(noisy):
    from sklearn.utils import check_array

    check_array(np.exp(noisy).reshape(1, 2))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("mechanism", "noise"),
    [
        (near_a_sentinel, [89.0001]),
        (unless_it_raises(lambda noisy: np.asarray_chkfinite([np.sqrt(noisy[0] * noisy[1])])), [-20, 0]),
        (unless_it_raises(lambda noisy: linalg.norm(np.sqrt(noisy * (noisy - 1)))), [-9.5, 0]),
        (unless_it_raises(in_scikit_learn), [800, 0]),
        (unless_nan(np.std), [800, 0]),
        (unless_nan(lambda weights: np.quantile(weights, 0.75)), [800, 0]),
    ],
)
def test_a_rare_case_that_gives_the_count_away(mechanism, noise):
    assert mechanism(10, Fixed(*noise)) == 10
    assert dp.verify(mechanism, [(10, 11)], epsilon=2, method="exact").verdict == "undecided"


def test_the_reason_names_the_function_and_the_line():
    reason = dp.verify(near_a_sentinel, [(10, 11)], epsilon=1, method="exact").reason
    assert "`masked_values` of numpy.ma" in reason and "return np.ma.masked_values(" in reason


@pytest.mark.parametrize("total", [np.average, lambda counts: pd.Series(counts).sum()])
def test_a_library_that_widens_narrow_integers(total):
    def mechanism(counts, rng):
        noisy = np.array(counts) + rng.geometric(0.6, size=2) - rng.geometric(0.6, size=2)
        return total(noisy.astype(np.uint16))

    assert total(np.array([-1, 305]).astype(np.uint16)) > 30000  # So a negative count shows.
    assert dp.verify(mechanism, [([300, 305], [301, 304])], epsilon=0.5, method="exact").verdict != "holds"


@pytest.mark.parametrize(
    "mechanism",
    [
        lambda count, rng: np.r_[count + rng.laplace(), 0.0],
        lambda count, rng: np.full(2, count + rng.laplace()),
        lambda count, rng: np.hstack(list(count + rng.laplace(size=1))),
        lambda count, rng: np.column_stack([count + rng.laplace(), rng.laplace()]),
        lambda count, rng: np.std([count + rng.laplace(), 0.0]),
        lambda count, rng: stats.norm.cdf(0.3) * (count + rng.laplace()),
    ],
)
def test_what_is_still_followed(mechanism):
    report = dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact")
    assert (report.verdict, report.method) == ("holds", "exact")
    assert dp.verify(mechanism, [(0, 1)], epsilon=math.log(2), method="exact").verdict != "holds"
