"""A global generator hides nothing from code that can get at its seed."""

import copy
import random
from functools import partial

import mpmath
import numpy as np
import pytest

import exactdp as dp
from exactdp.engine.adapters import loading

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


class Daily:
    def __init__(self, day):
        self.day = day
        np.random.seed(1000 + day)

    def __call__(self, count):
        return self.day, count + np.random.laplace()


def with_a_label(count, label):
    return label, count + np.random.laplace()


def test_a_seed_that_is_handed_on(seeded_by_run):
    assert dp.verify(Daily(17), [(3, 4)], epsilon=1, method="exact").verdict == "undecided"
    for trial in (2, 3):
        np.random.seed(trial)
        report = dp.verify(partial(with_a_label, label=trial), [(3, 4)], epsilon=1, method="exact")
        assert report.verdict == "undecided"
    assert dp.verify(lambda count: (9, count + np.random.laplace()), [(3, 4)], epsilon=1).verdict == "holds"


def rarely_flipped(bit):
    return bit if mpmath.rand() < 0.9999 else 1 - bit


@pytest.mark.parametrize("used", [False, True])
def test_a_draw_of_mpmaths(used, monkeypatch):
    kept = random.getrandbits if used else None
    monkeypatch.setattr(mpmath.libmp.libmpf, "getrandbits", kept, raising=False)
    assert dp.verify(rarely_flipped, [(0, 1)], epsilon=10, method="exact").verdict != "violated"
    assert mpmath.libmp.libmpf.getrandbits is kept


def test_a_draw_that_a_trusted_library_makes_out_of_sight(monkeypatch):
    monkeypatch.setattr(mpmath.libmp.libmpf, "getrandbits", random.getrandbits, raising=False)
    monkeypatch.delitem(loading._ADAPTERS, "mpmath.libmp.libmpf")
    monkeypatch.setattr("threading.active_count", lambda: 1)
    assert "could not take it over" in dp.verify(rarely_flipped, [(0, 1)], epsilon=10, method="exact").reason
