"""Numba's own global generators."""

import numpy as np
import pytest
from numba import njit

import exactdp as dp
from exactdp.engine.state.global_seeds import numba_streams

RUN = 20240117


@njit
def start(number):
    np.random.seed(number)


@njit
def noise():
    return np.random.laplace(0.0, 1.0)


@pytest.fixture(autouse=True)
def streams():
    saved, legacy = [(each, each.get_state()) for each in numba_streams().values()], np.random.get_state()
    yield
    np.random.set_state(legacy)
    for stream, state in saved:
        stream.set_state(state)


@pytest.mark.parametrize("method", ["exact", "audit"])
def test_a_seed_in_the_output(method):
    start(RUN)
    report = dp.verify(lambda x: (RUN, x + noise()), [(3, 4)], epsilon=1, method=method, samples=1000)
    assert (report.verdict, report.clean) == ("undecided", False)
    assert noise() == np.random.RandomState(RUN).laplace()


@pytest.mark.parametrize("method", ["exact", "audit"])
@pytest.mark.parametrize("other", [5, 6])
def test_the_seed_of_numpys_generator(other, method):
    def mechanism(x):
        return x + noise(), np.random.laplace()

    start(5)
    np.random.seed(other)
    report = dp.verify(mechanism, [(3, 4)], epsilon=1, method=method, samples=1000)
    assert ("same seed" in report.reason, report.clean) == (other == 5, other != 5)
    assert (np.subtract(*mechanism(3)) == pytest.approx(3)) == (other == 5)
