"""Each run gets its own copy of the input, in which sentinels and categories are still themselves."""

import dataclasses
import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import exactdp as dp
from exactdp.engine.calling import copied, copier


class Category:
    def __init__(self, name):
        self.name = name


class Slotted:
    __slots__ = ()


@dataclasses.dataclass(frozen=True)
class Frozen:
    name: str


@dataclasses.dataclass(eq=False)
class Open:
    codes: list


class Named(NamedTuple):
    name: str


LABELS = [object(), Category("flu"), Slotted(), Frozen("flu"), Open([1]), Named("flu"), datetime.date.max]
HOLDERS = [
    (lambda x: x, lambda data: data),
    (lambda x: [{"answer": x}], lambda data: data[0]["answer"]),
    (lambda x: pd.DataFrame({"answer": [x, []]}), lambda data: data.answer[0]),
]


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize(("hold", "read"), HOLDERS)
def test_a_label_in_the_data_is_the_one_that_the_code_knows(label, hold, read):
    report = dp.verify(lambda data: read(data) is label, [(hold(0), hold(label))], epsilon=1, method="exact")
    assert report.verdict == "violated"


@pytest.mark.parametrize("label", LABELS[:2])
def test_so_it_is_in_a_composition_and_in_a_summary(label):
    def declined(answer):
        return answer is label

    for mechanism in (dp.compose(declined, declined), dp.summarize(declined)):
        assert dp.verify(mechanism, [(0, label)], epsilon=1, method="exact").verdict == "violated"
    assert dp.compose(declined)(label) == (True,)


def test_labels_that_look_alike_are_two_inputs():
    first, second = Open([]), Open([])
    prices = {first: 1}
    assert dp.verify(lambda kind: prices.get(kind, 0), [(first, second)], epsilon=1).verdict == "violated"


def test_an_object_that_the_code_changes_is_copied_for_each_run():
    def release(row, rng):
        row.name += rng.laplace()
        return row.name

    pair = Category(0), Category(1)
    assert float(dp.privacy_loss(release, [pair]).epsilon()) == 1
    assert [row.name for row in pair] == [0, 1]


def test_the_cells_of_a_table_are_copied_wherever_the_table_is():
    data = {"table": pd.DataFrame({"cells": [[1], np.nan]})}
    for fresh in (copier(data), lambda: copied(data)):
        fresh()["table"].cells[0].append(2)
        assert fresh()["table"].cells[0] == data["table"].cells[0] == [1]


class Reply:
    pass


YES, NO, ABSENT = Reply(), Reply(), object()


def tells_a_label(rows, rng):
    return float(rows[0] is YES or rows[0] is ABSENT) + 1e-3 * rng.laplace()


@pytest.mark.parametrize("executor", [None, 2])
@pytest.mark.parametrize("method", ["exact", "audit"])
def test_a_label_is_itself_in_an_audit_and_in_a_worker(method, executor):
    for label in (YES, ABSENT):
        pairs = [([label, place], [NO, place]) for place in range(2)]
        report = dp.verify(tells_a_label, pairs, epsilon=1, method=method, executor=executor, samples=2000)
        assert report.verdict == "violated"


def test_an_audit_sees_a_set_in_its_own_order():
    thinned = set(range(20))
    thinned -= set(range(20)) - {1, 8}
    assert list(thinned) != list({1, 8})
    assert dp.audit(lambda held: next(iter(held)), [(thinned, {1, 8})], samples=2000).epsilon_lower > 3
