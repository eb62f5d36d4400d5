"""Code that changes its input, and reads the same object under a global name."""

import numpy as np
import pandas as pd
import pytest

import exactdp as dp


def in_a_list(known):
    def mechanism(rows, rng):
        rows[0] += 5
        return known[0] + rng.laplace()

    return mechanism


def in_a_table(known):
    def mechanism(table, rng):
        table["age"] += 5
        return known["age"].sum() + rng.laplace()

    return mechanism


def in_a_row(known):
    def mechanism(rows, rng):
        rows[0]["age"] += 5
        return known[0]["age"] + rng.laplace()

    return mechanism


@pytest.mark.parametrize("method", ["exact", "composition"])
@pytest.mark.parametrize(
    ("make", "build"),
    [
        (in_a_list, lambda age: [age]),
        (in_a_list, lambda age: np.array([age])),
        (in_a_table, lambda age: pd.DataFrame({"age": [age]})),
        (in_a_row, lambda age: [{"age": age}]),
    ],
)
def test_a_change_that_is_read_back(make, build, method):
    outputs = [
        make(known := build(0))(known if own else build(1), np.random.default_rng(0)) for own in (1, 0)
    ]
    assert outputs[0] - outputs[1] == pytest.approx(5)
    report = dp.verify(make(known), [(known, build(1))], epsilon=1, method=method)
    assert report.verdict == "undecided"
    assert method == "composition" or "may be the object that it also reads as `known`" in report.reason


def test_a_change_in_one_call_of_four():
    known = [0]

    def mechanism(bits, rng):
        if rng.random() < 0.25:
            bits[0] = 1 - bits[0]
        return bits[0], known[0]

    assert "changes its input" in dp.verify(mechanism, [(known, [1])], epsilon=1.1, method="exact").reason


def test_an_answer_that_is_cached_by_identity():
    known = [[0], [0]]

    def mechanism(rows, rng):
        return 0.4 if rows is known else len(rows) + rng.laplace()

    assert "`is`" in dp.verify(mechanism, [(known, [[0]])], epsilon=1, method="exact").reason


def test_an_input_that_is_only_read_under_both_names():
    known = [0, 1]
    report = dp.verify(
        lambda rows, rng: (sum(rows) + rng.laplace()) / len(known), [(known, [1, 1])], epsilon=1
    )
    assert report.verdict == "holds"


def test_an_input_that_is_changed_beside_another_list():
    bounds = [0, 1]

    def mechanism(rows, rng):
        rows[:] = [min(max(row, bounds[0]), bounds[1]) for row in rows]
        return sum(rows) + rng.laplace()

    assert dp.verify(mechanism, [([5, 0], [5, 7])], epsilon=1).verdict == "holds"


def test_a_change_in_one_call_of_a_million():
    known = [0]

    def mechanism(bits, rng):
        if rng.random() < 1e-6:
            bits[0] = 7
        return known[0]

    report = dp.verify(mechanism, [(known, [1])], epsilon=1, method="exact")
    assert report.verdict == "undecided"
    assert "also reads as `known`" in report.reason
