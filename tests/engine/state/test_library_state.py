"""State that a library keeps, which the runs on the first input would leave for those on the second."""

import csv
import decimal
import io
import logging

import pytest

import exactdp as dp

LOG = logging.Logger("survey")


def from_the_log(bit):
    LOG.warning("%d", bit)
    return LOG.handlers[0].stream.getvalue()[0]


def from_the_flags(bit):
    decimal.Decimal(1 - bit) / 3
    return decimal.getcontext().flags[decimal.Inexact]


def from_a_dialect(bit):
    if "survey" not in csv.list_dialects():
        csv.register_dialect("survey", delimiter=",;"[bit])
    return csv.get_dialect("survey").delimiter


def afresh():
    LOG.handlers[:] = [logging.StreamHandler(io.StringIO())]
    decimal.getcontext().clear_flags()
    if "survey" in csv.list_dialects():
        csv.unregister_dialect("survey")


@pytest.mark.parametrize("read", [from_the_log, from_the_flags, from_a_dialect])
def test_a_rare_look_at_it(read):
    def mechanism(bit, rng):
        return read(bit) if rng.random() < 1e-6 else None if rng.random() < 0.5 else 0

    assert len({afresh() or read(bit) for bit in (0, 1)}) == 2
    afresh()
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict != "holds"
    afresh()


def test_a_handler_that_is_only_looked_for():
    def mechanism(count, rng):
        if not LOG.handlers:
            LOG.addHandler(logging.NullHandler())
        LOG.warning("asked")
        return count + rng.laplace()

    afresh()
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == "holds"
