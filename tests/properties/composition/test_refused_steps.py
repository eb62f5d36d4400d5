"""A step whose charge is refused while two paths are merged is not paid for."""

import math

import numpy as np
import pytest

from exactdp.properties.composition.cost import Cost

ROWS = np.linspace(0, 1, 12)
ADDED = ROWS, np.append(ROWS, 1.0)


def one_batch_for_all_rounds(rows, rng):
    batch = rows[rng.random(len(rows)) < 0.1]
    count, total, path = 0.0, 0.0, []
    for _ in range(6):
        if rng.random() < 0.05:
            count = len(batch) + rng.laplace(scale=0.5)
            total = total + count
        path.append(total)
    return path


def unclipped(rows, rng):
    gradient, w, path = 0.0, 0.0, []
    for _ in range(4):
        if rng.integers(100) == 0:
            gradient = (w - rows).sum() + rng.laplace(scale=2)
            w = w - gradient
        path.append(w)
    return path


def unclipped_and_picked(rows, rng):
    w, path = 0.0, []
    for _ in range(2):
        gradient = (w - rows).sum() + rng.laplace(scale=2)
        _shown = [gradient, 0.0][rng.integers(2)]
        w = w - gradient
        path.append(w)
    return path


def test_a_sample_that_is_used_again(bound, no_turns):
    assert math.log(1 + 0.1 * math.expm1(12)) <= bound(one_batch_for_all_rounds, ADDED) < 12.001


@pytest.mark.parametrize("mechanism", [unclipped, unclipped_and_picked])
def test_a_step_with_no_bound(mechanism, outcome, no_turns):
    assert "nothing bounds how far" in outcome(mechanism, ADDED).trouble


def test_trials_take_a_rare_way_again_and_again(bound, outcome, monkeypatch):
    def mechanism(rows, rng):
        path = []
        for _ in range(5):
            path.append(len(rows) + rng.laplace() if round(rng.laplace()) == 61 else 0.0)
        return path

    assert bound(mechanism, ADDED) == pytest.approx(5)
    after = Cost.after
    monkeypatch.setattr(Cost, "after", lambda self, *step: self if self.steps >= 3 else after(self, *step))
    assert "does not confirm the bound" in outcome(mechanism, ADDED).trouble


def test_a_sample_that_is_used_again_on_one_way(bound):
    def mechanism(rows, rng):
        batch = rows[rng.random(len(rows)) < 0.1]
        count = len(batch) + rng.laplace()
        if count > 3:
            return count, batch.sum() + rng.laplace()
        return count, 0.0

    assert math.log(1 + 0.1 * math.expm1(2)) <= bound(mechanism, ADDED) < 2.001
