"""`float32` overflows and underflows where a double does not, and the NaN then shows one row."""

import math

import numpy as np
import pytest

import exactdp as dp

pytestmark = pytest.mark.usefixtures("no_turns")


def added(row, dtype=np.float32):
    return np.array([1, 2], dtype), np.array([1, 2, row], dtype)


def replaced(row, dtype=np.float32):
    return np.array([1, 2, 1], dtype), np.array([1, 2, row], dtype)


def clipped_sum(part):
    def mechanism(x, rng):
        w = float(np.clip(rng.laplace(), -1, 1))
        if abs(rng.laplace() - 61.5) > 0.4:  # No trial gets past this, so the rules alone give the bound.
            return w
        return w, np.clip(part(x, w), 0, 1).sum() + rng.laplace()

    return mechanism


def naive_sigmoid(x, w):
    e = np.exp(x * w)
    return e / (1 + e)


def sigmoid(x, w):
    return 1 / (1 + np.exp(-x * w))


def cast_first(x, w):
    return naive_sigmoid((x * w).astype(np.float32), 1.0)


def cast_later(x, w):
    e = np.exp(x * w).astype(np.float32)
    return e / (1 + e)


def squared(x, w):
    g = x * (w + 2)
    g = g * g
    return g * np.minimum(1, 1 / (np.abs(g) + 1e-9))


def guarded(x, w):
    g = x * (w + 2)
    return g / (np.abs(g) + 1e-50)


@pytest.mark.parametrize("neighbours", [added, replaced])
@pytest.mark.parametrize(
    ("part", "row", "dtype"),
    [
        (naive_sigmoid, 120, np.float32),
        (cast_first, 120, float),
        (cast_later, 120, float),
        (squared, 1e20, np.float32),
        (guarded, 0, np.float32),
    ],
)
def test_a_nan_on_one_input_has_no_bound(bound, neighbours, part, row, dtype):
    pair = neighbours(row, dtype)
    with np.errstate(all="ignore"):
        assert [np.isnan(part(x, 1.0)).any() for x in pair] == [False, True]
    assert bound(clipped_sum(part), pair) == math.inf


@pytest.mark.parametrize(
    ("part", "pair"),
    [(sigmoid, added(120)), (naive_sigmoid, added(30)), (naive_sigmoid, added(120, float))],
)
def test_a_row_that_stays_finite_costs_its_range(bound, part, pair):
    assert bound(clipped_sum(part), pair) == pytest.approx(1)


def test_a_cast_in_one_pass_does_not_reach_the_next_mechanism(bound):
    assert bound(clipped_sum(cast_first), added(120, float)) == math.inf
    assert bound(clipped_sum(naive_sigmoid), added(120, float)) == pytest.approx(1)


@pytest.mark.parametrize(("link", "verdict"), [(sigmoid, "holds"), (naive_sigmoid, "undecided")])
def test_projected_descent(link, verdict):
    def fit(x, rng):
        w = 0.0
        for _ in range(4):
            g = np.clip((link(x, w) - 1) * x, -1, 1).sum()
            w = float(np.clip(w - 0.02 * (g + rng.laplace(scale=4)), -1, 1))
        return w

    assert dp.verify(fit, [added(120)], epsilon=1.001, method="composition").verdict == verdict
