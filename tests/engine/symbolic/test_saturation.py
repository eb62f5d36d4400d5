"""Far enough out, floats make `exp`, `tanh` and `expit` flat, so their results tie."""

import math

import numpy as np
import pytest
from scipy import special

import exactdp as dp


def best(function, scale=1):
    return lambda scores, rng: int(np.argmax(function(np.array(scores) + rng.laplace(scale=scale, size=2))))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("function", "pair"),
    [
        (special.expit, ([26.0, 60.0], [30.0, 64.0])),
        (np.tanh, ([8.0, 40.0], [12.0, 44.0])),
        (np.exp, ([699.0, 730.0], [703.0, 734.0])),
        (np.exp, ([-770.0, -734.0], [-774.0, -738.0])),
    ],
)
def test_values_that_can_tie(function, pair):
    noise = np.random.default_rng(0).laplace(size=(10**6, 2))
    first, second = ((np.argmax(function(scores + noise), 1) == 0).sum() for scores in pair)
    assert second > 20 * (first + 1)
    assert dp.verify(best(function), [pair], epsilon=1, method="exact").verdict == "undecided"


@pytest.mark.parametrize("function", [special.expit, np.tanh, np.exp])
def test_values_that_cannot(function):
    found = dp.distribution(best(function), [0.0, 1.0]).probability(0)
    assert float(found) == pytest.approx(0.75 * math.exp(-1))


def test_one_candidate_that_is_ruled_out():
    assert float(dp.distribution(best(np.exp), [-1000.0, 1.0]).probability(1)) == pytest.approx(1)


def rounded(x, rng):
    return round(np.exp(x + rng.laplace()))


def caught(x, rng):
    try:
        return rounded(x, rng)
    except OverflowError:
        return x


def caught_sine(x, rng):
    try:
        return math.sin(np.exp(x + rng.laplace()))
    except ValueError:
        return x


def replaced(x, rng):
    return np.nan_to_num(np.exp(x + rng.laplace(size=1)), posinf=x)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("mechanism", "verdict"),
    [(rounded, "holds"), *((each, "undecided") for each in (caught, caught_sine, replaced))],
)
def test_the_data_in_the_place_of_an_overflow(mechanism, verdict):
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == verdict


def unused_power(x, rng):
    noisy = x + rng.laplace()
    if 5 < noisy < 6:
        (noisy + 26) ** (200 + 5 * x)
    return noisy


def unused_power_of_an_exponential(x, rng):
    noisy = x + rng.laplace()
    if 10 < noisy < 11:
        math.exp(10 * noisy) ** (2 + 5 * x)
    return noisy


def unused_negative_power(x, rng):
    noisy = x + rng.laplace()
    if 10 < noisy < 11:
        math.pow(noisy - 10, -1 - 200 * x)
    return noisy


class Fixed:
    def __init__(self, noise):
        self.laplace = lambda: noise


@pytest.mark.parametrize(
    ("mechanism", "noisy"),
    [(unused_power, 5.95), (unused_power_of_an_exponential, 10.5), (unused_negative_power, 10.01)],
)
def test_a_power_that_overflows_on_one_input(mechanism, noisy):
    assert mechanism(0, Fixed(noisy)) == noisy
    with pytest.raises(OverflowError):
        mechanism(1, Fixed(noisy - 1))
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict != "holds"


def test_a_low_power_is_a_last_step():
    assert dp.verify(lambda x, rng: (x + rng.laplace()) ** 8, [(0, 1)], epsilon=1).method == "exact"


def test_a_comparison_in_half_precision():
    def mechanism(x, rng):
        return 3 if rng.random() < np.float16(1) else x

    assert not np.float16(1) > 0.9999
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == "undecided"


@pytest.mark.parametrize(("last", "verdict"), [(1.0, "undecided"), (1.5, "holds")])
@pytest.mark.parametrize(
    "place", [lambda u, cdf: (u >= cdf).sum(), lambda u, cdf: 2 - sum(u < p for p in cdf)]
)
def test_a_draw_that_single_precision_rounds_to_its_end(place, last, verdict):
    cdf = np.array([0.5, last], np.float32)

    def mechanism(x, rng):
        found = int(place(rng.random(), cdf))
        return found if found < 2 else 5 + x

    assert (place(1 - 2.0**-30, cdf) == 2) == (verdict == "undecided")
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == verdict
