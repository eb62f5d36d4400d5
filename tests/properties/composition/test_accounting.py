"""The accountant against closed forms and against dp-accounting."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import exactdp as dp
from exactdp.properties.composition.accounting import Accountant
from exactdp.properties.composition.cost import Cost, Family, Noise, Step


def cost_of(family, size, times):
    return Cost().after(Step(family, ("", 0), 1.0, size), times)


@pytest.mark.parametrize(("sigma", "times", "delta"), [(30, 50, 1e-5), (2, 3, 1e-9), (400, 10_000, 1e-3)])
def test_gaussians_meet_the_closed_form(sigma, times, delta):
    mu = math.sqrt(times) / sigma
    truth = optimize.brentq(
        lambda e: stats.norm.cdf(mu / 2 - e / mu) - math.exp(e) * stats.norm.cdf(-mu / 2 - e / mu) - delta,
        0,
        50,
    )
    account = Accountant(cost_of(Family(Noise.GAUSSIAN), 1 / sigma, times))
    assert truth - 1e-10 <= account.epsilon(delta) <= truth + 1e-6
    assert account.rho == pytest.approx(mu**2 / 2) and account.epsilon(0) == math.inf


@pytest.mark.parametrize(("rate", "sigma", "times"), [(0.05, 2, 100), (0.02, 1.5, 500)])
def test_sampled_gaussians_are_within_two_per_cent_of_dp_accounting(rate, sigma, times):
    pld = pytest.importorskip("dp_accounting.pld.privacy_loss_distribution")
    theirs = pld.from_gaussian_mechanism(sigma, sampling_prob=rate, value_discretization_interval=2e-4)
    expected = theirs.self_compose(times).get_epsilon_for_delta(1e-5)
    found = Accountant(cost_of(Family(Noise.GAUSSIAN, rate), 1 / sigma, times)).epsilon(1e-5)
    assert 0.999 * expected <= found <= 1.02 * expected


def test_pure_steps_meet_the_optimal_composition():
    size, times, epsilon = 0.125, 40, 2.0
    up = stats.binom(times, 1 / (1 + math.exp(-size)))
    truth = sum(up.pmf(k) * max(0, -math.expm1(epsilon - size * (2 * k - times))) for k in range(times + 1))
    assert truth <= Accountant(cost_of(Family(Noise.FINITE), size, times)).delta(epsilon) <= 1.01 * truth


def test_after_a_branch_each_side_finds_slots_for_its_steps():
    few, many = cost_of(Family(Noise.LAPLACE), 1.0, 2), cost_of(Family(Noise.LAPLACE), 0.25, 5)
    either = few.either(many)
    assert either.slots == {Family(Noise.LAPLACE): {1.0: 2, 0.25: 3}}
    assert either.epsilon == pytest.approx(2)


@pytest.mark.parametrize(
    ("rate", "scale", "verdict"), [(1e-60, 1, "holds"), (1e-300, 1, "holds"), (0.5, 1e-160, "undecided")]
)
def test_extreme_settings(rate, scale, verdict):
    def mechanism(rows, rng):
        return rows[rng.random(len(rows)) < rate].sum() + rng.normal(0, scale)

    pair = np.ones(3), np.ones(4)
    assert dp.verify(mechanism, [pair], epsilon=1, delta=1e-5, method="composition").verdict == verdict
