"""Where a stand-in behaves otherwise than the real thing on a path that no plain call takes."""

import contextlib
import datetime
import decimal
import hashlib
import inspect
import io
import itertools
import logging
import os
import random
import time
import zlib

import numpy as np
import pytest

import exactdp as dp

LINES = itertools.count()
STAMPS = {
    "write": lambda: io.StringIO().write(time.strftime("%F %T") + " done"),
    "join": lambda: " ".join([time.ctime(), "done"]),
    "timedelta": lambda: datetime.timedelta(seconds=time.time() - 5),
    "date": lambda: "at {}".replace("{}", datetime.datetime.now().isoformat()),
    "hash": lambda: hashlib.md5(time.ctime().encode()),
    "address": lambda: decimal.Decimal(hash(object())),
    "process": lambda: decimal.Decimal(os.getpid()),
    "counter": lambda: decimal.Decimal(next(LINES)),
}


@pytest.mark.parametrize("caught", [(), (Exception,)])
@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
def test_a_time_stamp_before_a_rare_leak(stamp, caught):
    def mechanism(bit, rng):
        if rng.random() < 1e-6:
            with contextlib.suppress(*caught):
                stamp()
                return bit
        return -1

    stamp()
    report = dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact")
    assert report.verdict == "undecided"


def test_a_time_stamp_in_the_tail_refutes_nothing():
    def mechanism(count, rng):
        if abs(noise := rng.laplace()) > 10:
            STAMPS["join"]()
        return count + noise

    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == "undecided"


def test_a_time_that_is_logged_beside_an_error_of_the_codes_own():
    def mechanism(count, rng):
        logging.debug("at %s", time.time())
        try:
            scale = {}["scale"]
        except KeyError:
            scale = 1
        return count + rng.laplace(scale=scale)

    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == "holds"


QUESTIONS = {
    "class": (lambda rng: rng.__class__.__name__ == "Generator", "undecided"),
    "signature": (lambda rng: "sigma" in inspect.signature(random.gauss).parameters, "violated"),
    "name": (lambda rng: (random.gauss.__name__, time.time.__name__) == ("gauss", "time"), "violated"),
    "method": (lambda rng: rng.random.__name__ == "random", "violated"),
    "instance": (lambda rng: not isinstance(rng, np.random.RandomState), "violated"),
}


@pytest.mark.parametrize(("question", "verdict"), QUESTIONS.values(), ids=QUESTIONS)
def test_a_stand_in_that_is_inspected(question, verdict):
    def mechanism(bit, rng):
        return bit if rng.random() < 1e-6 and question(rng) else -1

    assert question(np.random.default_rng())
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == verdict


def test_a_time_that_is_sometimes_0_as_a_divisor():
    def mechanism(count, rng):
        if count:
            logging.debug("%s", count / (time.time_ns() % 10**7))
        return count + rng.laplace()

    assert "the clock decides" in dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").reason


class User:
    pass


def test_the_address_in_an_objects_text():
    def sampled(count, rng):
        return count if zlib.crc32(str(User()).encode()) % 10**7 == 0 else count + rng.laplace()

    def logged(count, rng):
        logging.debug(f"serving {User()}")
        return count + rng.laplace()

    assert "holds its address" in dp.verify(sampled, [(0, 1)], epsilon=1, method="exact").reason
    assert dp.verify(logged, [(0, 1)], epsilon=1, method="exact").verdict == "holds"
    assert "__repr__" not in vars(User)


@pytest.mark.parametrize(
    "question",
    [
        lambda: type(time.time()) is float,
        lambda: datetime.datetime.now(datetime.UTC).tzinfo is datetime.UTC,
        lambda: time.strftime("%Y").startswith("2") is True,
    ],
)
def test_a_time_whose_class_or_identity_is_asked(question):
    def mechanism(bit, rng):
        return bit if rng.random() < 1e-6 and question() else -1

    assert question()
    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == "undecided"


def test_a_format_that_raises_for_some_noise():
    def mechanism(count, rng):
        noisy = count + int(rng.geometric(0.5)) - int(rng.geometric(0.5))
        print(f"{noisy + 60 + count:c}")
        return noisy

    with pytest.raises(OverflowError):
        format(-1, "c")
    assert dp.verify(mechanism, [(0, 1)], epsilon=0.7, method="exact", timeout=20).verdict != "holds"
