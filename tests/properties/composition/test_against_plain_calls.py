"""On a path that no trial takes, the bound is at least the distance that plain calls show."""

import heapq
from functools import partial

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_turns")

ROWS = np.array([[0.5, -0.2, 0.1], [0.3, 0.9, -0.7], [1.0, 2.0, 0.0], [2.0, 0.0, 1.0]])
PAIRS = {
    "added": (ROWS, np.vstack([[[2.0, 1.0, -3.0]], ROWS])),
    "replaced": (ROWS, np.vstack([[[2.0, 1.0, -1.0]], ROWS[1:]])),
}


def one_of_equal_sets(x, k):
    groups = [set(), set(), set()]
    groups[int(x[0, 0])].add(k)
    return len(groups[0])


def one_of_equal_heaps(x, k):
    heaps = [[], [], []]
    heapq.heappush(heaps[int(x[0, 0])], k)
    return len(heaps[0])


def one_of_equal_arrays(x, k):
    sums = [np.zeros(3), np.zeros(3), np.zeros(3)]
    np.add.at(sums[int(x[0, 0])], k, 1)
    return sums[0].sum()


def view_of_one_of_them(x, k):
    sums = [np.zeros(3), np.zeros(3), np.zeros(3)]
    tail = sums[int(x[0, 0])][k:]
    sums[0][2] = 1
    return tail.sum()


def alias_after_a_branch(x, k):
    first, chosen = np.zeros(2), np.zeros(2)
    if k and x[0, 0] > 1:
        chosen = first[:]
    first[0] = 1
    return chosen[0]


def identity_of_one_of_them(x, k):
    lists = [[0], [0], [0]]
    return 1.0 * ([lists[int(x[0, 0])], [0], [0]][k] is lists[0])


def turned_index(x, k):
    places = (x * np.array([1, 1, -1]) * (k - 1.0) > 0.15).astype(int)
    return np.array([0.0, 1.0])[places.T][:, 0].sum() * 9


def out_in_a_tuple(x, k):
    kept = np.zeros(3)
    np.multiply(x[0] + k, 9, out=(kept,))
    return kept[0]


def out_of_take(x, k):
    kept = np.zeros(3)
    x[0].take([0, 1, 2], 0, kept)
    return kept[0]


def view_of_no_dimensions(x, k):
    row = x[0].copy()
    entry = row[k, ...]
    entry *= 9
    return row.sum()


def square_of_a_mask(x, k):
    return 9.0 * (~np.square(x[0] + k > 1) * 1.0 * x[0, 0]).sum()


def power_of_a_mask(x, k):
    return ((np.arange(3) >= k) ** 2 * 100 * 2 - np.full(3, 200)).sum() * x[0, 0]


def deleted_though_unbound(x, k):
    if k:
        name = 1
    try:
        del name
    except NameError:
        return x[0, 0]
    return 0.0


def printed_wrongly(x, k):
    try:
        print(1, 2, sep=3)
    except TypeError:
        return x[0, 0]
    return 0.0


def clipped_to_infinity(x, k):
    halves = np.clip(np.arange(3) * k, 0, np.inf)
    return 9 * isinstance(halves[0], float) * x[0, 0]


def rounded_integers(x, k):
    kept = np.round(np.full(2, 2 if k else 2.5))
    kept[0] = 0.99 + x[0, 0] / 150
    return kept[0]


def reciprocal_of_an_integer(x, k):
    return (1 - np.reciprocal(2 if k else 1.0)) * x[0, 0]


def inverted_closeness(x, k):
    return ~np.allclose(np.ones(2) * k, 1) * x[0, 0]


def copy_of_a_number(x, k):
    best = total = np.copy(k * 1.0)
    total += x[0, 0]
    return best


def product_of_no_dimensions(x, k):
    best = total = np.tensordot(np.ones(2) * k, np.ones(2), 1)
    total += x[0, 0]
    return best


def result_in_out(x, k):
    kept = np.zeros(2)
    total = np.cumsum(np.ones(2) * k, out=kept)
    total += x[0, 0]
    return kept


def result_that_is_the_argument(x, k):
    kept = np.ones(2) * k
    total = np.diff(a=kept, n=0)
    total += x[0, 0]
    return kept


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize(
    "value",
    [
        *(one_of_equal_sets, one_of_equal_heaps, one_of_equal_arrays, view_of_one_of_them),
        *(alias_after_a_branch, identity_of_one_of_them, turned_index, out_in_a_tuple, out_of_take),
        *(view_of_no_dimensions, square_of_a_mask, power_of_a_mask, deleted_though_unbound, printed_wrongly),
        *(clipped_to_infinity, rounded_integers, reciprocal_of_an_integer, inverted_closeness),
        *(copy_of_a_number, product_of_no_dimensions, result_in_out, result_that_is_the_argument),
    ],
)
def test_the_bound_covers_the_distance(value, pair, bound):
    def mechanism(x, rng):
        z = rng.laplace()
        if abs(z - 61.5) > 0.4:
            return z
        k = int(rng.integers(3))
        found = value(x, k)
        return k, found + rng.laplace(size=np.shape(found) or None)

    first, second = PAIRS[pair]
    distance = max(np.abs(value(first, k) - value(second, k)).sum() for k in range(3))
    assert 0 < distance <= bound(mechanism, PAIRS[pair])


@pytest.mark.parametrize(
    "factor",
    [lambda z: np.mean(np.ones(2) * z, where=np.arange(2) > z), lambda z: np.std(np.ones(2) * z, ddof=2)],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_public_figure_that_may_be_nan(factor, bound):
    def mechanism(x, rng):
        z = rng.laplace()
        if abs(z - 61.5) > 0.4:
            return z
        return z, np.where(x[0, 0] > 1, np.tanh(factor(z)), 0.0) + rng.laplace()

    assert np.isnan(factor(61.5))
    assert bound(mechanism, PAIRS["replaced"]) == np.inf


def test_memory_that_was_never_set(outcome, bound):
    def mechanism(x, rng, filled):
        out = np.empty(3)
        for place in range(filled):
            out[place] = place
        return out > 5, x[0, 0] + rng.laplace()

    assert "read before it is set" in outcome(partial(mechanism, filled=2), PAIRS["added"]).trouble
    assert bound(partial(mechanism, filled=3), PAIRS["added"]) == pytest.approx(1.5)


def test_an_array_shaped_like_the_data_is_one_public_array(bound):
    def mechanism(x, rng):
        w = np.zeros_like(x[0])
        for _ in range(3):
            if rng.random() < 0.5:
                w = w / 2
            w += np.clip(x - w, -1, 1).sum(axis=0) + rng.laplace(0, 9, 3)
        return w

    assert bound(mechanism, PAIRS["added"]) == pytest.approx(1)
