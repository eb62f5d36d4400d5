"""Memory that `np.empty` left unset may hold anything."""

import numpy as np
import pytest
from numpy import empty

import exactdp as dp


@pytest.mark.parametrize("make", [lambda: np.empty(3), lambda: empty(3), lambda: np.empty_like(np.ones(3))])
@pytest.mark.parametrize(("filled", "verdict"), [(3, "holds"), (2, "undecided")])
def test_an_entry_that_is_left_unset_on_a_rare_path(make, filled, verdict):
    def release(count, rng):
        answers = make()
        for place in range(filled if rng.random() < 1e-9 else 3):
            answers[place] = count + rng.laplace(scale=3)
        return answers

    assert dp.verify(release, [(0, 1)], epsilon=1, method="exact").verdict == verdict
    assert np.empty is empty and isinstance(empty, type(len))


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int16, np.float16, float])
def test_a_branch_on_an_unset_entry(kind):
    def release(bit, rng):
        return bit if np.empty(1, kind)[0] > 0 and rng.random() < 1e-9 else 0

    def opposite(bit, rng):
        return bit if np.empty(1, kind)[0] <= 0 and rng.random() < 1e-9 else 0

    for mechanism in release, opposite:
        assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == "undecided"


SIZES = np.array([2.0, 0, 4])
share = np.divide


def weighted(weights, method):
    def release(count, rng):
        return count + rng.laplace(), weights()

    return dp.verify(release, [(0, 1)], epsilon=1, method=method)


@pytest.mark.filterwarnings("ignore:'where' used without")
@pytest.mark.parametrize("method", ["exact", "composition"])
@pytest.mark.parametrize(
    "weights",
    [
        lambda: np.divide(1, SIZES, where=SIZES > 0),
        lambda: np.divide(1, SIZES, out=None, where=SIZES > 0),
        lambda: share(1, SIZES, where=SIZES > 0).round(2),
        lambda: np.log(SIZES, dtype=float, where=SIZES > 0),
    ],
)
def test_a_ufunc_that_leaves_entries_unset(weights, method):
    report = weighted(weights, method)
    assert report.verdict == "undecided"
    assert "leaves the other entries unset" in report.reason


@pytest.mark.parametrize(
    "weights",
    [
        lambda: np.divide(1, SIZES, out=np.zeros(3), where=SIZES > 0),
        lambda: np.divide(1, SIZES, np.zeros(3), where=SIZES > 0),
        lambda: np.sqrt(SIZES).sum(where=SIZES > 0),
    ],
)
def test_a_mask_that_leaves_nothing_unset(weights):
    assert weighted(weights, "exact").verdict == "holds"


@pytest.mark.parametrize("read", [np.count_nonzero, np.linalg.norm])
def test_an_unset_entry_whose_sign_is_not_read(read):
    def release(bit, rng):
        if rng.random() > 1e-9:
            return -1
        entries = np.empty(2)
        entries[1] = 1.0
        return read(entries)

    assert dp.verify(release, [(0, 1)], epsilon=1, method="exact").verdict == "undecided"
