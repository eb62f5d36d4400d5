"""Identity, caches, callbacks and sets. Each helper gives a factor, which is then the true loss."""

import copy
import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_turns")


class Node:
    def __init__(self, weight):
        self.weight = weight


class Cell(NamedTuple):
    weight: float
    rows: list


@dataclass(frozen=True, eq=False)
class Tag:
    weight: float


@dataclass(frozen=True)
class Batch:
    rows: list

    @cached_property
    def size(self):
        return len(self.rows)


class Indexed:
    def __getitem__(self, place):
        return (3, 4)[place]


class Listed:
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


@lru_cache
def weight_of(node):
    return node.weight


def an_object_is_in_its_list(z, rng):
    node = Node(1)
    return 5 if node in [Node(1), node] else 1


def an_object_equals_itself(z, rng):
    nodes = [Node(1), Node(2), Node(3)]
    return 7 - len([each for each in nodes if each != nodes[0]])


def a_deep_copy_keeps_one_object(z, rng):
    node = Node(1)
    first, second = copy.deepcopy([node, node])
    first.weight = 5
    return second.weight


def a_deep_copy_keeps_one_view(z, rng):
    weights = np.ones(4)
    half = weights[:2]
    weights[0] = 2
    first, second = copy.deepcopy([half, half])
    first[0] = 5
    return second[0]


def an_iterator_gives_the_object_itself(z, rng):
    nodes = [Node(1), Node(2), Node(2)]
    for first, second in list(itertools.combinations(nodes, 2)):
        first.weight += second.weight
    return nodes[0].weight


def a_set_grows_in_its_own_order(z, rng):
    seen = set()
    for each in (17, 3, 40, 9, 20, 33):
        seen.add(each)
    return [*seen].index(17) + 1


def a_set_shrinks_in_its_own_order(z, rng):
    left = set(range(10))
    for each in (0, 1, 2, 3, 4, 6, 7, 8):
        left.remove(each)
    return [*left][0]


def a_cached_object_stays_as_it_is(z, rng):
    batch = Batch([1, 2, 3])
    return batch.size + batch.size


def an_object_is_in_its_set(z, rng):
    node = Node(1)
    return 5 if node in {node} else 1


def an_object_is_a_key(z, rng):
    node = Node(1)
    return 5 if dict.fromkeys([node]) == dict.fromkeys([node]) else 1


def an_object_is_stored_by_keyword(z, rng):
    node, named = Node(1), {}
    named.update(root=node)
    named["root"].weight = 5
    return node.weight


def an_object_is_drawn(z, rng):
    nodes = [Node(0), Node(0)]
    rng.choice(nodes).weight = 5
    return nodes[0].weight + nodes[1].weight


def a_chosen_tuple_is_one_of_the_two(z, rng):
    left, right = Cell(1.0, []), Cell(2.0, [])
    best = left if z > 61.5 else right
    return 5 if best is left else 1


def a_chosen_frozen_object_is_one_of_the_two(z, rng):
    left, right = Tag(1.0), Tag(1.0)
    best = left if z > 61.5 else right
    return 5 if best == right else 1


def a_cached_result_is_stale(z, rng):
    node = Node(5)
    weight_of(node)
    node.weight = 1
    return weight_of(node)


def a_cached_property_is_stale(z, rng):
    batch = Batch([1, 2, 3])
    before = batch.size
    batch.rows.clear()
    return batch.size + 0 * before


def a_factory_runs_later(z, rng):
    def fresh():
        nonlocal count
        count += 1
        return 0

    count = 0
    table = defaultdict(fresh)
    count = 0
    table[1], table[2]
    return count


def a_fold_changes_its_first_value(z, rng):
    def step(found, each):
        found += (each,)
        return found

    found = []
    reduce(step, [1, 2, 3], found)
    return len(found)


def a_chosen_table_gains_a_key(z, rng):
    tables = [defaultdict(int), defaultdict(int)]
    tables[int(z < 61.5)][3]
    return len(tables[0])


def a_set_gives_up_its_next_member(z, rng):
    left = {1, 2, 3}
    left.pop()
    left.add(0)
    return left.pop()


def a_loop_falls_back_on_indexing(z, rng):
    try:
        return sum(each for each in Indexed())
    except AttributeError:
        return 1


def a_dict_is_made_of_an_unknown_number_of_items(z, rng):
    return len(dict(Listed([(1, 2)] * int(z > 61.5))))


FOLLOWED = [
    an_object_is_in_its_list,
    an_object_equals_itself,
    a_deep_copy_keeps_one_object,
    a_deep_copy_keeps_one_view,
    an_iterator_gives_the_object_itself,
    a_set_grows_in_its_own_order,
    a_set_shrinks_in_its_own_order,
    a_cached_object_stays_as_it_is,
]
BOUNDED_OR_REFUSED = [
    an_object_is_in_its_set,
    an_object_is_a_key,
    an_object_is_stored_by_keyword,
    an_object_is_drawn,
    a_chosen_tuple_is_one_of_the_two,
    a_chosen_frozen_object_is_one_of_the_two,
    a_cached_result_is_stale,
    a_cached_property_is_stale,
    a_factory_runs_later,
    a_fold_changes_its_first_value,
    a_chosen_table_gains_a_key,
    a_set_gives_up_its_next_member,
    a_loop_falls_back_on_indexing,
    a_dict_is_made_of_an_unknown_number_of_items,
]


def true_loss(factor):
    return max(factor(z, np.random.default_rng(0)) for z in (61.2, 61.8))


@pytest.mark.parametrize("factor", FOLLOWED)
def test_the_bound_is_the_true_loss(rare_bound, factor):
    assert math.isclose(rare_bound(factor), true_loss(factor), rel_tol=1e-9)


@pytest.mark.parametrize("factor", BOUNDED_OR_REFUSED)
def test_the_bound_is_not_below_the_true_loss(rare_bound, factor):
    assert rare_bound(factor) >= true_loss(factor)


def first_in_braces(z, rng):
    members = {17, 3, 40, 9, 20}
    return sum(place * member for place, member in enumerate(members))


def looped_in_braces(z, rng):
    total = 0
    for member in {17, 3, 40, 9, 20, 8 * 8}:
        total = 2 * total + member
    return total


def built_on_two_paths(z, rng):
    members = {1, 2}
    if z > 61.5:
        members.add(1)
    else:
        members |= set(range(40, 60))
        for member in range(40, 60):
            members.discard(member)
    members.add(16)
    return sum(place * member for place, member in enumerate(members))


@pytest.mark.parametrize("factor", [first_in_braces, looped_in_braces])
def test_a_set_of_constants_has_the_order_that_python_gives_it(rare_bound, factor):
    assert math.isclose(rare_bound(factor), factor(61.5, None), rel_tol=1e-9)


def test_equal_sets_with_different_pasts(rare_bound):
    assert rare_bound(built_on_two_paths) >= true_loss(built_on_two_paths)
