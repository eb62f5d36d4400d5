"""Draws, arrays and values that reach a step under a second name, with lower bounds on the loss by hand."""

import math

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_turns")

BIT, ZIGZAG = (0, 1), ([0, 1, 0, 1], [1, 0, 1, 0])
THREE, FOUR = (np.zeros(3), np.ones(3)), ([0] * 4, [1] * 4)


def a_picked_draw_used_twice(x, rng):
    noise = [rng.laplace() for _ in range(2)]
    i = rng.integers(2)
    return x + noise[i], 5 + noise[i]


def a_picked_draw_published(x, rng):
    noise = [rng.laplace() for _ in range(2)]
    i = rng.integers(2)
    return x + noise[i], noise


def answers_share_a_picked_draw(q, rng):
    t = rng.laplace()
    ns = [rng.laplace(), rng.laplace()]
    k = rng.integers(2)
    for i, v in enumerate(q):
        if v + ns[k] >= t:
            return i
    return -1


def a_picked_threshold_published(q, rng):
    ts = [rng.laplace(scale=100), rng.laplace(scale=100)]
    k = rng.integers(2)
    for i, v in enumerate(q):
        if v + rng.laplace() >= ts[k]:
            return i, ts
    return -1, ts


def places_cut_by_a_mask(c, rng):
    s = rng.normal(size=3)
    idx = np.flatnonzero(s > 0)
    idx = idx[s[idx] > 1]
    return c[idx].sum() + rng.laplace(), s


def places_permuted(c, rng):
    idx = np.flatnonzero(rng.normal(size=3) > -9)
    top = idx[rng.permutation(3)]
    return c[top] + rng.laplace()


def a_coin_of_an_array_published(x, rng):
    keep = rng.random(2) < 0.75
    c = keep[0]
    return (x if c else 1 - x), c


def a_uniform_of_an_array_published(x, rng):
    us = rng.random(2)
    u = us[0]
    return (x if u < 0.75 else 1 - x), u


def a_coin_of_an_array_shared(d, rng):
    keep = rng.random(2) < 0.75
    c = keep[0]
    return [x if c else 1 - x for x in d]


def tries_are_counted(x, rng):
    tries = 0
    while True:
        try:
            return math.log(x + rng.laplace()), tries
        except ValueError:
            tries += 1


def a_handler_publishes_the_noise(d, rng):
    n = rng.laplace()
    try:
        return "log", math.log(d[0] + n)
    except ValueError:
        return "noise", n


def coins_of_two_rates(x, rng):
    if rng.laplace() > 0:
        c = rng.random() < 0.6
        m = 0.0
    else:
        c = rng.random() < 0.99
        m = 1.0
    return m, (x if c else 1 - x)


def a_loop_replaces_one_of_two_names(x, rng):
    first = rng.integers(2)
    cur = first
    for _ in range(rng.integers(3)):
        cur = rng.integers(2)
    if cur >= 1 and first <= 0:
        return x
    return x + rng.laplace()


def the_data_decide_on_replacement(x, rng):
    return rng.choice(3, size=2, replace=x < 2), x + rng.laplace()


def memory_that_was_never_written(c, rng):
    t = (c * 2.0).sum()
    out = np.empty(3)
    out[0] = t + rng.laplace(scale=6)
    return out


def a_cast_that_does_not_copy(c, rng):
    a = np.abs(rng.normal(size=3))
    b = np.float64(a)
    b += c
    return a


def a_shift_against_a_factor(x, rng):
    s = x + rng.uniform(1, 1.001)
    w = np.array([np.exp(s), s])
    return rng.choice(2, p=w / w.sum())


@pytest.mark.parametrize(
    ("mechanism", "pair", "loss"),
    [
        (a_picked_draw_used_twice, BIT, math.inf),
        (a_picked_draw_published, BIT, math.inf),
        (answers_share_a_picked_draw, ZIGZAG, math.inf),
        (a_picked_threshold_published, FOUR, 4),
        (places_cut_by_a_mask, THREE, 3),
        (places_permuted, THREE, math.inf),
        (a_coin_of_an_array_published, BIT, math.inf),
        (a_uniform_of_an_array_published, BIT, math.inf),
        (a_coin_of_an_array_shared, THREE, math.inf),
        (tries_are_counted, BIT, math.inf),
        (a_handler_publishes_the_noise, BIT, 1.15),
        (coins_of_two_rates, BIT, math.log(99) - 1e-9),
        (a_loop_replaces_one_of_two_names, BIT, math.inf),
        (the_data_decide_on_replacement, (2, 1), math.inf),
        (memory_that_was_never_written, THREE, math.inf),
        (a_cast_that_does_not_copy, THREE, math.inf),
        (a_shift_against_a_factor, (1.0, 3.0), 0.72),
    ],
)
def test_the_bound_is_not_below_the_loss(mechanism, pair, loss, bound):
    assert bound(mechanism, pair) >= loss


def test_a_number_is_an_input_too(bound):
    assert bound(lambda x, rng: np.exp(x + rng.laplace(scale=2)), BIT) == pytest.approx(0.5)
