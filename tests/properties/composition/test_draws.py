"""A draw has the type, the shape and the errors that it has in a plain call."""

import math
import random

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_turns")

BITS = [0], [1]
KEEP = np.exp(1.0) / (1 + np.exp(1.0))  # NumPy's, so a coin is too


@pytest.mark.parametrize("name", ["gauss", "normalvariate"])
def test_one_draw_for_a_whole_vector(name, outcome):
    def mechanism(x):
        return random.gauss(x, 5.0) if name == "gauss" else random.normalvariate(x, 5.0)

    found = outcome(mechanism, (np.array([3.0, 5, 4]), np.array([4.0, 5, 4])), 1e-5)
    assert "adds one draw to every entry" in found.trouble


def added(bit, rng):
    return ((bit == 1) + (rng.random() < 1 - KEEP)) % 2  # NumPy adds truth values by `or`.


def by_identity(bit, rng):
    return 1 - bit if (rng.random() < KEEP) is False else bit


def by_ufunc(bit, rng):
    return 1 - bit if np.less(rng.random(), 0.75) is False else bit


def of_a_dict(bit, rng):
    return random.choice({0: bit, 1: bit})


def bad_range(bit, rng):
    return random.randint(0, 1 + bit / 2) if rng.random() < 1e-3 else int(rng.integers(2))


def no_dimensions(bit, rng):
    coin = same = rng.choice(2, size=())
    coin *= 0
    return int(same) ^ bit


@pytest.mark.filterwarnings("ignore:.*randrange")
@pytest.mark.parametrize("step", [added, by_identity, by_ufunc, of_a_dict, bad_range, no_dimensions])
def test_a_step_that_shows_the_bit(step, bound):
    assert bound(lambda bits, rng: [step(bit, rng) for bit in bits], BITS) == math.inf


def test_an_inverted_coin(bound):
    def step(bit, rng):
        return int(rng.integers(2)) if ~(rng.random() < KEEP) else bit

    found = bound(lambda bits, rng: [step(bit, rng) for bit in bits], BITS)
    assert found == pytest.approx(math.log((1 + KEEP) / (1 - KEEP)))


def test_a_coin_that_is_written_to_an_argument(bound):
    def step(bit, notes, rng):
        notes[0] = rng.random() < 0.5
        return bit ^ notes[0]

    def mechanism(bits, rng):
        stack = [[0]]
        return stack[0], step(bits[0], stack.pop(), rng)

    assert bound(mechanism, BITS) == math.inf
