"""Outputs and slips that must get a verdict, and no wrong one."""

import dataclasses
import random

import numpy as np
import pandas as pd
import pytest

import exactdp as dp
from exactdp.engine.outputs import raised


@pytest.mark.parametrize("kind", [pd.DataFrame, pd.Series])
@pytest.mark.parametrize("name", ["_metadata", "_parent", "_cache", "_names", "sparse"])
def test_an_attribute_with_a_name_that_pandas_uses(name, kind):
    def release(count, rng):
        table = kind([count + rng.laplace()])
        object.__setattr__(table, name, {"true": count})
        return table

    assert vars(release(7, np.random.default_rng()))[name] == {"true": 7}
    assert dp.verify(release, [(0, 1)], epsilon=1, method="exact").verdict != "holds"


def test_a_column_whose_accessor_was_used():
    def release(count, rng):
        names = pd.Series(["few", "many"])
        names.str.upper()
        return names, names.hasnans, count + rng.laplace()

    assert dp.verify(release, [(0, 1)], epsilon=1, method="exact").verdict == "holds"


@dataclasses.dataclass
class Node:
    count: float
    others: list


def test_a_tree_with_parents():
    def release(count, rng):
        root = Node(count + rng.laplace(), [])
        root.others.append(Node(0.0, [root]))
        return root

    report = dp.verify(release, [(0, 1)], epsilon=1, samples=1000)
    assert (report.verdict, report.clean) == ("undecided", False) and "holds itself" in report.reason


class Coded(Exception):
    def __str__(self):
        return self.args[0]


@pytest.mark.parametrize(("shown", "verdict"), [(0, "holds"), (1, "violated")])
def test_an_exception_whose_text_fails(shown, verdict):
    def release(count, rng):
        if count + rng.laplace() > 1:
            raise Coded(count * shown)
        return 0

    assert dp.verify(release, [(0, 1)], epsilon=1).verdict == verdict


@pytest.mark.parametrize("module", [np.random, random])
def test_a_seed_that_is_assigned_by_mistake(module, monkeypatch):
    draw = module.random
    monkeypatch.setattr(module, "seed", 42)
    assert dp.verify(lambda bit: bit ^ (draw() < 0.3), [(0, 1)], epsilon=1).verdict == "holds"


LABELS = {}


class Unlabelled(Exception):
    def __str__(self):
        return LABELS[self.args[0]]


def test_a_text_that_fails_in_a_way_that_shows_the_data():
    def failure(error):
        with pytest.raises(KeyError) as caught:
            str(error)
        return caught.value.args

    first, second = Unlabelled(0), Unlabelled(1)
    assert failure(first) != failure(second)
    assert raised(first).message != raised(second).message
