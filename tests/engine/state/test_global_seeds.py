"""A global generator hides nothing from code that can get at its seed."""

import copy

import numpy as np
import pytest

import exactdp as dp

RUN, EPSILON = 17, 1


@pytest.fixture
def seeded_by_run():
    saved = np.random.get_state()
    np.random.seed(1000 + RUN)
    yield
    np.random.set_state(saved)


def with_its_run(count):
    return RUN, count + np.random.laplace()


def without_its_run(count):
    return count + np.random.laplace(scale=1 / EPSILON)


def test_a_variable_that_the_seed_was_made_from(seeded_by_run):
    report = dp.verify(with_its_run, [(3, 4)], epsilon=1, samples=1000)
    assert (report.verdict, report.clean) == ("undecided", False)
    assert dp.verify(without_its_run, [(3, 4)], epsilon=1).verdict == "holds"
    run, noisy = with_its_run(3)
    assert noisy - np.random.RandomState(1000 + run).laplace() == pytest.approx(3)


@pytest.mark.parametrize(("parent_of", "verdict"), [(copy.deepcopy, "undecided"), (lambda own: own, "holds")])
def test_a_child_that_is_spawned_again(parent_of, verdict):
    def made():
        parent = np.random.default_rng()
        child = parent_of(parent).spawn(1)[0]
        return lambda count: (count + parent.spawn(1)[0].laplace(), child.laplace())

    assert dp.verify(made(), [(3, 4)], epsilon=1, method="exact").verdict == verdict
    noisy, noise = made()(3)
    assert (noisy - noise == pytest.approx(3, abs=1e-12)) == (verdict == "undecided")
