"""A noisy value is sought where native code goes by its class, and is found too seldom for a rerun to see."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import exactdp as dp

COUNTED = pd.Series([0, 1, 2])
SHUFFLED = pd.Series([0, 1, 2], index=[2, 0, 1])
CODED = pd.Series([0, 1, 2], index=pd.CategoricalIndex([0, 1, 2]))
NESTED = pd.Series([0, 1], index=pd.MultiIndex.from_tuples([(0, 0), (1, 0)]))
SEARCHES = {
    "get": lambda key: COUNTED.get(key) is not None,
    "get by other labels": lambda key: SHUFFLED.get(key) is not None,
    "get by two levels": lambda key: NESTED.get((key, 0)) is not None,
    "in": lambda key: key in COUNTED,
    "in categories": lambda key: key in CODED.index,
    "equal to a category": lambda key: bool((CODED.index == key).any()),
    "replace": lambda key: bool(COUNTED.replace(key, -1).min() < 0),
    "replace by name": lambda key: bool(COUNTED.replace(to_replace=[key], value=-1).min() < 0),
    "equal to a list": lambda key: bool(np.any(np.int64(0) + key == [0, 1, 2])),
    "unequal to a range": lambda key: not np.all(np.int64(0) + key != range(3)),
    "equal to a decimal": lambda key: bool(1.0 * key == Decimal(2)),
    "equal to a complex number": lambda key: bool(key == 2 + 0j),
    "is an integer": lambda key: bool(pd.api.types.is_integer(key) and key == 2),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_the_chance_that_it_is_found(name):
    search = SEARCHES[name]
    law = dp.distribution(lambda start, rng: search(start + int(rng.geometric(0.9))), -4)
    plainly = sum(0.9 * 0.1 ** (step - 1) for step in range(1, 12) if search(step - 4))
    assert 0 < plainly < 2e-3
    assert float(law.probability(True)) == pytest.approx(plainly)


def test_a_row_that_is_fetched_by_a_random_number():
    def mechanism(bit, rng):
        return int(pd.Series([bit, bit]).get(rng.integers(5000), -1))

    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == "violated"
