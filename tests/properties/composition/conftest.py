import numpy as np
import pytest

from exactdp.engine.analysis import working
from exactdp.properties.composition.bounding import bounds
from exactdp.properties.composition.confirming.runs import Coupled


@pytest.fixture(scope="session")
def outcome():
    """The best that composition alone finds on a pair, whichever method `verify` would choose."""

    def find(mechanism, pair, delta=0.0):
        with working(60):
            return bounds(mechanism, list(pair), [(0, 1)], lambda account: account.epsilon(delta), -1)[0]

    return find


@pytest.fixture(scope="session")
def bound(outcome):
    """Its bound on ε, which is infinite where it refuses."""

    def find(mechanism, pair, delta=0.0):
        account = outcome(mechanism, pair, delta).account
        return float("inf") if account is None else account.epsilon(delta)

    return find


@pytest.fixture
def no_turns(monkeypatch):
    """No trial is sent down a way that its noise does not take."""
    monkeypatch.setattr(Coupled, "_fork", lambda self, hook, value: value)


@pytest.fixture
def rare_bound(bound, no_turns):
    """The bound where a count is scaled by `factor` on a path that no trial takes, so by the rules alone.

    `factor` takes nothing, or the released number, or that and the generator.
    """

    def find(factor):
        taken = factor.__code__.co_argcount

        def mechanism(x, rng):
            z = rng.laplace()
            if abs(z - 61.5) > 0.4:
                return z
            return z, factor(*(z, rng)[:taken]) * x[0] + rng.laplace()

        return bound(mechanism, (np.array([3.0, 5.0, 7.0]), np.array([4.0, 5.0, 7.0])))

    return find
