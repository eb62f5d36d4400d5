"""Whether two equal parts of an output are one object can show the data."""

import copy

import numpy as np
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
