"""Python's protocols, where an object is not the list or tuple that it resembles.

Each helper gives a factor, which is then the true loss.
"""

import itertools
import math
import operator
import statistics
from dataclasses import InitVar, dataclass
from typing import NamedTuple

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_turns")

COUNTS = (np.array([3.0, 5.0, 7.0]), np.array([4.0, 5.0, 7.0]))


class Queue:
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


class Batch(NamedTuple):
    rows: list

    def __len__(self):
        return len(self.rows)


@dataclass
class Scaled:
    weight: float
    times: InitVar[float] = 5

    def __post_init__(self, times=1):
        self.weight *= times


def reader_of(weights):
    with np.errstate(all="raise"):
        return lambda: weights[0]


def strictly(function):
    with np.errstate(all="raise"):
        return function()


def object_in_a_loop():
    total = 0
    for place, item in enumerate(Queue([2, 3])):
        total += place * item
    return total


def object_refilled_after_a_generator_began():
    queue = Queue([3, 4])
    items = (item for item in queue)
    queue.items = [1]
    return sum(items)


class Sized(Queue):
    def __len__(self):
        return len([item for item in self.items if item])


def object_with_a_length():
    return sum(list(Sized([2, 3])))


class Refilling(Queue):
    def __len__(self):
        self.items = [*self.items, 4]
        return len(self.items)


def length_that_fills_an_object():
    queue = Refilling([2, 3])
    list(queue)
    return sum(queue.items)


def views_that_are_run_over():
    weights = {1: 2, 3: 4}
    return statistics.mean(weights.values()) + max(weights.keys()) + math.fsum(weights.values())


def array_added_to_a_list():
    totals = first = [1.0]
    totals += np.ones(3)
    return 10 * sum(totals) - len(first)


def list_of_an_array_added_to_a_list():
    totals = first = [1.0]
    totals += np.ones(3).tolist()
    return len(first)


def key_found_by_its_hash():
    weights = {(1,): 2}
    return 1 if np.int64(1) in weights or np.int64(1) in weights.keys() else 5  # noqa: SIM118


def set_unpacked_in_braces():
    members = set([64, 8, 32, 16, 0])  # noqa: C405
    return sum(place * member for place, member in enumerate({*members}))


def dict_unpacked_before_it_changes():
    weights = {1: 1}
    return len({**weights, 2: weights.pop(1)})


def object_grown_in_a_loop():
    queue, rounds = Queue([1]), 0
    for _ in queue:
        rounds += 1
        if rounds < 5:
            queue.items.append(1)
    return rounds


def object_changed_under_zip():
    queue = Queue([1])
    pairs = zip(queue, [1], strict=True)
    queue.items[0] = 7
    return sum(a * b for a, b in pairs)


def tuple_with_its_own_length():
    batch = Batch([1])
    batch.rows.append(2)
    return len(batch)


def default_of_an_init_variable():
    return Scaled(2).weight


def closure_over_a_changed_list():
    weights = [1]
    read = reader_of(weights)
    weights[0] = 5
    return strictly(read)


def view_given_to_numpy():
    return 1 if np.isin(1, {1: 1}.keys()) else 5


def views_compared():
    return 5 if operator.eq({1: 1, 2: 1}.keys(), {2: 1, 1: 1}.keys()) else 1


def view_kept_in_a_list():
    weights, views = {1: 1}, []
    views.append(weights.values())
    weights[2] = 4
    return sum(views[0])


def iterator_repeated():
    first, second = itertools.repeat(iter([1, 2]), 2)
    return 10 - sum(first) - sum(second)


def iterator_that_raises_late():
    total = 1
    try:
        for item, _ in zip([2, 2, 2], [1, 1], strict=True):
            total += item
    except ValueError:
        pass
    return total


def array_over_a_buffer():
    buffer = bytearray([1])
    np.frombuffer(buffer, np.uint8)[0] = 5
    return buffer[0]


@pytest.mark.parametrize(
    "factor",
    [
        object_in_a_loop,
        object_with_a_length,
        object_refilled_after_a_generator_began,
        views_that_are_run_over,
        array_added_to_a_list,
        list_of_an_array_added_to_a_list,
        key_found_by_its_hash,
        set_unpacked_in_braces,
        dict_unpacked_before_it_changes,
    ],
)
def test_the_bound_is_the_true_loss(rare_bound, factor):
    assert math.isclose(rare_bound(factor), factor(), rel_tol=1e-9)


@pytest.mark.parametrize(
    "factor",
    [
        object_grown_in_a_loop,
        object_changed_under_zip,
        tuple_with_its_own_length,
        default_of_an_init_variable,
        closure_over_a_changed_list,
        view_given_to_numpy,
        views_compared,
        view_kept_in_a_list,
        iterator_repeated,
        iterator_that_raises_late,
        array_over_a_buffer,
        length_that_fills_an_object,
    ],
)
def test_the_bound_is_not_below_the_true_loss(rare_bound, factor):
    assert rare_bound(factor) >= factor()


@pytest.mark.parametrize("quantifier", [any, all])
def test_a_list_of_zeros_is_true(bound, quantifier):
    def mechanism(x, rng):
        z = rng.laplace()
        if abs(z - 61.5) > 0.4:
            return z
        levels = [[0 * int(z > 61.5)]]
        return z, (5 if quantifier(levels) else 1) * x[0] + rng.laplace()

    assert bound(mechanism, COUNTS) >= 5
