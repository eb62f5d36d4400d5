"""Loops over objects that change under them. Each helper gives a factor, which is then the true loss."""

import itertools
import math

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_turns")

COUNTS = (np.array([3.0, 5.0, 7.0]), np.array([4.0, 5.0, 7.0]))


def a_queue_grows(z):
    queue, count = [0], 0
    for depth in queue:
        count += 1
        if depth < 3 and z > 0:
            queue.append(depth + 1)
    return count


def a_numbered_queue_grows(z):
    queue, count = [0, 1], 0
    for _, node in enumerate(queue):
        count += 1
        if node == 1:
            queue.extend([5, 6])
    return count


def a_dict_grows(z):
    seen = {0: z}
    try:
        for key in seen:
            seen[key + 1] = z
    except RuntimeError:
        return 5
    return 1


def a_chained_vector_changes(z):
    weights, last = np.ones(2), z
    for weight in itertools.chain(weights, weights):
        last = weight
        weights *= 2
    return last


def a_list_changes_behind_two_iterators(z):
    weights, last = [1, 1, 1], z
    for _, weight in itertools.islice(enumerate(weights), 3):
        last = weight
        weights[2] = 7
    return last


def an_inner_list_changes(z):
    levels, last = [[1], [1]], z
    for weight in itertools.chain.from_iterable(levels):
        last = weight
        levels[1][0] = 7
    return last


def a_vector_changes_before_it_is_read(z):
    weights = np.ones(4)
    later = (weight for weight in weights)
    weights *= 3
    return sum(later)


def keys_are_counted_late(z):
    found = {0: z}
    keys = found.keys()
    found[1] = z
    return len(keys)


def keys_are_tested_late(z):
    found = {}
    keys = found.keys()
    found[1] = z
    return 5 if keys else 1


def a_list_is_read_as_it_is_extended(z):
    weights = [1]
    weights.extend(2 * weights[-1] for _ in range(3))
    return weights[-1]


def doubles(weights):
    for _ in range(3):
        yield 2 * weights[-1]


def a_list_is_read_by_a_generator_function(z):
    weights = [1]
    weights.extend(doubles(weights))
    return weights[-1]


def a_list_is_extended_half_way(z):
    logs = [0]
    try:
        logs.extend(math.log(value) for value in [2.0, -z])
    except ValueError:
        return len(logs)
    return 1


def scaled(weights, factor):
    weights *= factor
    return weights


def iterates():
    weights = np.full(1, 8.0)
    for _ in range(3):
        yield scaled(weights, 0.5)


def one_array_is_yielded_again(z):
    return sum(iterates())[0]


def one_array_is_added_to_a_start(z):
    return sum((each for each in iterates()), np.zeros(1))[0]


def one_array_is_mapped_again(z):
    weights = np.full(1, 8.0)
    return sum(map(lambda factor: scaled(weights, factor), [0.5] * 3))[0]  # noqa: C417


def one_array_is_listed_again(z):
    weights = np.ones(1)
    return sum([scaled(weights, 2) for i in range(5) if i < 3])[0]


def a_vector_changes_under_map(z):
    weights = np.ones(3)

    def read(weight):
        scaled(weights, 2)
        return weight

    return sum(map(read, weights))


@pytest.mark.parametrize(
    "factor",
    [
        a_queue_grows,
        a_numbered_queue_grows,
        a_dict_grows,
        a_chained_vector_changes,
        a_list_changes_behind_two_iterators,
        an_inner_list_changes,
        a_vector_changes_before_it_is_read,
        keys_are_counted_late,
        keys_are_tested_late,
        a_list_is_read_as_it_is_extended,
        a_list_is_read_by_a_generator_function,
        a_list_is_extended_half_way,
        one_array_is_yielded_again,
        one_array_is_added_to_a_start,
        one_array_is_mapped_again,
        one_array_is_listed_again,
        a_vector_changes_under_map,
    ],
)
def test_the_bound_is_not_below_the_loss(factor, rare_bound):
    assert rare_bound(factor) >= factor(61.5)


def running_sums(z):
    sums, last = np.ones(5), z
    for i, value in enumerate(sums[:4]):
        last = value
        sums[i + 1] += value
    return last


