"""A released value that leaves the range of floats in a rare case, which no trial reaches."""

import contextlib
import math

import numpy as np
import pytest

from exactdp.properties.composition.confirming.trials import Trials

ROWS = np.array([1.0, 2.0, 3.0])
WITH_A_ZERO = ROWS, np.append(ROWS, 0.0)


class Lucky:
    """Every coin comes up, and all noise is 4 scales out."""

    def random(self):
        return 0.0

    def laplace(self, loc=0.0, scale=1.0, size=None):
        return loc + 4.0 * scale * (np.ones(size) if size else 1)


def scaled(rng, times):
    w = 1.0
    for _ in range(times):
        w = w * (1e6 if rng.random() < 0.6 else 1.0)
    return w


def peak(rng):
    return np.maximum(0, 6 - np.abs(rng.laplace(size=40)[:1] - 4) * 100)


def squared(rng, times):
    w = peak(rng)[0]
    for _ in range(times // 5):
        w = w * w
    return w


def by_a_matrix(rng, times):
    w = np.outer(peak(rng), [1.0, 1.0]) * np.ones((2, 2))
    for _ in range(times // 5):
        w = w @ w
    return w[0, 0]


def by_a_product(rng, times):
    return np.prod(np.tile(peak(rng) * 1e5, times))


def through_a_sort(rng, times):
    w = peak(rng) * np.ones(2)
    for _ in range(times):
        w = np.sort(w * 1e6)
    return w[0]


def as_a_scale(rng, times):
    w = np.float64(1.0)
    for _ in range(times):
        w = np.abs(rng.laplace(size=1)[0] * (w * (1e6 if rng.random() < 0.6 else 1.0) + 1))
    return w


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("times", "certified"), [(10, True), (60, False)])
@pytest.mark.parametrize("grow", [scaled, squared, by_a_matrix, by_a_product, through_a_sort, as_a_scale])
def test_a_release_that_grows_until_it_overflows(grow, times, certified, bound, no_turns):
    def mechanism(rows, rng):
        return np.clip(rows * grow(rng, times), -1, 1).sum() + rng.laplace()

    assert [math.isnan(mechanism(rows, Lucky())) for rows in WITH_A_ZERO] == [False, not certified]
    assert (bound(mechanism, WITH_A_ZERO) < math.inf) == certified


@pytest.mark.parametrize(("factor", "certified"), [(1.0, True), (1e6, False)])
def test_a_release_that_grows_in_a_loop_of_unknown_length(factor, certified, bound, no_turns):
    def mechanism(rows, rng):
        w = 1.0
        while rng.laplace() > 0:
            w = w * factor + 1
        return np.clip(rows * w, -1, 1).sum() + rng.laplace()

    assert (bound(mechanism, WITH_A_ZERO) < math.inf) == certified


@pytest.mark.parametrize(("rounds", "certified"), [(5, True), (54, False)])
def test_a_prior_that_shrinks_until_the_weights_underflow(rounds, certified, bound, no_turns):
    def weigh(count, rng):
        prior = np.float64(rng.random() < 0.9) * np.ones(2)
        for _ in range(rounds):
            prior = prior * (1.05e-6 if rng.random() < 0.3 else 1.0)
        return prior * np.exp(-count * np.array([1.0, 1.1]))

    def mechanism(count, rng):
        weights = weigh(count, rng)
        return rng.choice(2, p=weights / weights.sum())

    assert [weigh(count, Lucky()).any() for count in (1.0, 2.0)] == [True, certified]
    assert (bound(mechanism, (1.0, 2.0)) < math.inf) == certified


def shrunk(rng, by, times=60):
    w = np.float64(1.0)
    for _ in range(times):
        w = w * (by if rng.random() < 0.5 else 1.0)
    return w


def share_of_the_rest(rng, by):
    weights = np.array([1.0, shrunk(rng, by), 0.0])
    return 1 / (weights / weights.sum())[1:].sum()


FACTORS = {
    "log": lambda rng, by: np.log(shrunk(rng, by)),
    "root": lambda rng, by: 1 / np.sqrt(shrunk(rng, by)),
    "part of a total": share_of_the_rest,
    "a zero term": lambda rng, by: 1 / (0.0 * rng.random() + shrunk(rng, by)),
    "scaled up again": lambda rng, by: 1 / (np.ones(2) * shrunk(rng, by) * 1e40).sum(),
    "std": lambda rng, by: np.std(np.array([0.0, 1.0]) / shrunk(rng, by, 30)),
    "single precision": lambda rng, by: np.ones(1, np.float32) * float(1 / shrunk(rng, by, 8)),
    "NaN": lambda rng, by: np.clip(np.prod(np.array([1, 1, 0]) / shrunk(rng, by, 30)), 0, 1),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("by", "certified"), [(0.5, True), (1e-6, False)])
@pytest.mark.parametrize("factor", FACTORS.values(), ids=FACTORS)
def test_a_release_that_is_not_finite_after_one_more_step(
    factor, by, certified, bound, no_turns, monkeypatch
):
    def mechanism(rows, rng):
        return np.clip(rows * factor(rng, by), -1, 1).sum() + rng.laplace()

    monkeypatch.setattr(Trials, "doubt", lambda *_: "")
    assert np.isfinite(factor(Lucky(), by)).all() == certified
    assert (bound(mechanism, WITH_A_ZERO) < math.inf) == certified


@pytest.mark.parametrize(("times", "certified"), [(10, True), (30, False)])
def test_a_square_that_raises_for_the_added_row(times, certified, bound, no_turns):
    def mechanism(rows, rng):
        w = scaled(rng, times)
        return sum([min((row - w) ** 2, 1.0) for row in rows if row > 5], 0.0) + rng.laplace()

    with contextlib.nullcontext() if certified else pytest.raises(OverflowError):
        mechanism([1.0, 9.0], Lucky())
    assert (bound(mechanism, ([1.0], [1.0, 9.0])) < math.inf) == certified


QUERIES = np.random.default_rng(0).integers(2, size=(10, 32)).astype(float)
NORMALISED = {
    "first scaled": lambda a: 500 * a / a.sum(),
    "then scaled": lambda a: a / a.sum() * 500,
    "by a factor": lambda a: a * (500 / np.sum(a)),
    "by Python's sum": lambda a: 500 * a / sum(a),
    "by the mean": lambda a: a / a.mean() * (500 / 32),
}


@pytest.mark.parametrize("normalise", NORMALISED.values(), ids=NORMALISED)
def test_weights_that_are_normalised_in_each_round_stay_in_range(normalise, bound):
    def mwem(counts, rng):
        guess = np.full(32, 500 / 32)
        for _ in range(20):
            weights = np.exp(np.abs(QUERIES @ counts - QUERIES @ guess) / 80)
            query = QUERIES[rng.choice(10, p=weights / weights.sum())]
            measured = query @ counts + rng.laplace(scale=40)
            guess = normalise(guess * np.exp(query * (measured - query @ guess) / 1000))
        return guess

    counts = np.full(32, 15.0)
    assert bound(mwem, (counts, counts + np.eye(32)[0])) <= 20 * (2 / 80 + 1 / 40) + 1e-9


@pytest.mark.parametrize("running", [False, True])
def test_a_list_of_weights_that_is_normalised_in_each_round(running, bound):
    def mwem(count, rng):
        guess = [2.0, 2.0, 2.0]
        for _ in range(20):
            error = count + rng.laplace(scale=20) - guess[0]
            guess = [
                each * math.exp(sign * error / 12) for each, sign in zip(guess, (1, -1, 0.5), strict=True)
            ]
            total = sum(guess)
            if running:
                total = 0
                for each in guess:
                    total += each
            guess = [6 * each / total for each in guess]
        return np.clip(count * guess[0], 0, 1) + rng.laplace()

    assert bound(mwem, (0.0, 1.0)) == pytest.approx(2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("times", "certified"), [(30, True), (63, False)])
def test_a_released_integer_that_wraps(times, certified, bound, no_turns):
    def factor(rng):
        size = np.int64(1)
        for _ in range(times):
            size = size * (2 if rng.random() < 0.5 else 1)
        return np.minimum(size, 2)

    def mechanism(count, rng):
        return factor(rng) * count + rng.laplace()

    assert (factor(Lucky()) == 2) == certified
    assert (bound(mechanism, (0.0, 1.0)) < math.inf) == certified


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("times", "certified"), [(5, True), (30, False)])
def test_a_unit_vector_whose_norm_underflows(times, certified, bound, no_turns):
    def mechanism(counts, rng):
        v = np.array([1.0, 2.0]) * shrunk(rng, 1e-6, times)
        return counts @ (v / np.linalg.norm(v)) + rng.laplace()

    pair = np.array([0.0, 1.0]), np.array([1.0, 1.0])
    assert [math.isnan(mechanism(counts, Lucky())) for counts in pair] == [not certified, False]
    assert (bound(mechanism, pair) < math.inf) == certified
