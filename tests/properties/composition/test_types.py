"""The data must not decide the type of a value, which noise does not hide."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from exactdp.properties.composition.bounds import elementwise
from exactdp.properties.composition.bounds.tracked import Kind
from exactdp.properties.composition.confirming.trials import Trials
from exactdp.properties.composition.following import library

pytestmark = pytest.mark.usefixtures("no_turns")

ROWS = np.array([[0.0, 0], [0.2, 1], [0.4, 0]])
ADDED = ROWS, np.vstack([ROWS, [0.5, 1]])
SINGLES = np.array([1.0, 5], np.float32), np.array([1.1, 5], np.float32)
COUNTS = np.array([3.0, 5, 7]), np.array([4.0, 5, 7])


def sums_above(rows, level):
    keep = rows[:, 0] > level
    return np.bincount(rows[:, 1].astype(int)[keep], weights=rows[:, 0][keep], minlength=2)


def test_a_weighted_count_of_no_rows_is_of_integers(bound):
    def in_place(rows, rng):
        sums = sums_above(rows, abs(rng.laplace(0, 0.1)))
        for place in range(2):
            sums[place] += rng.laplace()
        return sums

    def other_cell(rows, rng):
        return sums_above(rows, abs(rng.laplace(0, 0.1)))[0]

    def added(rows, rng):
        return sums_above(rows, abs(rng.laplace(0, 0.1))) + rng.laplace(size=2)

    assert [sums_above(each, 0.45).dtype.kind for each in ADDED] == ["i", "f"]
    assert bound(in_place, ADDED) == bound(other_cell, ADDED) == math.inf
    assert bound(added, ADDED) == pytest.approx(0.5)


def by_min(value):
    return min(value, np.sqrt(2.25))


def by_branch(value):
    if value > 1.5:
        value = np.sqrt(2.25)
    return value


def by_factor(value):
    return value * min(1.5 / np.maximum(1.0, np.float64(value)), 1)


@pytest.mark.parametrize("cap", [by_min, by_branch, by_factor])
def test_a_cap_of_another_precision(cap, outcome):
    def mechanism(x, rng):
        w = math.tanh(rng.laplace())
        return w, cap(x[0] + w) + rng.laplace()

    assert [type(cap(x[0] + 0.45) + 0.1) for x in SINGLES] == [np.float32, np.float64]
    assert "whether a value is a `float32`" in outcome(mechanism, SINGLES).trouble


def test_a_truth_value_on_one_input_and_an_integer_on_the_other(bound):
    def doubled(x, z):
        flags = np.array([v > z - 9 if abs(v - z - 2.5) > 0.02 else 1 for v in x])
        return (flags + flags).sum()

    def mechanism(x, rng):
        z = np.abs(rng.laplace())
        return z, doubled(x, z) + rng.laplace()

    assert bound(mechanism, COUNTS) >= doubled(COUNTS[0], 0.5) - doubled(COUNTS[1], 0.5) == 3


def test_the_array_of_an_empty_list(bound):
    def mechanism(x, rng):
        z = abs(rng.laplace())
        total = np.array([np.ones(2) * v * np.tanh(z) for v in x]).sum(axis=0)
        return z, np.ndim(total) * (abs(z - 61.5) < 0.05)

    assert bound(mechanism, ([], [1.0])) == math.inf


def test_the_only_float_is_in_the_added_row(bound):
    def mechanism(x, rng):
        z = abs(rng.laplace())
        if abs(z - 61.5) > 0.05:
            return z
        total = np.full(1, np.array([1 if v < 1 else 0.0 * np.tanh(z) for v in x]).sum())
        total[0] = 0.5
        return z, total[0]

    assert bound(mechanism, ([0.0, 0.0], [0.0, 0.0, 2.0])) == math.inf


def rounds(x, rng):
    return x + np.rint(np.ones(3) * rng.laplace()) + rng.laplace(size=3)


@pytest.mark.parametrize(
    "wrongly",
    [
        lambda right: replace(right, kind=Kind.INT),
        lambda right: replace(right, shape=()),
        lambda right: replace(right, numpy=False),
    ],
)
def test_a_rule_that_the_real_function_contradicts(wrongly, outcome, monkeypatch):
    assert outcome(rounds, COUNTS).trouble == ""
    apply = elementwise.apply

    def faulty(name, *operands, **options):
        found = apply(name, *operands, **options)
        return wrongly(found) if name == "rint" else found

    monkeypatch.setattr(elementwise, "apply", faulty)
    assert "`rint` is not followed for operands of these types" in outcome(rounds, COUNTS).trouble


def test_a_view_that_a_rule_takes_for_a_copy(outcome, monkeypatch):
    def mechanism(x, rng):
        return x + np.ravel(np.tanh(rng.laplace(size=3))) + rng.laplace(size=3)

    assert outcome(mechanism, COUNTS).trouble == ""
    monkeypatch.setattr(library, "holding", lambda value, holds: value)
    assert "`ravel` is not followed for operands of these types" in outcome(mechanism, COUNTS).trouble


def running_total(rows, t):
    total = 0.0
    for x in rows:
        if x > t:
            total += x
    return total


def text_of_a_maximum(rows, t):
    _ = f"{max(0, t - len(rows)):.3}"
    return 0


def fraction_of_a_maximum(rows, t):
    Fraction(max(0, t - len(rows)), 2)
    return 0


def method_of_numpy(rows, t):
    (np.float64(0.5) if t < len(rows) else 0.5).item()
    return 0


def ufunc_of_a_fraction(rows, t):
    np.tanh(0.5 if t < len(rows) else Fraction(1, 2))
    return 0


def length_of_a_number(rows, t):
    return len(max(0, t - len(rows)))


def narrow_integer(rows, t):
    return int(+(np.int16(100) if t < len(rows) else np.int8(100)) * 2)


def layout(rows, t):
    table = np.array([[1, 2], [3, 4]])
    return int(((table.copy() if t < len(rows) else table.copy("F")) + 0).ravel("K")[1])


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    "value",
    [
        *(running_total, text_of_a_maximum, fraction_of_a_maximum, method_of_numpy),
        *(ufunc_of_a_fraction, length_of_a_number, narrow_integer, layout),
    ],
)
def test_a_type_that_differs_only_for_some_released_values(value, outcome, monkeypatch):
    def mechanism(rows, rng):
        t = abs(rng.laplace())
        found = value(rows, t)
        return found + rng.laplace() if value is running_total else (t, found)

    def seen(rows):
        try:
            return repr(type(found := value(rows, 3.5))), value is running_total or found
        except (TypeError, ValueError, AttributeError) as error:
            return repr(error)

    monkeypatch.setattr(Trials, "doubt", lambda *_: "")
    pair = np.array([1.0, 2, 3]), np.array([1.0, 2, 3, 4])
    assert seen(pair[0]) != seen(pair[1])
    assert outcome(mechanism, pair).account is None


def test_the_type_of_a_comparison_with_a_noisy_threshold(bound):
    def above(rows, rng):
        answer = max(0.0, np.float64(abs(rng.laplace())) - len(rows) - 60)
        return answer + rng.laplace(scale=10) > rng.laplace(scale=10)

    def branching(rows, rng):
        answer = max(0.0, np.float64(abs(rng.laplace())) - len(rows) - 60)
        return 1 if answer + rng.laplace(scale=10) > rng.laplace(scale=10) else 0

    assert bound(above, ([1], [1, 2])) == math.inf
    assert bound(branching, ([1], [1, 2])) <= 0.2 + 1e-9