def running_sums_of_a_release(z):
    sums, last = np.ones(4) * min(max(z, 0), 1), z
    for _, (i, value) in enumerate(zip([1, 2, 3], sums, strict=False)):
        last = value
        sums[i] += value
    return last


def running_sums_by_zip(z):
    sums, last = np.ones(4) * min(max(z, 0), 1), z
    for i, value in zip(range(3), sums, strict=False):
        last = value
        sums[i + 1] += value
    return last


def doubled_from_the_end(z):
    weights, last = np.arange(1.0, 5.0), z
    for weight in reversed(weights):
        last = weight
        weights *= 2
    return last


@pytest.mark.parametrize(
    "factor", [running_sums, running_sums_of_a_release, running_sums_by_zip, doubled_from_the_end]
)
def test_a_vector_is_read_as_the_loop_gets_there(factor, rare_bound):
    assert rare_bound(factor) == pytest.approx(factor(61.5))


def noisy_in_place(x, rng):
    counts = x.copy()
    for i, count in enumerate(counts):
        counts[i] = count + rng.laplace()
    return counts


def noisy_running_sums(x, rng):
    z = rng.laplace()
    if abs(z - 61.5) > 0.4:
        return z
    sums, out = x.copy(), []
    for i, value in enumerate(sums):
        out.append(value + rng.laplace())
        if i < 2:
            sums[i + 1] += value
    return z, out


def test_the_data_are_read_as_the_loop_gets_there(bound):
    assert bound(noisy_in_place, COUNTS) == pytest.approx(1)
    assert bound(noisy_running_sums, COUNTS) == pytest.approx(3)
    assert bound(noisy_running_sums, [each.tolist() for each in COUNTS]) >= 3


def splits_large_nodes(x, rng):
    """Only a count that seems large is split, and then its parts are counted again."""
    nodes, out = [(0, 3)], []
    for low, high in nodes:
        out.append(x[low:high].sum() + rng.laplace())
        if high - low == 3 and 76 < out[-1] < 77:
            nodes += [(0, 1), (1, 3)]
    return out


def test_a_tree_that_grows_under_its_loop_is_refused(outcome, bound):
    assert bound(splits_large_nodes, COUNTS) == math.inf
    assert "changed while a loop runs over it" in outcome(splits_large_nodes, COUNTS).trouble


def extends_by_releases(x, rng):
    out = [0.0]
    out.extend(count + rng.laplace() for count in x)
    out.extend(1 if count + rng.laplace() > 0 else None for count in x[:2])
    return out


def one_hots(x):
    for i, count in enumerate(x):
        row = np.zeros(3)
        row[i] = count
        yield row


def sums_fresh_arrays(x, rng):
    return sum(one_hots(x)) + rng.laplace(size=3)


@pytest.mark.parametrize(("mechanism", "loss"), [(extends_by_releases, 2), (sums_fresh_arrays, 1)])
def test_generators_that_change_nothing_are_followed(mechanism, loss, bound):
    assert bound(mechanism, COUNTS) == pytest.approx(loss)


def counts_a_view_twice(x, rng):
    z = rng.laplace()
    if abs(z - 61.5) > 0.4:
        return z
    values, total = dict(enumerate(x)).values(), 0
    for _ in range(3):
        for value in values:
            total += value
    return z, total + rng.laplace()


def doubles_the_first_row(x, rng):
    z = rng.laplace()
    if abs(z - 61.5) > 0.4:
        return z
    rows, total = np.array(x), 0
    for value in reversed(rows):
        total += value
        rows[0] *= 2
    return z, total + rng.laplace()


@pytest.mark.parametrize("mechanism", [counts_a_view_twice, doubles_the_first_row])
def test_an_iterator_keeps_the_added_row(mechanism, bound):
    assert bound(mechanism, ([0.5, 1.0, 0.25], [0.5, 1.0, 0.25, 1.0])) == pytest.approx(3)


def a_key_adds_candidates(z):
    candidates = [1]

    def score(candidate):
        if candidate < 4:
            candidates.append(candidate + 1)
        return candidate

    return max(candidates, key=score)


def test_a_key_may_not_change_the_candidates(rare_bound):
    assert rare_bound(a_key_adds_candidates) >= 4
