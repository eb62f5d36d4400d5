"""The runs on plain numbers confirm true bounds, and withhold those of a follower with a planted fault."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from exactdp.engine import draws
from exactdp.properties.composition.bounds import clipping
from exactdp.properties.composition.cost import Cost
from exactdp.properties.composition.following.flow import Flow
from exactdp.properties.composition.following.noise import Noises
from exactdp.properties.composition.following.objects import Use

COUNTS = (np.array([3, 5, 7]), np.array([4, 5, 6]))
ADDED = (np.ones((4, 2)), np.array([[1.0, 1], [1, 1], [3, 4], [1, 1], [1, 1]]))
DOUBT = "a run on plain numbers does not confirm the bound"


def noise(rng):
    return rng.laplace()


def scaled_later(x, rng):
    return [each + 2 * noise(rng) for each in x]


def in_place(x, rng):
    out = x.astype(float)
    out += rng.normal(size=3)
    return out


def about_a_centre(x):
    return np.random.laplace(x, 2), random.gauss(x[0], 1)


def drawn_before(x, rng):
    noises = rng.laplace(size=3)
    return [x[i] + noises[i] for i in range(3)]


def two_geometrics(x, rng):
    return x + rng.geometric(0.5, 3) - rng.geometric(0.5, 3)


def exact_draws(x, rng):
    return int(x[0]) + draws.discrete_gaussian(4, rng), int(x[2]) + draws.discrete_laplace(2, rng)


def clamped(x, rng):
    return draws.clamped_discrete_laplace(x[0], 2, 0, 9, rng)


def compared_with_the_data(x, rng):
    return bool(x[0] + rng.laplace() > x[2])


def gumbel(x, rng):
    return (x + rng.gumbel(size=3)).argmax()


def best_by_key(x, rng):
    return max(range(3), key=lambda i: x[i] + rng.laplace())


def by_weights(x, rng):
    weights = np.exp(x / 2)
    return rng.choice(3, p=weights / weights.sum()), random.choices("abc", weights.tolist())


def exact_choice(x, rng):
    return draws.exponential_weights(x, rng)


def above_threshold(x, rng):
    level = 20 + rng.laplace(scale=2)
    for place, each in enumerate(x):
        if each + rng.laplace(scale=4) >= level:
            return place
    return -1


def clipped(rows, rng):
    moved = rows * (9 + np.tanh(rng.laplace()))
    return (moved / np.maximum(1, np.linalg.norm(moved, axis=1, keepdims=True))).sum(0) + rng.normal(size=2)


def sampled(rows, rng):
    return [rows[rng.random(len(rows)) > 0.9].sum() + rng.normal() for _ in range(4)]


MEASURED = [
    *[(each, COUNTS) for each in (scaled_later, in_place, about_a_centre, drawn_before, two_geometrics)],
    *[(each, COUNTS) for each in (exact_draws, clamped, compared_with_the_data, gumbel, best_by_key)],
    *[(each, COUNTS) for each in (by_weights, exact_choice, above_threshold)],
    *[(each, ADDED) for each in (clipped, sampled)],
]


@pytest.mark.parametrize(("mechanism", "pair"), MEASURED)
def test_each_kind_of_step_is_confirmed_but_not_at_a_fifth_of_its_cost(mechanism, pair, outcome, monkeypatch):
    assert outcome(mechanism, pair, 1e-6).trouble == ""
    after, spend = Cost.after, Noises._spend
    monkeypatch.setattr(
        Cost, "after", lambda self, step, *n: after(self, step._replace(size=step.size / 5), *n)
    )
    monkeypatch.setattr(
        Noises, "_spend", lambda self, draw, level: spend(self, draw, replace(level, spent=0.1))
    )
    assert DOUBT in outcome(mechanism, pair, 1e-6).trouble


def responses(x, rng):
    told = np.where(rng.random(3) < 0.25, x < 4, x >= 4)
    bit = int(x[0] > 3)
    if rng.random() < 0.25:
        bit = 1 - bit
    return told, bit


def test_finite_steps_are_counted(outcome, bound, monkeypatch):
    assert bound(responses, COUNTS) == pytest.approx(2 * math.log(3))
    monkeypatch.setattr(Cost, "after", lambda self, *_: self)
    assert DOUBT in outcome(responses, COUNTS).trouble


def test_a_running_mean_is_published_in_each_round(bound):
    def tracker(x, rng):
        mean = 0.0
        for _ in range(3):
            mean += (x[0] - mean + rng.laplace(0, 10)) / 2
        return mean

    assert bound(tracker, COUNTS) == pytest.approx(0.3)


def test_a_last_release_that_nothing_uses_is_paid_for(bound):
    def late(x, rng):
        seen = last = 0.0
        for _ in range(3):
            seen, last = np.tanh(last), x[0] + rng.laplace(0, 10)
        return seen

    assert bound(late, COUNTS) == pytest.approx(0.3)


@pytest.mark.parametrize(("rate", "rho"), [(0, 0), (1, 49 / 2)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_sample_of_no_row_or_of_all(rate, rho, order, outcome):
    def mechanism(rows, rng):
        return rows[rng.random(len(rows)) < rate].sum() + rng.normal()

    assert outcome(mechanism, ADDED[::order], 1e-6).account.rho == pytest.approx(rho)


def far_out(x, rng):
    noisy = x[0] + rng.laplace(size=4)
    return x[0] if noisy.max() > 900 else 0


def unlikely_candidate(x, rng):
    weights = np.exp(x * [9, 1, 1])
    return x[0] if rng.choice(3, size=4, p=weights / weights.sum()).any() else 0


@pytest.mark.parametrize("mechanism", [far_out, unlikely_candidate])
def test_a_rare_leak_that_the_follower_misses(mechanism, outcome, monkeypatch):
    end = Flow.end
    monkeypatch.setattr(Flow, "end", lambda self, output, what: end(self, 0, what))
    assert "the output depends on the data" in outcome(mechanism, COUNTS).trouble


def told_noise(x, rng):
    hidden = rng.laplace()
    return x[0] + hidden, math.floor(hidden)


def same_noise(x, rng):
    hidden = rng.laplace()
    return x[0] + hidden, x[2] + hidden


def same_sample(rows, rng):
    batch = rows[rng.random(len(rows)) < 0.1]
    return [batch.sum() + rng.normal() for _ in range(3)]


@pytest.mark.parametrize(
    ("mechanism", "pair"), [(told_noise, COUNTS), (same_noise, COUNTS), (same_sample, ADDED)]
)
def test_a_second_use_that_the_follower_misses(mechanism, pair, outcome, monkeypatch):
    monkeypatch.setattr(Noises, "use_of", lambda self, draw: Use.FRESH)
    assert DOUBT in outcome(mechanism, pair, 1e-6).trouble


@pytest.mark.slow
def test_a_rate_that_the_follower_understates(outcome, monkeypatch):
    coins = Noises.coins
    monkeypatch.setattr(Noises, "coins", lambda *args: replace(found := coins(*args), rate=found.rate / 2))
    assert DOUBT in outcome(sampled, ADDED, 1e-6).trouble


def test_clipping_that_the_follower_imagines(outcome, monkeypatch):
    def unclipped(rows, rng):
        return (rows * np.tanh(rng.laplace() + 3)).sum(0) + rng.normal(size=2)

    monkeypatch.setattr(clipping, "size", lambda *_: 1.0)
    assert DOUBT in outcome(unclipped, ADDED, 1e-6).trouble


def rare_branch(x, rng):
    z = x[1] + rng.laplace()
    if 61.1 < z < 61.9:
        return x[0]
    return z


def rare_within_rare(x, rng):
    y, z = rng.laplace(size=2)
    if round(y) == 61 and y < 70:
        while round(z) == -44:
            return x[0]
    return 0


def rare_filter(x, rng):
    return sum(x[0] for z in rng.laplace(size=2) if abs(z - 61.5) < 0.4)


def rare_or(x, rng):
    return round(rng.laplace()) != 61 or x[0]


def rare_failure(x, rng):
    if round(rng.laplace()) == 60:
        raise ValueError
    if round(rng.laplace()) == 61:
        raise ValueError(x[0])
    return 0


@pytest.mark.parametrize("mechanism", [rare_branch, rare_within_rare, rare_filter, rare_or, rare_failure])
def test_a_leak_on_a_way_that_the_noise_never_takes(mechanism, outcome, monkeypatch):
    end = Flow.end
    monkeypatch.setattr(Flow, "end", lambda self, output, what: end(self, 0, what))
    trouble = outcome(mechanism, COUNTS).trouble
    assert "the output depends on the data" in trouble
    assert "if a test goes the rare way" in trouble


def test_a_step_on_a_rare_way_is_measured(outcome, bound, monkeypatch):
    def mechanism(x, rng):
        z = x[1] + rng.laplace()
        return x[0] + rng.laplace(scale=0.25) if round(z) == 61 else z

    assert bound(mechanism, COUNTS) == pytest.approx(4)
    after = Cost.after
    monkeypatch.setattr(Cost, "after", lambda self, step, *n: after(self, step._replace(size=1), *n))
    assert "a step that costs 4 has no place" in outcome(mechanism, COUNTS).trouble


def test_a_test_that_clips_a_row_is_never_turned(bound):
    def mechanism(rows, rng):
        stretch, total = 1e6 + np.tanh(rng.laplace()), np.zeros(2)
        for own in rows:
            row = own * stretch
            norm = np.linalg.norm(row, 1)
            if norm > 1:
                row = row / norm
            total += row
        return total + rng.laplace(size=2)

    assert 1 <= bound(mechanism, (ADDED[1][2:], ADDED[1][3:])) < 2.001
