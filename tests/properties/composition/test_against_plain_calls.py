"""On a path that no trial takes, the bound is at least the distance that plain calls show."""

import heapq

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


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize(
    "value",
    [
        *(one_of_equal_sets, one_of_equal_heaps, one_of_equal_arrays, view_of_one_of_them),
        *(alias_after_a_branch, identity_of_one_of_them, turned_index, out_in_a_tuple, out_of_take),
        *(view_of_no_dimensions, square_of_a_mask, power_of_a_mask, deleted_though_unbound, printed_wrongly),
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


def test_an_array_shaped_like_the_data_is_one_public_array(bound):
    def mechanism(x, rng):
        w = np.zeros_like(x[0])
        for _ in range(3):
            if rng.random() < 0.5:
                w = w / 2
            w += np.clip(x - w, -1, 1).sum(axis=0) + rng.laplace(0, 9, 3)
        return w

    assert bound(mechanism, PAIRS["added"]) == pytest.approx(1)
