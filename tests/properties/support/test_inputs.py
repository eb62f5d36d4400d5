"""Two inputs are analysed as one only if no code could tell them apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import exactdp as dp
from exactdp.properties.support.inputs import listed


@dataclass(frozen=True)
class Answer:
    value: int = 0


DECLINED = Answer()


def total_after_clipping(values):
    flat = values.ravel()
    flat[flat > 1] = 1
    return values.sum()


def is_writable(values):
    return 10 * values.flags.writeable


@pytest.mark.parametrize(
    ("read", "make"),
    [
        (lambda items: 10 * items.count(np.nan), lambda: ([1.0, np.nan], [1.0, float("nan")])),
        (lambda items: 9 * len(set(items[0])), lambda: ([[np.nan] * 2], [[float("nan"), float("nan")]])),
        (lambda answer: 10 * (answer is DECLINED), lambda: (DECLINED, Answer(0))),
        (total_after_clipping, lambda: (view := np.array([[0.0, 9, 0], [0, 0, 0]])[:, :2], view.copy())),
        (is_writable, lambda: (np.ones(2), pd.Series([1.0, 1.0]).values)),
    ],
)
def test_equal_inputs_that_the_code_tells_apart(read, make):
    first, second = map(read, make())
    assert abs(first - second) > 1
    report = dp.verify(lambda data, rng: read(data) + rng.laplace(), [make()], epsilon=1, method="exact")
    assert report.verdict == "violated"


@pytest.mark.parametrize(
    "make",
    [lambda: [1.0, np.nan], lambda: np.ones(3), lambda: [DECLINED]],
)
def test_inputs_that_are_alike_are_one(make):
    assert len(listed([(make(), 0), (make(), 1)]).inputs) == 3
