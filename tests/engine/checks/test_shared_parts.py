"""What an output shows beside its values: which equal parts are one object, and a time zone."""

import copy

import numpy as np
import pandas as pd
import pytest

import exactdp as dp


@pytest.mark.parametrize("method", ["exact", "composition", "audit"])
@pytest.mark.parametrize("pair", [(0, 1), (1, 0)])
@pytest.mark.parametrize("hold", [lambda x: [x], lambda x: np.array([x]), lambda x: {"count": x}])
def test_a_part_that_the_data_may_copy(hold, pair, method):
    def mechanism(x, rng):
        raw = hold(x + rng.laplace())
        return raw, copy.copy(raw) if x else raw

    outputs = [mechanism(x, np.random.default_rng(0)) for x in (0, 1)]
    assert [raw is final for raw, final in outputs] == [True, False]
    assert not dp.verify(mechanism, [pair], epsilon=1, method=method, samples=1000).clean


def test_the_best_round_which_may_be_the_last():
    def mechanism(x, rng):
        first, last = [x + rng.laplace(scale=2)], [x + rng.laplace(scale=2)]
        return max(first, last), last

    assert dp.verify(mechanism, [(0, 1)], epsilon=1).verdict == "holds"


def window(zone, day=1):
    return pd.Interval(pd.Timestamp(2020, 1, day, tz=zone), pd.Timestamp(2020, 2, 1, tz=zone))


def test_the_zone_of_an_interval():
    zones = "Europe/Paris", "Europe/Berlin"
    assert repr(window(zones[0])) == repr(window(zones[1]))
    assert dp.verify(lambda x: window(zones[x]), [(0, 1)], epsilon=1, method="exact").verdict == "undecided"
    assert dp.verify(lambda x, rng: window("UTC", 2 if x + rng.laplace() > 0 else 1), [(0, 1)], epsilon=1)
